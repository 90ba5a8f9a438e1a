/* Makes a dataset's samples one at a time, and finds the sizes that they all must have. */
#include "data/loader/decode.h"

#include "base/clock.h"
#include "base/splitmix.h"

#include <inttypes.h>
#include <string.h>

enum { SURVEYED_AT_ONCE = 1024 };

/* ---- Columns as decoders ---- */

typedef struct {
    Decoder base;
    Column column;
} ColumnDecoder;

static const Column *begin_row(const Decoder *decoder, int64_t row, Sample *sample)
{
    const Column *column = &((const ColumnDecoder *)decoder)->column;
    sample->name = text_format(sample->arena, "%s: row %" PRId64, column->file, row + 1);
    return column;
}

static void read_pixels(const Decoder *decoder, int64_t row, Sample *sample)
{
    const Tensor *rows = &begin_row(decoder, row, sample)->samples;
    const Shape *shape = &sample->input->type.shape;
    int64_t height = rows->sizes[rows->rank - 2], width = rows->sizes[rows->rank - 1];
    int64_t area = height * width;
    int planes = rows->rank == 4 ? (int)rows->sizes[1] : 1;
    int channels = planes == 1 && shape->rank == 4 && dim_is(shape->dims[1], 3) ? 3 : planes;
    uint8_t *pixels = arena_buffer(sample->arena, (size_t)(area * channels), sample->error);
    for (int channel = 0; pixels && channel < channels; channel++) {
        const uint8_t *plane = tensor_at(rows, (row * planes + channel % planes) * area);
        for (int64_t i = 0; i < area; i++)
            pixels[i * channels + channel] = plane[i];
    }
    sample->image = (Image){(int)height, (int)width, channels, pixels};
}

static void read_numbers(const Decoder *decoder, int64_t row, Sample *sample)
{
    const Column *column = begin_row(decoder, row, sample);
    const Tensor *rows = &column->samples;
    Feed feed = {column, tensor_wrap(DTYPE_FLOAT32, rows->rank, rows->sizes, NULL)};
    if (tensor_new(sample->arena, DTYPE_FLOAT32, rows->rank - 1, rows->sizes + 1, &sample->numbers,
                   sample->error))
        feed_read(&feed, row, 1, sample->numbers.data);
}

static bool holds_images(const Column *column)
{
    const Tensor *rows = &column->samples;
    bool has_channels = rows->rank == 4 && rows->sizes[1] <= 4 && rows->sizes[1] != 2;
    return !column->name && rows->dtype == DTYPE_UINT8 && (rows->rank == 3 || has_channels) &&
           column_width(column) > 0 && column_width(column) <= MAX_IMAGE_PIXELS;
}

/* The first that changes a sample on its own, before the graph; or NULL. */
static const Transform *first_applied(const Transforms *transforms)
{
    LIST_EACH (transform, transforms)
        if ((*transform)->apply && !(*transform)->build && !(*transform)->mixes)
            return *transform;
    return NULL;
}

/* The transforms take the images, or else, as Normalize does, the first input of floats. */
static bool wrap_column(Arena *arena, Dataset *dataset, const Inputs *inputs, Error *error)
{
    LIST_EACH (input, inputs) {
        LIST_EACH (column, &dataset->columns) {
            if (column->name
                    ? !text_equal(column->name, input->name) || !dtype_is_float(input->type.dtype)
                    : inputs->count > 1)
                continue;
            ColumnDecoder decoder = {{holds_images(column) ? read_pixels : read_numbers}, *column};
            dataset->decoder = arena_copy(arena, &decoder, sizeof decoder);
            dataset->input = input;
            dataset->decoded = column;
            return true;
        }
    }
    const Transform *transform = first_applied(&dataset->transforms);
    return fail_at(error, transform->place,
                   "%s needs images or an input of floats, and %s has neither; remove it",
                   transform->name, dataset->name);
}

/* ---- Samples ---- */

static Verdict make_sample(const Dataset *dataset, int64_t row, const Feed *mask, Sample *sample)
{
    sample->input = dataset->input;
    sample->ahead = dataset->transforms;
    dataset->decoder->read(dataset->decoder, row, sample);
    if (failed(sample->error))
        return sample->error->kind == ERROR_FAILED ? SAMPLE_DAMAGED : SAMPLE_UNFIT;
    if (mask)
        feed_check_mask(mask, sample);
    sample_transform(sample, &dataset->transforms);
    return sample_check(sample) ? SAMPLE_SOUND : SAMPLE_UNFIT;
}

static Tensor mask_form(const Sample *sample)
{
    return tensor_wrap(DTYPE_INT64, 3, (int64_t[]){1, sample->mask.height, sample->mask.width},
                       NULL);
}

static void check_sizes(const Column *column, Tensor form, Sample *sample)
{
    const Tensor *usual = &column->samples;
    if (form.rank == usual->rank &&
        !memcmp(form.sizes + 1, usual->sizes + 1, (size_t)(form.rank - 1) * sizeof *form.sizes))
        return;
    Shape got = shape_of(form.rank - 1, form.sizes + 1);
    Shape wanted = shape_of(usual->rank - 1, usual->sizes + 1);
    sample_fail(sample,
                "it comes to %s but the first sample to %s, and a batch has one size; add %s to "
                "the transforms in [data]",
                shape_text(sample->arena, &got), shape_text(sample->arena, &wanted),
                sample->sample_rate ? "a transform that fixes the length"
                                    : "Resize([height, width]) or a crop");
}

Verdict decode_row(const Dataset *dataset, int64_t row, const Feed *mask, Sample *sample)
{
    Verdict verdict = make_sample(dataset, row, mask, sample);
    if (verdict != SAMPLE_SOUND)
        return verdict;
    check_sizes(dataset->decoded, sample_form(sample), sample);
    if (dataset->decoder->has_masks)
        check_sizes(dataset_column(dataset, TARGET), mask_form(sample), sample);
    return failed(sample->error) ? SAMPLE_UNFIT : SAMPLE_SOUND;
}

/* ---- Sizes ---- */

/* Gives the row of the first sound sample, its form and its mask's. */
static bool probe(const Dataset *dataset, int64_t *row, Tensor *form, Tensor *mask, Error *error)
{
    Error first = {0};
    for (int64_t i = 0; i < dataset->count; i++) {
        Error fault = {0};
        Sample sample = {arena_new(), &fault};
        *row = dataset_row(dataset, i);
        Verdict verdict = make_sample(dataset, *row, NULL, &sample);
        if (verdict == SAMPLE_SOUND) {
            *form = sample_form(&sample);
            *mask = mask_form(&sample);
        }
        arena_free(sample.arena);
        if (verdict != SAMPLE_DAMAGED) {
            *error = fault;
            return !failed(error);
        }
        first = i ? first : fault;
    }
    return fail(error, "no sample of %s can be read: %s", dataset->name, first.message);
}

/* A fault behind a rare choice would otherwise stop a run halfway. */
static bool try_paths(const Dataset *dataset, int64_t row, Error *error)
{
    for (int path = 1; path <= transforms_paths(&dataset->transforms) && !failed(error); path++) {
        Sample sample = {arena_new(), error, .path = path};
        decode_row(dataset, row, NULL, &sample);
        arena_free(sample.arena);
    }
    return !failed(error);
}

/* The columns may be shared with another part of the same data, which has other transforms. */
static void own_columns(Arena *arena, Dataset *dataset)
{
    const Dataset shared = *dataset;
    memset(&dataset->columns, 0, sizeof dataset->columns);
    if (dataset->decoder)
        LIST_PUSH(arena, &dataset->columns, (Column){NULL, dataset->name});
    LIST_EACH (column, &shared.columns)
        LIST_PUSH(arena, &dataset->columns, *column);
    if (dataset->decoder && dataset->decoder->has_masks)
        LIST_PUSH(arena, &dataset->columns, (Column){TARGET, dataset->name});
}

bool decode_prepare(Arena *arena, Dataset *dataset, const Inputs *inputs, Error *error)
{
    if (failed(error) || (!dataset->decoder && !first_applied(&dataset->transforms)))
        return !failed(error);
    if (dataset->decoder && inputs->count != 1)
        return fail_usage(
            error, "%s has samples for one input, but the model has %d; leave one in [inputs]",
            dataset->name, inputs->count);
    own_columns(arena, dataset);
    dataset->input = inputs->items;
    dataset->decoded = dataset->columns.items;
    Tensor form = {0}, mask = {0};
    int64_t probed = 0;
    if (!dataset->decoder)
        wrap_column(arena, dataset, inputs, error);
    if (!dataset->decoder || !probe(dataset, &probed, &form, &mask, error))
        return false;
    form.sizes[0] = mask.sizes[0] = dataset->count;
    dataset->decoded->samples = form;
    if (dataset->decoder->has_masks)
        dataset->columns.items[dataset->columns.count - 1].samples = mask;
    /* The rows of a part of a dataset keep their order, so its last is its highest. */
    size_t rows = (size_t)dataset_row(dataset, dataset->count - 1) + 1;
    dataset->damage = NEW(arena, Damage);
    dataset->damage->is_known = arena_buffer(arena, rows * sizeof(bool), error);
    return try_paths(dataset, probed, error);
}

/* ---- Surveys ---- */

typedef struct {
    const Dataset *dataset;
    const Feed *mask;
    int64_t first;
    Finding *findings;
    Arena **scratches; /* one for each worker */
} Round;

static void try_sample(const void *job, int64_t task, const Worker *worker)
{
    const Round *round = job;
    Finding *finding = &round->findings[task];
    int64_t row = dataset_row(round->dataset, round->first + task);
    finding->error.kind = ERROR_NONE;
    Sample sample = {round->scratches[worker->index], &finding->error,
                     .dice = splitmix_hash((uint64_t)row)};
    finding->verdict = decode_row(round->dataset, row, round->mask, &sample);
    arena_clear(sample.arena);
}

SampleSurvey decode_survey(const Dataset *dataset, const Feed *mask, Pool *pool, BadSample *report,
                           void *context)
{
    SampleSurvey survey = {0};
    if (!dataset->decoder)
        return survey;
    Arena *arena = arena_new();
    Round round = {dataset, mask, 0, NEW_ARRAY(arena, Finding, SURVEYED_AT_ONCE),
                   NEW_ARRAY(arena, Arena *, pool_size(pool))};
    for (int i = 0; i < pool_size(pool); i++)
        round.scratches[i] = arena_new_scratch(arena);
    for (; round.first < dataset->count; round.first += SURVEYED_AT_ONCE) {
        int64_t count = min_i64(SURVEYED_AT_ONCE, dataset->count - round.first);
        double start = clock_seconds();
        pool_run(pool, count, try_sample, &round);
        survey.seconds += clock_seconds() - start;
        for (int64_t i = 0; i < count; i++) {
            const Finding *finding = &round.findings[i];
            if (finding->verdict == SAMPLE_DAMAGED)
                dataset->damage->is_known[dataset_row(dataset, round.first + i)] = true;
            survey.damaged += finding->verdict == SAMPLE_DAMAGED;
            survey.unfit += finding->verdict == SAMPLE_UNFIT;
            if (finding->verdict != SAMPLE_SOUND)
                report(context, finding->verdict, finding->error.message);
        }
    }
    arena_free(arena);
    return survey;
}
