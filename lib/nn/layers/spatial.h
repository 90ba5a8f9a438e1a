/* What the layers over signals, images and volumes share. */
#pragma once

#include "nn/family.h"

/* One size for each of `rank` dimensions, or one for all. They may be free. Where `x` is given,
 * None keeps the size of its last dimensions. */
Shape arg_spatial_sizes(Arguments *a, const char *name, int rank, const Value *x);
/* The same for finite numbers above 0. */
void arg_spatial_factors(Arguments *a, const char *name, int rank, double *factors);
/* An "output_size" that may begin with the batch and the channels, as a tensor's shape does. */
Shape arg_trailing_sizes(Arguments *a, int rank);

/* The kernels take only floats, so integers go through them as float64, which is exact below 2^53.
 * The first passes floats on as they are; the second gives a result the dtype of the call's
 * "input", and drops the batch axis if that has none. */
Value *integers_as_doubles(Graph *g, Value *x);
Object give_like_input(Arguments *a, Value *y);

/* Python's int(size * factor). */
Dim scaled_size(Graph *g, Dim size, double factor);
/* Positions, brought into the range from 0 to size - 1. */
Value *clamp_positions(Graph *g, Value *positions, Dim size);

enum { MAX_TAPS = 4 };

/* A curve that weighs a sample by its distance from the point wanted. */
typedef struct {
    int taps;         /* 2 for a line, 4 for a cubic; it reaches half as far */
    double overshoot; /* a cubic's slope at distance 1 */
} Filter;

#define LINEAR_FILTER ((Filter){2})
#define CUBIC_FILTER ((Filter){4, -0.75})

/* The distance must lie within the filter's reach. */
Value *filter_weight(Graph *g, Filter filter, Value *distance);

/* One of the samples that a filter mixes. */
typedef struct {
    Value *position, *weight; /* both floats; the position is whole, and may be out of range */
} Tap;

/* Tap `number`, counted from the left, of those around `point`. */
Tap filter_tap(Graph *g, Filter filter, Value *point, int number);

/* The smallest size of spatial dimension i in which the window fits `count` times. */
Dim least_input_size(const Window *window, int i, Dim count);
/* Joins positions [..., windows, size] along each dimension of a grid of these `sizes` into
 * positions [..., all windows, whole size] in the flattened grid. */
Value *join_positions(Graph *g, Value *const *positions, Shape sizes);
/* The dimensions of x from `first` on. */
Shape sizes_from(const Value *x, int first);
/* The first `count` dimensions of x, and then `sizes`. */
Shape with_sizes(const Value *x, int count, Shape sizes);

/* ---- pad.c ---- */

typedef enum { PAD_CONSTANT, PAD_REFLECT, PAD_REPLICATE, PAD_CIRCULAR } PadMode;
/* By the names that F.pad has for them. */
PadMode arg_pad_mode(Arguments *a, const char *name);

/* Pads an axis from its own contents, so the mode is not PAD_CONSTANT. No amount is negative. */
Value *pad_from_edges(Graph *g, Value *x, int axis, Dim before, Dim after, PadMode mode);
