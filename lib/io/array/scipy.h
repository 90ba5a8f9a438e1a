/* The sparse matrices that scipy.sparse.save_npz writes. */
#pragma once

#include "io/array/npy.h"

typedef enum { SPARSE_COO, SPARSE_CSR, SPARSE_CSC } SparseLayout;

/* Three vectors with an item for each entry, in the file's order. */
typedef struct {
    SparseLayout layout;
    int64_t sizes[2];
    Tensor indices[2]; /* the rows and the columns: int64, and in range */
    Tensor values;
} SparseMatrix;

bool scipy_read(Arena *arena, const File *file, SparseMatrix *matrix, Error *error);
