/* Spectrogram and AmplitudeToDB. */
#include "data/transforms/spectrogram.h"

#include <inttypes.h>
#include <math.h>

enum { LONGEST_PAD = 1 << 24 };

#define QUIETEST 1e-10f

/* What window_fn gives: a list, or None for the default. */
static Object arg_window(Arguments *a, int length)
{
    Object given = arg(a, "window_fn");
    if (given.kind == OBJECT_NONE && arg_given(a, "wkwargs"))
        given = interpreter_find(a->in, "torch.hann_window");
    if (given.kind != OBJECT_FUNCTION)
        return given;
    Object window = call_with_keywords(a, given, OBJECTS(object_int(length)), "wkwargs");
    return tensor_to_list(a->in, object_as_tensor(a->in, window, "window_fn's result"));
}

static void fill_window(Arguments *a, Object list, float *window, int length)
{
    if (list.kind == OBJECT_NONE) {
        for (int i = 0; i < length; i++)
            window[i] = (float)(1 - cos(2 * M_PI * i / length)) / 2;
        return;
    }
    Sequence numbers = object_as_items(a->in, list, "a window_fn that is not a function");
    if (numbers.count != length)
        refuse(a, "window_fn gives %d numbers, but win_length is %d", numbers.count, length);
    for (int i = 0; i < length && !refused(a); i++)
        window[i] = (float)object_as_real(a->in, numbers.items[i], "each number of the window");
}

Object stft_portable_argument(const Stft *stft, const char *name, Object value)
{
    return text_equal(name, "window_fn") ? stft->given_window
           : text_equal(name, "wkwargs") ? NONE
                                         : value;
}

static void normalize_window(Arguments *a, float *window, int n_fft)
{
    static const char *const kinds[] = {"window", "frame_length", NULL};
    bool is_named = arg(a, "normalized").kind == OBJECT_STRING;
    if (!is_named && !arg_bool(a, "normalized"))
        return;
    bool by_length = is_named && arg_choice(a, "normalized", kinds) == 1;
    double energy = 0;
    for (int i = 0; i < n_fft; i++)
        energy += by_length ? 1 : window[i] * window[i];
    for (int i = 0; i < n_fft; i++)
        window[i] /= (float)sqrt(energy);
}

Stft arg_stft(Arguments *a)
{
    static const char *const paddings[] = {"reflect", "constant", "replicate", "circular", NULL};
    int n_fft = arg_int_within(a, "n_fft", 2, LONGEST_WINDOW);
    int length = arg_given(a, "win_length") ? arg_int_within(a, "win_length", 2, n_fft) : n_fft;
    Stft stft = {.n_fft = n_fft, .bins = n_fft / 2 + 1};
    stft.hop =
        arg_given(a, "hop_length") ? arg_int_within(a, "hop_length", 1, LONGEST_PAD) : length / 2;
    stft.silence = arg_int_within(a, "pad", 0, LONGEST_PAD);
    stft.margin = arg_bool(a, "center") ? n_fft / 2 : 0;
    stft.padding = arg_choice(a, "pad_mode", paddings);
    if (!arg_given(a, "power"))
        refuse(a, "power=None gives complex numbers, which no input can take; write power=1 or 2");
    stft.power = (float)arg_real(a, "power");
    if (!(stft.power > 0))
        refuse(a, "power must be above 0");
    stft.window = NEW_ARRAY(a->arena, float, n_fft);
    stft.given_window = arg_window(a, length);
    fill_window(a, stft.given_window, stft.window + (n_fft - length) / 2, length);
    normalize_window(a, stft.window, n_fft);
    stft.fft = refused(a) ? NULL : fft_new(a->arena, "plain", FFT_FROM_REAL, n_fft, a->g->error);
    for (int i = 0; i < a->count; i++)
        a->values[i] = stft_portable_argument(&stft, a->names[i], a->values[i]);
    return stft;
}

/* The waveform at a place that may lie beyond its ends. */
static float padded_at(const Stft *stft, const float *wave, int64_t frames, int64_t at)
{
    int64_t first = -stft->silence, last = frames + stft->silence - 1;
    int64_t edge = at < first ? first : min_i64(at, last);
    if (stft->padding == PAD_REFLECT)
        at = 2 * edge - at;
    else if (stft->padding == PAD_REPLICATE)
        at = edge;
    else if (stft->padding == PAD_CIRCULAR && at != edge)
        at += at < first ? last - first + 1 : first - last - 1;
    return at >= 0 && at < frames ? wave[at] : 0;
}

static void cut_frame(const Stft *stft, const float *wave, int64_t frames, int64_t step,
                      float *frame)
{
    int64_t start = step * stft->hop - stft->margin - stft->silence;
    if (start >= 0 && start + stft->n_fft <= frames)
        for (int i = 0; i < stft->n_fft; i++)
            frame[i] = stft->window[i] * wave[start + i];
    else
        for (int i = 0; i < stft->n_fft; i++)
            frame[i] = stft->window[i] * padded_at(stft, wave, frames, start + i);
}

typedef struct {
    float real, imaginary;
} Complex;

static void write_column(const Stft *stft, const Complex *spectrum, float *column, int64_t steps)
{
    for (int bin = 0; bin < stft->bins; bin++) {
        Complex z = spectrum[2 * bin <= stft->n_fft ? bin : stft->n_fft - bin];
        float square = z.real * z.real + z.imaginary * z.imaginary;
        column[bin * steps] = stft->power == 2   ? square
                              : stft->power == 1 ? sqrtf(square)
                                                 : powf(square, stft->power / 2);
    }
}

/* The fewest frames, silence included, that make one window. */
static int64_t shortest_wave(const Stft *stft)
{
    int64_t borrowed = stft->padding == PAD_REFLECT    ? stft->margin + 1
                       : stft->padding == PAD_CIRCULAR ? stft->margin
                                                       : 0;
    return max_i64(stft->n_fft - 2 * stft->margin, borrowed);
}

void stft_apply(const Stft *stft, Sample *sample)
{
    Tensor source = sample->numbers;
    int64_t frames = source.sizes[1], whole = frames + 2 * (int64_t)stft->silence;
    if (whole < shortest_wave(stft))
        sample_fail(sample,
                    "it has %" PRId64 " frames, and n_fft=%d needs %" PRId64
                    "; lengthen it, or lower n_fft",
                    whole, stft->n_fft, shortest_wave(stft));
    int64_t steps = 1 + (whole + 2 * (int64_t)stft->margin - stft->n_fft) / stft->hop;
    float *target = sample_renew(sample, 3, (int64_t[]){source.sizes[0], stft->bins, steps});
    void *cells = arena_alloc(sample->arena, stft->fft->size);
    float *frame = (float *)((char *)cells + stft->fft->input_at);
    for (int64_t channel = 0; target && channel < source.sizes[0]; channel++) {
        for (int64_t step = 0; step < steps; step++) {
            cut_frame(stft, tensor_at(&source, channel * frames), frames, step, frame);
            if (!fft_run(stft->fft, cells, 1))
                fail_memory(sample->error, stft->fft->size);
            write_column(stft, cells, target + channel * stft->bins * steps + step, steps);
        }
    }
}

typedef struct {
    Transform base;
    Stft stft;
} Spectrogram;

static void apply_spectrogram(const Transform *transform, Sample *sample)
{
    if (sample_waveform(sample, transform))
        stft_apply(&((const Spectrogram *)transform)->stft, sample);
}

static Object spectrogram(Arguments *a)
{
    Stft stft = arg_stft(a);
    if (!arg_bool(a, "onesided"))
        stft.bins = stft.n_fft;
    if (arg_given(a, "return_complex"))
        return refuse(a, "return_complex has no effect in torchaudio; leave it out");
    Spectrogram *self = transform_new(a, sizeof(Spectrogram), apply_spectrogram);
    self->base.takes_waveform = true;
    self->stft = stft;
    return transform_object(self);
}

void to_decibels(Tensor *numbers, float factor, float range)
{
    float *x = numbers->data, greatest = -INFINITY;
    float scale = factor / (float)M_LN10; /* logf is much quicker than log10f */
    int64_t count = tensor_count(numbers);
    for (int64_t i = 0; i < count; i++) {
        x[i] = scale * logf(x[i] < QUIETEST ? QUIETEST : x[i]);
        greatest = x[i] > greatest ? x[i] : greatest;
    }
    for (int64_t i = 0; i < count; i++)
        x[i] = x[i] < greatest - range ? greatest - range : x[i];
}

typedef struct {
    Transform base;
    float factor, range;
} Decibels;

static void apply_decibels(const Transform *transform, Sample *sample)
{
    const Decibels *self = (const Decibels *)transform;
    if (sample_numbers(sample) && sample_is_unnormalized(sample, transform))
        to_decibels(&sample->numbers, self->factor, self->range);
}

static Object amplitude_to_db(Arguments *a)
{
    static const char *const scales[] = {"power", "magnitude", "amplitude", NULL};
    Decibels *self = transform_new(a, sizeof(Decibels), apply_decibels);
    self->factor = arg_choice(a, "stype", scales) == 0 ? 10 : 20;
    self->range = arg_given(a, "top_db") ? (float)arg_real(a, "top_db") : INFINITY;
    return self->range >= 0 ? transform_object(self) : refuse(a, "top_db cannot be negative");
}

const Native spectrogram_transforms[] = {
    {"Spectrogram(n_fft=400, win_length=None, hop_length=None, pad=0, window_fn=None, power=2.0, "
     "normalized=False, wkwargs=None, center=True, pad_mode='reflect', onesided=True, "
     "return_complex=None)",
     spectrogram},
    {"AmplitudeToDB(stype='power', top_db=None)", amplitude_to_db},
    {0},
};
