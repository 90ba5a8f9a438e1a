/* Puts a border around channels-last images, so that a convolution's window never leaves them. */
#pragma once

#include "tensor/geometry.h"

/* A batch of images, and the border to be put around each. Steps are in elements. */
typedef struct {
    const void *source;
    int64_t batch, channels, element_size;
    int64_t sizes[MAX_SPATIAL_RANK], before[MAX_SPATIAL_RANK], after[MAX_SPATIAL_RANK];
    int64_t steps[MAX_SPATIAL_RANK], sample_step; /* with the border */
    /* The byte that fills the border of sample i is fill[i * fill_step]; or 0, if this is NULL. */
    const uint8_t *fill;
    int64_t fill_step;
    int64_t slack; /* the bytes after the last image that may be read, though they mean nothing */
} Padding;

/* With no border. */
Padding padding_of(const Tensor *images);
/* With the border of a window that slides over them. */
Padding padding_for_window(const Tensor *images, const Geometry *geometry);
/* Works the steps out again, after a change to the border. */
Padding padding_measure(Padding padding);

/* The bytes that the padded copy takes; 0 if the images serve as they lie. */
size_t padding_size(const Padding *padding);
/* The images with their border, at the start of the call's workspace if they must be copied. */
const void *padding_apply(const Padding *padding, const Call *call);
