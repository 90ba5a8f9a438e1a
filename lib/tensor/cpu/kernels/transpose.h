/* Transposes blocks of memory. */
#pragma once

#include "tensor/cpu/kernels/vector.h"

#define transpose_block NAMED(transpose_block)

/* The elements are Reals. */
void transpose_block(const Transposition *block);
