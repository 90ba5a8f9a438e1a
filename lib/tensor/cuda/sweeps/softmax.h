/* The parameters of the kernels in softmax.cu. */
#pragma once

#include "tensor/cuda/fault.h"
#include "tensor/cuda/sweeps/sweep.h"

/* Packs of a row that a thread holds. Halves and doubles need more registers to work on. */
#define SOFTMAX_HELD(element_size) ((element_size) == 4 ? 4 : 2)

typedef struct {
    Teams teams;
    const void *inputs[2]; /* x; or for the gradient, dy and y */
    void *output;
    bool log;
} SoftmaxParameters;

/* The numbers that there is one of for each row are widened. */
typedef struct {
    Teams teams;
    const void *logits;
    const int64_t *targets;
    int64_t ignore_index;
    FaultSite fault;
    void *logsumexp;
    void *loss;        /* or for the gradient, dloss */
    int64_t loss_step; /* only the gradient's may be other than 1 */
    void *dlogits;
} CrossEntropyParameters;
