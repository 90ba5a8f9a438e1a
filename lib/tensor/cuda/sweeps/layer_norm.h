/* The parameters of the kernels in layer_norm.cu. */
#pragma once

#include "tensor/cuda/sweeps/sweep.h"

/* Packs of a row that a thread holds. The gradient also holds dy, and two widened sums a column. */
enum { NORM_HELD = 4 };
#define NORM_GRADIENT_HELD(element_size) ((element_size) == 4 ? 2 : 1)

typedef struct {
    Teams teams;
    const void *x, *weight, *bias; /* the last two may be NULL */
    void *y, *mean, *inverse;
    double eps;
} LayerNormParameters;

typedef struct {
    Teams teams;
    int64_t groups; /* of the rows that a block takes at once; blocks take turns at them */
    const void *dy, *x, *mean, *inverse, *weight;
    void *dx;
    void *partials; /* of dweight and dbias, a row for each block */
} LayerNormGradientParameters;
