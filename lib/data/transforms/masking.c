/* FrequencyMasking and TimeMasking, which blank a random band of a spectrogram. */
#include "data/transforms/normalize.h"
#include "data/transforms/waveform.h"

enum { FREQUENCY_AXIS = 1, TIME_AXIS = 2 };

typedef struct {
    Transform base;
    int axis;
    int64_t limit; /* the band is narrower than this */
    double share;  /* and than this part of the axis, unless it is 1 */
    bool differs_by_channel;
} Masking;

typedef struct {
    int64_t first, end;
} Band;

static Band draw_band(const Masking *self, Sample *sample, int64_t size)
{
    int64_t limit =
        self->share < 1 ? min_i64(self->limit, (int64_t)((double)size * self->share)) : self->limit;
    double width = sample_uniform(sample) * (double)limit;
    int64_t first = (int64_t)(sample_uniform(sample) * ((double)size - width));
    return (Band){max_i64(first, 0), min_i64(first + (int64_t)width, size)};
}

static void apply_masking(const Transform *transform, Sample *sample)
{
    const Masking *self = (const Masking *)transform;
    if (!sample_spectrogram(sample, transform))
        return;
    const int64_t *sizes = sample->numbers.sizes;
    /* Where the input leaves out a lone channel, Normalize takes the bins for channels. */
    bool bins_are_channels = sample->input->type.shape.rank == 3;
    Band bands[] = {[FREQUENCY_AXIS] = {0, sizes[1]}, [TIME_AXIS] = {0, sizes[2]}};
    for (int64_t channel = 0; channel < sizes[0]; channel++) {
        if (channel == 0 || self->differs_by_channel)
            bands[self->axis] = draw_band(self, sample, sizes[self->axis]);
        for (int64_t bin = bands[FREQUENCY_AXIS].first; bin < bands[FREQUENCY_AXIS].end; bin++) {
            float *row = tensor_at(&sample->numbers, (channel * sizes[1] + bin) * sizes[2]);
            float blank =
                (float)normalize_undo(sample, (int)(bins_are_channels ? bin : channel), 0);
            for (int64_t step = bands[TIME_AXIS].first; step < bands[TIME_AXIS].end; step++)
                row[step] = blank;
        }
    }
}

static Object masking(Arguments *a)
{
    Masking *self = transform_new(a, sizeof(Masking), apply_masking);
    self->axis = a->row->tag;
    self->limit = arg_int_within(a, a->names[0], 0, INT32_MAX);
    self->share = self->axis == TIME_AXIS ? arg_fraction(a, "p") : 1;
    self->differs_by_channel = arg_bool(a, "iid_masks");
    return transform_object(self);
}

const Native masking_transforms[] = {
    {"FrequencyMasking(freq_mask_param, iid_masks=False)", masking, FREQUENCY_AXIS},
    {"TimeMasking(time_mask_param, iid_masks=False, p=1.0)", masking, TIME_AXIS},
    {0},
};
