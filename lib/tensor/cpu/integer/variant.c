/* Gathers one variant's integer kernels. */
#include "tensor/cpu/integer/families.h"

#define X(family) KERNELS(family),
const Kernel *const NAMED(integer_families)[] = {INTEGER_FAMILIES(X) NULL};
#undef X
