/* Gathers one variant's kernels. */
#include "tensor/cpu/kernels/families.h"

#define X(family) KERNELS(family),
const Variant NAMED(variant) = {(const Kernel *const[]){KERNEL_FAMILIES(X) NULL}, &NAMED(routines)};
#undef X
