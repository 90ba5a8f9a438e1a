/* What each file of this folder exports. */
#pragma once

#include "tensor/cpu/kernels/vector.h"

#define KERNEL_FAMILIES(X) \
    X(matmul)              \
    X(rowwise)             \
    X(sparse)              \
    X(pair)                \
    X(conv) X(pooling) X(softmax) X(layer_norm) X(channel) X(attention) X(recurrence) X(adam)

#define KERNELS(family) NAMED(family##_kernels)

#define X(family) extern const Kernel KERNELS(family)[];
KERNEL_FAMILIES(X)
#undef X

extern const Routines NAMED(routines);

#define CONTIGUOUS LAYOUT_CONTIGUOUS
#define CHANNELS_LAST LAYOUT_CHANNELS_LAST
