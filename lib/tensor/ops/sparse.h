/* The product of a sparse matrix and a dense one. */
#pragma once

#include "tensor/op.h"

typedef struct {
    Dim height;
} SparseAttributes;

enum { SPARSE_VALUES, SPARSE_DENSE, SPARSE_ROWS, SPARSE_COLUMNS };

/* (values [count], dense [k, n], rows [count], columns [count]) -> [height, n]. The entries may
 * come in any order, and those at one position add up. */
extern const Op op_sparse_matmul;
