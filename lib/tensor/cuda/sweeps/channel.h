/* The parameters of the kernels in channel.cu. */
#pragma once

#include "tensor/cuda/sweeps/sweep.h"

/* Channels-last images are a matrix with a column for each channel. */
typedef struct {
    Columns columns;
    const void *x, *dy, *mean; /* the moments need only x */
    void *partials;
} ChannelParameters;
