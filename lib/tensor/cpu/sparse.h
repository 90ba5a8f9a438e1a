/* The entries of a sparse product's matrix, row by row, for each variant of its kernel. */
#pragma once

#include "tensor/device.h"
#include "tensor/ops/sparse.h"

typedef struct {
    const Call *call;
    const int64_t *starts; /* row i has the entries from starts[i] to starts[i + 1] */
    const int64_t *order;  /* where each of those lies in the inputs; NULL if they came so */
} SparseRows;

size_t sparse_workspace(const Call *call);
/* Checks the indices, and runs `task` on ranges of the result's rows, with a SparseRows. */
void sparse_run_rows(const Call *call, RangeTask *task);
