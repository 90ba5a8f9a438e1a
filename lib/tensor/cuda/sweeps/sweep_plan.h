/* Lays grids over the rows or the columns of a matrix. A plan depends on the sizes, the alignment
 * and the GPU alone, so the order of a sum does too. */
#pragma once

#include "tensor/cuda/gpu.h"
#include "tensor/cuda/sweeps/sweep.h"

/* The elements in a pack. Integers are taken one by one. */
int sweep_width(DType dtype);
/* The same if rows of that length are whole packs and all these tensors are aligned; or else 1. */
#define SWEEP_WIDTH(length, ...) sweep_common_width(length, (const Tensor *[]){__VA_ARGS__, NULL})
int sweep_common_width(int64_t length, const Tensor *const *tensors);

/* How many blocks of that size the GPU runs at once. */
int64_t sweep_resident_blocks(const Call *call, int threads);

/* Each thread gets up to `share` packs of `width` elements, or more in a very long row. */
Teams teams_plan(int64_t rows, int64_t length, int width, int share);
Grid teams_grid(Teams teams);

/* For `matrices` of the same shape. */
Columns columns_plan(const Call *call, int64_t matrices, int64_t rows, int64_t columns, int width);
Grid columns_grid(Columns columns, int64_t matrices);

/* The bytes of `rows` of partial results for `y`, each result made of `terms` widened numbers. */
size_t partials_size(const Tensor *y, int64_t rows, int terms);
/* Merges the workspace's partial results into `outputs`, which must be dense, by the kernel of that
 * name for their dtype. `count` is 1 or 2. */
void partials_merge(const Call *call, const char *name, int64_t rows, const Tensor *outputs,
                    int count, Scalar function);
