/* The sort behind op_argsort, for the kernels that need an order of their own. */
#pragma once

#include "tensor/cuda/gpu.h"

/* The bytes of scratch memory that it needs for `count` elements. */
size_t gpu_sort_scratch(int64_t count);
/* Writes the positions that sort each row of a contiguous tensor, as op_argsort does. */
void gpu_sort(const Call *call, const Tensor *x, bool descending, int64_t *positions,
              void *scratch);
