/* What the geometric transforms share: their arguments, and a sample seen as flat layers that all
 * move alike. The layers are an image's pixels or each plane of its numbers, and its mask. */
#pragma once

#include "data/sample.h"
#include "data/transforms/arguments.h"

enum { LONGEST_SIDE = 1 << 20, MOST_CHANNELS = 4 };

/* In the order of Pillow's numbers for them. */
typedef enum {
    INTERPOLATION_NEAREST,
    INTERPOLATION_LANCZOS,
    INTERPOLATION_BILINEAR,
    INTERPOLATION_BICUBIC,
    INTERPOLATION_BOX,
    INTERPOLATION_HAMMING,
} Interpolation;

/* The colour of what comes in from outside: one number for all channels, or one for each. */
typedef struct {
    int count; /* 0 for a transform that lets nothing in */
    double numbers[MOST_CHANNELS];
} Fill;

typedef struct {
    int height, width;
} Extent;

typedef struct {
    int height, width;
    int pixel_size; /* in bytes: a byte for each channel, or one float */
    bool is_float;
    uint8_t *data;
    Interpolation interpolation; /* a mask's is always the nearest */
    uint8_t fill[MOST_CHANNELS]; /* one pixel; a mask's is 255, which losses ignore */
} Layer;

typedef struct {
    /* Fills `to` from `from`. */
    void (*move)(const void *plan, const Layer *from, const Layer *to, Sample *sample);
    const void *plan;
    int64_t height, width; /* of the result */
    Interpolation interpolation;
    Fill fill;
} Motion;

/* Of its pixels, or the last two sizes of its numbers. False, with an error, if it has neither. */
bool sample_extent(Sample *sample, const Transform *wanted_by, Extent *extent);
/* Replaces each layer. A fill that follows Normalize turns pixels into numbers. */
void sample_move(Sample *sample, const Transform *by, Motion motion);

/* A number drawn evenly from between the two. */
double sample_within(Sample *sample, const double bounds[2]);

/* Copies the pixels at these rows and columns of `from`; -1 stands for the fill. */
void layer_pick(const Layer *from, const Layer *to, const int *rows, const int *columns);

static inline uint8_t *layer_at(const Layer *layer, int y, int x)
{
    return layer->data + ((size_t)y * (size_t)layer->width + (size_t)x) * (size_t)layer->pixel_size;
}

/* The names in InterpolationMode, each of which gives its string. */
extern const Native interpolation_modes[];
/* The argument "interpolation": such a string, or Pillow's number. */
Interpolation arg_interpolation(Arguments *a);
/* The argument "fill", where None is 0. */
Fill arg_fill(Arguments *a);
/* The argument "size": a height and a width, or one int for both. */
Extent arg_extent(Arguments *a);
