/* What conv.c passes to the kernels of conv.cu and conv_wide.cu. */
#pragma once

#include "tensor/cuda/loops.h"

enum { AXES = 3 /* spatial ones; an image with fewer has leading axes of size 1 */ };

/* A block of WIDE_THREADS makes WIDE_ROWS x WIDE_COLUMNS results, and loads RUN floats at once. */
enum { WIDE_ROWS = 128, WIDE_COLUMNS = 64, WIDE_DEPTH = 16, WIDE_THREADS = 128, RUN = 4 };

/* Along one axis, tap t of the window at position i lies on origin + i * stride + t * dilation. */
typedef struct {
    Extent positions, taps;
    int32_t size; /* of the image */
    int32_t origin, stride, dilation;
    uint32_t result_stride; /* pixels from one position's result to the next one's */
} SweptAxis;

/* A window that sweeps over channels-last images. For each group it gives a matrix of patches,
 * which is never stored: a patch has an element for each tap and each of the group's channels. */
typedef struct {
    const void *images;
    SweptAxis axes[AXES];
    Extent group_channels;
    uint32_t channels, groups;
    uint32_t patch_count, patch_size;
    uint32_t filters; /* in a group */
    /* The filters [groups * filters, patch_size], or dy [patch_count, groups * filters]. */
    const void *matrix;
    const void *bias; /* may be NULL */
    void *result;
    uint32_t result_image_stride; /* in pixels */
    /* A weight gradient is left as sums [parts, patch_size, groups * filters] over this many
     * patches each, in the type that arithmetic is done in. */
    uint32_t patches_per_part, parts;
} ConvParameters;

/* y [packs of channels] += bias */
typedef struct {
    void *y;
    const void *bias;
    int64_t packs;
    uint32_t row_packs;
    bool is_packed; /* a pack is 16 bytes, not one element */
} BiasParameters;
