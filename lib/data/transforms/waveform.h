/* What the transforms of sounds share. The checks give NULL or false, with an error that names the
 * transform, for a sample that is something else. */
#pragma once

#include "data/sample.h"
#include "data/transforms/arguments.h"

/* [channels, frames] */
Tensor *sample_waveform(Sample *sample, const Transform *wanted_by);
/* [channels, bins, frames] */
Tensor *sample_spectrogram(Sample *sample, const Transform *wanted_by);
bool sample_has_rate(Sample *sample, const Transform *wanted_by, int sample_rate);
/* Normalize is done last, in the graph, so only what commutes with it may follow it. */
bool sample_is_unnormalized(Sample *sample, const Transform *wanted_by);
/* Gives the sample new numbers, all zero, for the caller to fill. NULL on error. */
float *sample_renew(Sample *sample, int rank, const int64_t *sizes);

int arg_sample_rate(Arguments *a, const char *name);
