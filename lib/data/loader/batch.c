/* Fills a batch with rows, decoding those that need it, and deals with the damaged ones. */
#include "data/loader/batch.h"

#include "base/splitmix.h"

#include <inttypes.h>
#include <string.h>

enum { CACHE_LINE = 64, MOST_PREFETCHED = 4 << 10 };

bool batch_allocate(Arena *arena, Batch *batch, int64_t longest, Error *error)
{
    batch->buffers = NEW_ARRAY(arena, Tensor, batch->feed_count);
    batch->tensors = NEW_ARRAY(arena, Tensor, batch->feed_count);
    for (int i = 0; i < batch->feed_count; i++) {
        Tensor form = tensor_narrow(&batch->feeds[i].form, 0, 0, longest);
        if (!tensor_new(arena, form.dtype, form.rank, form.sizes, &batch->buffers[i], error))
            return false;
    }
    batch->rows = arena_buffer(arena, (size_t)longest * sizeof *batch->rows, error);
    if (batch->dataset->decoder)
        batch->findings = arena_buffer(arena, (size_t)longest * sizeof *batch->findings, error);
    return !failed(error);
}

bool batch_try_mixing(const Batch *batch, Error *error)
{
    const Transforms *transforms = &batch->dataset->transforms;
    for (int i = 0; i < batch->feed_count; i++)
        batch->tensors[i] = tensor_narrow(&batch->buffers[i], 0, 0, 1);
    for (int path = 1; path <= max_i64(transforms_paths(transforms), 1); path++) {
        Sample whole = {arena_new(), error, .path = path, .batch = batch};
        sample_transform(&whole, transforms);
        arena_free(whole.arena);
    }
    return !failed(error);
}

static void *row_in(const Tensor *buffer, int64_t place)
{
    return tensor_at(buffer, place * buffer->strides[0]);
}

static Verdict decode_into(const Batch *batch, int64_t place, int64_t row, Sample sample)
{
    Verdict verdict = decode_row(
        batch->dataset, row, feeds_mask(batch->dataset, batch->feeds, batch->feed_count), &sample);
    for (int i = 0; verdict == SAMPLE_SOUND && i < batch->feed_count; i++) {
        const Feed *feed = &batch->feeds[i];
        if (feed->column == batch->dataset->decoded)
            sample_write(&sample, row_in(&batch->buffers[i], place));
        else if (!feed->column->samples.data)
            feed_write_mask(feed, &sample, row_in(&batch->buffers[i], place));
    }
    arena_clear(sample.arena);
    return verdict;
}

static bool is_skipped(const Batch *batch, int64_t place)
{
    return batch->findings[place].verdict == SAMPLE_DAMAGED && batch->dataset->decoder->skips_bad;
}

/* Returns the row that fills the place: its own, or the first sound one from a random start. */
static int64_t decode_place(const Batch *batch, int64_t place, Arena *scratch)
{
    const Dataset *dataset = batch->dataset;
    Finding *finding = &batch->findings[place];
    uint64_t dice = splitmix_hash(batch->dice + (uint64_t)batch_place(batch, place));
    finding->error.kind = ERROR_NONE;
    finding->verdict = decode_into(batch, place, batch->rows[place],
                                   (Sample){scratch, &finding->error, .dice = dice});
    if (!batch->is_for_training || !is_skipped(batch, place))
        return batch->rows[place];

    int64_t start = (int64_t)(splitmix_next(&dice) % (uint64_t)dataset->count);
    for (int64_t i = 0; i < dataset->count; i++) {
        int64_t row = dataset_row(dataset, (start + i) % dataset->count);
        Error fault = {0};
        Verdict verdict = decode_into(batch, place, row, (Sample){scratch, &fault, .dice = dice});
        if (verdict == SAMPLE_UNFIT)
            *finding = (Finding){verdict, fault};
        if (verdict != SAMPLE_DAMAGED)
            return row;
    }
    finding->verdict = SAMPLE_UNFIT;
    error_prefix(&finding->error, "no sample of %s can be read any more", dataset->name);
    return batch->rows[place];
}

static void read_row(const Batch *batch, const Feed *feed, int64_t row, void *target)
{
    if (feed->varies) {
        Feed narrowed = *feed;
        narrowed.form.sizes[1] = batch->width;
        feed_read(&narrowed, row, 1, target);
        return;
    }
    if (!batch->slide) {
        feed_read(feed, row, 1, target);
        return;
    }
    Column slid = *feed->column;
    int64_t room = batch->dataset->last_start - row * column_width(&slid);
    slid.samples.data = tensor_at(&slid.samples, min_i64(batch->slide, room));
    Feed moved = *feed;
    moved.column = &slid;
    feed_read(&moved, row, 1, target);
}

/* Shuffled rows lie where the processor cannot guess, and a short one ends before it catches on. */
static void prefetch_row(const Batch *batch, int64_t row)
{
    for (const Feed *feed = batch->feeds; feed < batch->feeds + batch->feed_count; feed++) {
        const Tensor *samples = &feed->column->samples;
        int64_t size = column_length(feed->column, row) * dtype_size(samples->dtype);
        for (int64_t at = 0; samples->data && at < min_i64(size, MOST_PREFETCHED); at += CACHE_LINE)
            __builtin_prefetch((const char *)tensor_at(samples, column_start(feed->column, row)) +
                               at);
    }
}

void batch_fill(const Batch *batch, int64_t first, int64_t end, Arena *scratch)
{
    for (int64_t place = first; place < end; place++) {
        if (place + 1 < end)
            prefetch_row(batch, batch->rows[place + 1]);
        int64_t row = batch->findings ? decode_place(batch, place, scratch) : batch->rows[place];
        for (int i = 0; i < batch->feed_count; i++) {
            const Feed *feed = &batch->feeds[i];
            if (feed->column->samples.data && batch->tensors[i].data == batch->buffers[i].data)
                read_row(batch, feed, row, row_in(&batch->tensors[i], place));
        }
    }
}

static void leave_out_skipped(Batch *batch)
{
    for (Tensor *tensor = batch->tensors; tensor < batch->tensors + batch->feed_count; tensor++) {
        size_t bytes = tensor_bytes(tensor) / (size_t)batch->length;
        int64_t kept = 0;
        for (int64_t place = 0; place < batch->length; place++) {
            if (is_skipped(batch, place))
                continue;
            if (kept < place)
                memcpy(row_in(tensor, kept), row_in(tensor, place), bytes);
            kept++;
        }
        tensor->sizes[0] = kept;
    }
}

void batch_finish(Batch *batch, Arena *scratch)
{
    batch->error.kind = ERROR_NONE;
    if (batch->findings && !batch->is_for_training)
        leave_out_skipped(batch);
    /* The places have had the dice up to this one. */
    Sample whole = {scratch, &batch->error,
                    .dice = splitmix_hash(batch->dice + (uint64_t)batch->whole), .batch = batch};
    sample_transform(&whole, &batch->dataset->transforms);
    for (Tensor *tensor = batch->tensors; tensor < batch->tensors + batch->feed_count; tensor++)
        *tensor = tensor_narrow(tensor, 0, batch->lead, tensor->sizes[0] - batch->lead);
}

static void note_damage(const Dataset *dataset, int64_t row, const Error *cause)
{
    Damage *damage = dataset->damage;
    if (damage->is_known[row])
        return;
    damage->is_known[row] = true;
    damage->count++;
    Arena *arena = arena_new();
    if (dataset->listener)
        dataset->listener(text_format(arena,
                                      "skipped %" PRId64 " of %" PRId64 " samples so far: %s",
                                      damage->count, dataset->count, cause->message));
    arena_free(arena);
}

bool batch_report(const Batch *batch, Error *error)
{
    for (int64_t place = 0; batch->findings && place < batch->length; place++) {
        const Finding *finding = &batch->findings[place];
        if (is_skipped(batch, place)) {
            note_damage(batch->dataset, batch->rows[place], &finding->error);
        } else if (finding->verdict != SAMPLE_SOUND) {
            *error = finding->error;
            if (finding->verdict == SAMPLE_DAMAGED)
                error_append(error,
                             "; to go on without such files, give the dataset skip_bad=True");
            return false;
        }
    }
    if (failed(&batch->error))
        *error = batch->error;
    return !failed(&batch->error);
}
