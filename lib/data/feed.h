/* Feeds: columns fitted to the inputs that they fill. Training and inference both come this way. */
#pragma once

#include "data/dataset.h"
#include "lang/interpreter.h"

typedef struct {
    const Column *column;
    Tensor form; /* the dtype and sizes that the whole column has for the model; it has no data */
    /* For a loss's labels: how many classes it has, and the label that it ignores. */
    int64_t classes, ignored;
    bool is_one_hot; /* each label becomes a row of `classes` float32 probabilities */
    bool varies;     /* a batch is as wide as its longest row, and the form as the widest batch */
} Feed;

/* Fits a column to an input: its dtype must convert without loss, but for rounding, and its sizes
 * must match, from the axis `first` on. Free dimensions are added to `bindings`, or checked against
 * it. Images take the input's channels, or its shape if that holds as many pixels. Sequences are
 * padded to a length that is fixed, and leave one that is free unbound. */
bool feed_fit(Arena *arena, const Column *column, const Input *input, int first, Bindings *bindings,
              Feed *feed, Error *error);

/* The part of feed_fit that compares sizes. */
bool feed_bind_sizes(const Tensor *form, const Shape *shape, int first, Bindings *bindings);

/* Finds and fits a column for each input, leaving their first dimension free. */
bool feed_inputs(Arena *arena, const Dataset *dataset, const Inputs *inputs, Bindings *bindings,
                 Feed *feeds, Error *error);

/* The address of a row, if it can be given to the model as it lies; else NULL. */
void *feed_view(const Feed *feed, int64_t row);
/* Converts `count` neighbouring rows into `target`. Any thread may call it. */
void feed_read(const Feed *feed, int64_t row, int64_t count, void *target);
/* The feed that the dataset's masks fill, or NULL. */
const Feed *feeds_mask(const Dataset *dataset, const Feed *feeds, int count);
/* Fails the sample if its mask has an index that is no class. */
void feed_check_mask(const Feed *feed, Sample *sample);
/* Converts a sample's mask into a row of the target. */
void feed_write_mask(const Feed *feed, const Sample *sample, void *target);

/* Converts `count` pixels that lie `step` bytes apart; floats get the range 0 to 1. */
void pixels_convert(void *target, DType dtype, const uint8_t *pixels, int64_t step, int64_t count);

/* Whether an input of that dtype would get the value unchanged. */
bool dtype_holds_integer(DType dtype, int64_t value);
