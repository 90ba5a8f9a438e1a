/* A sample on its way from a file to a batch. Training and inference both come this way:
 *
 *     medium->decode(schema, &file, &sample);
 *     sample_transform(&sample, &transforms);
 *     sample_check(&sample);
 *     sample_write(&sample, row);
 *
 * The first error stands, and the steps after it do nothing. */
#pragma once

#include "data/schema.h"
#include "data/transform.h"
#include "io/image/image.h"

struct Sample {
    Arena *arena; /* owns all that is made on the way */
    Error *error;
    const char *name;   /* for messages */
    const Input *input; /* that it will fill */
    uint64_t dice;      /* for splitmix_next: the only source of chance */
    int path;           /* from 1, which way to go through the choices; 0 leaves it to the dice */

    /* It is an image while that has pixels, and else float32 numbers: an image's [channels, height,
     * width] from 0 to 1, a waveform's [channels, frames], or a spectrogram's. */
    Image image;
    Tensor numbers;
    Image mask;      /* of class indices, which moves as the image does; it may have no pixels */
    int sample_rate; /* of a waveform */
    /* Each Normalize that it has passed. They are done later, in the graph. */
    Transforms normalized_by;
    /* The transforms that it has yet to finish. Set before decoding, they spare the work on pixels
     * that will be cropped away; those are left black, so these very transforms must follow. */
    Transforms ahead;

    const struct Batch *batch; /* in place of all that, for the transforms that mix */
};

/* Records an error that begins with the sample's name. */
void sample_fail(Sample *sample, const char *format, ...) PRINTF_LIKE(2);

/* In [0, 1), and from `low` to `high`, both included. */
double sample_uniform(Sample *sample);
int64_t sample_between(Sample *sample, int64_t low, int64_t high);

/* The channels that an image is decoded to: the input's, or 3 if it has no such number. */
int sample_channels(const Sample *sample);
/* Its pixels, which may be changed or replaced. NULL, with an error that names the transform, if it
 * is not an image or is one no longer. */
Image *sample_image(Sample *sample, const Transform *wanted_by);
/* Its numbers, likewise. An image becomes numbers for good. NULL on error. */
Tensor *sample_numbers(Sample *sample);

/* The part of an image of this size that the transforms ahead will read. */
Region sample_read_ahead(const Sample *sample, int height, int width);
/* Likewise, of what the transform that is at work is about to make. */
Region sample_read_after(const Sample *sample, const Transform *current, int height, int width);

/* A batch gets those that mix, and any other sample the rest. */
void sample_transform(Sample *sample, const Transforms *transforms);
/* The sizes of a batch of this one sample, in the input's dtype and rank; it has no data. */
Tensor sample_form(const Sample *sample);
/* Whether the input can take it. If not, the error says which transform would make it fit. */
bool sample_check(Sample *sample);
/* Writes it as one row of a batch. */
void sample_write(const Sample *sample, void *row);
