/* The parameters of the kernels in reduce.cu. */
#pragma once

#include "tensor/cuda/sweeps/sweep.h"
#include "tensor/scalar.h"

enum { MAX_REDUCE_LOOPS = 8 };

/* Steps are in elements of the input and of the output. */
typedef struct {
    int64_t size, x_step, y_step;
} ReduceLoop;

/* Loop 0 is the innermost. */
typedef struct {
    int count;
    int64_t turns; /* the product of the sizes */
    ReduceLoop loops[MAX_REDUCE_LOOPS];
} ReduceNest;

/* A kernel goes along one loop that is reduced, and for columns also across one that is kept. The
 * others make up the two nests. */
typedef struct {
    const void *x;
    void *y;
    Scalar function;
    ReduceLoop along, across;
    ReduceNest kept, reduced;
    /* With more than one chunk, each leaves a widened copy of y in `partials`. */
    int chunks;
    int64_t result_count;
    void *partials;

    bool by_rows;
    Teams teams;      /* one for each chunk of each result; their length is a segment's */
    int64_t segments; /* of a row */
    Columns columns;
} ReduceParameters;
