/* Stacks of matrices, as matmul's host code and its kernels both see them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MAX_BATCH_RANK = 6 };

/* The axes that matrices are stacked along, outermost first. */
typedef struct {
    int rank;
    int64_t sizes[MAX_BATCH_RANK];
} Batch;

/* A matrix for each item of a batch. Strides count elements. */
typedef struct {
    void *data;
    int64_t rows, columns, row_stride, column_stride;
    int64_t batch_strides[MAX_BATCH_RANK];
} Matrices;

static inline bool is_column_major(const Matrices *matrices)
{
    return matrices->row_stride == 1 && matrices->column_stride != 1;
}

static inline Matrices transposed_if(bool condition, const Matrices *matrices)
{
    Matrices result = *matrices;
    if (condition) {
        result.rows = matrices->columns;
        result.columns = matrices->rows;
        result.row_stride = matrices->column_stride;
        result.column_stride = matrices->row_stride;
    }
    return result;
}

/* The same memory, with rows that run along it. */
static inline Matrices as_stored(const Matrices *matrices)
{
    return transposed_if(is_column_major(matrices), matrices);
}
