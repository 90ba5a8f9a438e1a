/* What pooling.c and pooling.cu share. */
#pragma once

#include "tensor/cuda/loops.h"

enum {
    POOLING_AXES = 3,
    POOLING_THREADS = 256, /* as gpu_grid gives */
    POOLING_WIDE = 16,     /* the bytes of channels that a thread of a wide kernel takes */
};

typedef struct {
    int size, before, after; /* of the window */
    int input, output;
    Extent stride, dilation;
} PoolingAxis;

/* Images are channels-last and taken as three-dimensional. A unit is the channels that one thread
 * takes, an item is a unit of a kernel's result, and a tap is a position in the window, counted in
 * row-major order. */
typedef struct {
    const void *source; /* x, or dy for a gradient */
    void *result;
    /* The tap of each maximum, which its gradient needs: uint8_t in the wide kernels, and else int.
     * A max pool writes these in place of a result that is NULL. */
    void *winners;
    int64_t items;
    Extent image, columns, rows, units; /* the result's: an image's items, and its last 3 sizes */
    PoolingAxis axes[POOLING_AXES];
    bool count_include_pad;
} Pooling;
