/* What multiplication.c passes to the kernels of matmul.cu. */
#pragma once

#include "tensor/cuda/products/matrices.h"

/* result = a b + bias + residual. Only a and b have strides; the addends may be NULL. */
typedef struct {
    Batch batch;
    Matrices a, b;
    const void *bias, *residual;
    void *result;
} MatmulParameters;

/* A warp copies a run of this many elements of a row. */
enum { RESTACK_RUN = 256, RESTACK_WARPS = 8, RESTACK_THREADS = 32 * RESTACK_WARPS };

/* Fills the target from the source, and with zeros beyond the source's edges. */
typedef struct {
    Batch batch;
    Matrices source, target;
    int64_t runs; /* in all */
} RestackParameters;
