/* A convolution, or one of its gradients, as the host code sees it. */
#pragma once

#include "tensor/cuda/gpu.h"
#include "tensor/cuda/products/conv.h"

typedef enum { ROLE_X, ROLE_WEIGHT, ROLE_Y, ROLE_COUNT } Role;

/* The three ops differ only in which tensor they compute from the other two. */
typedef struct {
    Role result;
    /* Channels-last, with AXES spatial axes. Those of size 1 have the strides of that layout too.
     */
    Tensor tensors[ROLE_COUNT];
    void *bias; /* may be NULL */
    int64_t groups;
    int64_t stride[AXES], dilation[AXES], pad_before[AXES], pad_after[AXES];
} Convolution;

/* Our own kernels. The first fails if the tensors are too large for them. */
bool conv_check_size(const Convolution *conv, Error *error);
size_t conv_workspace(const Call *call, const Convolution *conv);
void conv_run(const Call *call, const Convolution *conv);
/* For a y that something else has computed. */
void conv_add_bias(const Call *call, const Convolution *conv);
