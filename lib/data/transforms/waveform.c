/* Resample, and the checks that keep the transforms of sounds in a meaningful order. */
#include "data/transforms/waveform.h"

#include "data/media/audio.h"
#include "data/resampler.h"
#include "io/sound.h"

enum { MOST_ZERO_CROSSINGS = 1024, LARGEST_BETA = 80 };

#define KAISER_BETA 14.769656459379492

bool sample_is_unnormalized(Sample *sample, const Transform *wanted_by)
{
    if (sample->normalized_by.count)
        fail_at(sample->error, wanted_by->place, "%s cannot follow Normalize; put it earlier",
                wanted_by->name);
    return !failed(sample->error);
}

bool sample_has_rate(Sample *sample, const Transform *wanted_by, int sample_rate)
{
    if (sample->sample_rate && sample_rate != sample->sample_rate)
        fail_at(sample->error, wanted_by->place,
                "%s expects %d Hz but %s reaches it at %d Hz; give it that rate, or give "
                "AudioFolder sample_rate=%d",
                wanted_by->name, sample_rate, sample->name, sample->sample_rate, sample_rate);
    return !failed(sample->error);
}

Tensor *sample_waveform(Sample *sample, const Transform *wanted_by)
{
    if (!sample->sample_rate)
        fail_at(sample->error, wanted_by->place, "%s is for sounds, and %s is not one",
                wanted_by->name, sample->name);
    else if (sample->numbers.rank != 2)
        fail_at(sample->error, wanted_by->place,
                "%s needs a waveform but gets a spectrogram; put it earlier", wanted_by->name);
    return sample_is_unnormalized(sample, wanted_by) ? &sample->numbers : NULL;
}

Tensor *sample_spectrogram(Sample *sample, const Transform *wanted_by)
{
    Tensor *numbers = sample_numbers(sample);
    if (numbers && numbers->rank != 3)
        fail_at(sample->error, wanted_by->place,
                "%s needs a spectrogram but gets a waveform; put Spectrogram or MelSpectrogram "
                "before it",
                wanted_by->name);
    return failed(sample->error) ? NULL : numbers;
}

float *sample_renew(Sample *sample, int rank, const int64_t *sizes)
{
    double count = 1;
    for (int axis = 0; axis < rank; axis++)
        count *= (double)sizes[axis];
    if (count > LONGEST_CLIP)
        sample_fail(sample,
                    "the transforms would make %.3g numbers of it, and the most is %d; "
                    "shorten it, or lengthen hop_length",
                    count, LONGEST_CLIP);
    if (failed(sample->error))
        return NULL;
    if (tensor_new(sample->arena, DTYPE_FLOAT32, rank, sizes, &sample->numbers, sample->error))
        return sample->numbers.data;
    error_prefix(sample->error, "%s", sample->name);
    return NULL;
}

int arg_sample_rate(Arguments *a, const char *name)
{
    return arg_int_within(a, name, 1, HIGHEST_SAMPLE_RATE);
}

typedef struct {
    Transform base;
    int from, to;
    const Resampler *resampler; /* NULL if they are equal */
} Resample;

static void apply_resample(const Transform *transform, Sample *sample)
{
    const Resample *self = (const Resample *)transform;
    if (!sample_waveform(sample, transform) || !sample_has_rate(sample, transform, self->from) ||
        !self->resampler)
        return;
    Tensor source = sample->numbers;
    int64_t frames = source.sizes[1], length = resampler_output_length(self->resampler, frames);
    float *target = sample_renew(sample, 2, (int64_t[]){source.sizes[0], length});
    for (int64_t channel = 0; target && channel < source.sizes[0]; channel++)
        resampler_run(self->resampler, tensor_at(&source, channel * frames), frames,
                      target + channel * length, length);
    sample->sample_rate = self->to;
}

static Lowpass arg_lowpass(Arguments *a)
{
    static const char *const methods[] = {"sinc_interp_hann", "sinc_interp_kaiser", NULL};
    Lowpass lowpass;
    lowpass.is_kaiser = arg_choice(a, "resampling_method", methods) == 1;
    lowpass.zero_crossings = arg_int_within(a, "lowpass_filter_width", 1, MOST_ZERO_CROSSINGS);
    lowpass.rolloff = arg_real(a, "rolloff");
    lowpass.beta = arg_given(a, "beta") ? arg_real(a, "beta") : KAISER_BETA;
    if (!(lowpass.rolloff > 0 && lowpass.rolloff <= 1))
        refuse(a, "rolloff must be above 0 and at most 1");
    if (!(lowpass.beta >= 0 && lowpass.beta <= LARGEST_BETA))
        refuse(a, "beta must be from 0 to %d", LARGEST_BETA);
    return lowpass;
}

static Object resample(Arguments *a)
{
    Resample *self = transform_new(a, sizeof(Resample), apply_resample);
    self->base.takes_waveform = true;
    self->from = arg_sample_rate(a, "orig_freq");
    self->to = arg_sample_rate(a, "new_freq");
    Lowpass lowpass = arg_lowpass(a);
    if (arg_dtype(a, "dtype", DTYPE_FLOAT32) != DTYPE_FLOAT32)
        return refuse(a, "sounds are float32 until they reach the model; leave dtype out");
    Error cause = {0};
    if (!refused(a) && self->from != self->to)
        self->resampler = resampler_new(a->arena, self->from, self->to, lowpass, &cause);
    return failed(&cause) ? refuse(a, "%s", cause.message) : transform_object(self);
}

const Native waveform_transforms[] = {
    {"Resample(orig_freq=16000, new_freq=16000, resampling_method='sinc_interp_hann', "
     "lowpass_filter_width=6, rolloff=0.99, beta=None, *, dtype=None)",
     resample},
    {0},
};
