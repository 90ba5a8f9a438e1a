/* A sliding window over channels-last images, always taken as three-dimensional. */
#pragma once

#include "tensor/device.h"
#include "tensor/ops.h"

typedef struct {
    int64_t size, stride, dilation, before, after; /* of the window */
    int64_t input, output;
} Axis;

typedef struct {
    int64_t batch;
    Axis axes[MAX_SPATIAL_RANK];
} Geometry;

static inline Geometry geometry_of(const Window *window, const Tensor *x, const Tensor *y)
{
    Geometry geometry = {.batch = x->sizes[0]};
    for (int axis = 0; axis < MAX_SPATIAL_RANK; axis++) {
        int i = axis - (MAX_SPATIAL_RANK - window->size.count);
        geometry.axes[axis] = i < 0 ? (Axis){1, 1, 1, 0, 0, 1, 1}
                                    : (Axis){window->size.items[i],
                                             window->stride.items[i],
                                             window->dilation.items[i],
                                             window->pad_before.items[i],
                                             window->pad_after.items[i],
                                             x->sizes[2 + i],
                                             y->sizes[2 + i]};
    }
    return geometry;
}
