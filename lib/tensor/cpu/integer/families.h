/* What each file of this folder exports. */
#pragma once

#include "tensor/cpu/integer/lanes.h"
#include "tensor/cpu/kept.h"
#include "tensor/cpu/kernels/families.h"

#define INTEGER_FAMILIES(X) X(integer_product) X(quads) X(byte_pool) X(grouped)

#define X(family) extern const Kernel KERNELS(family)[];
INTEGER_FAMILIES(X)
#undef X
