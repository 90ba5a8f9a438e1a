/* Chooses each batch's rows, and has them fetched: on the spot if that is quick, or else ahead. */
#include "data/loader/loader.h"

#include "base/splitmix.h"
#include "data/loader/batch.h"
#include "data/loader/order.h"
#include "data/loader/ring.h"

enum {
    BYTES_PER_TASK = 32 << 10,
    BYTES_PER_TASK_AHEAD = 256 << 10, /* where each task is claimed under a lock */
    MOST_DECODED_PER_TASK = 4,
    /* A smaller batch is gathered in less time than it takes to hand it between threads... */
    LARGE_BATCH_BYTES = 2 << 20,
    /* ...unless it comes from columns so large that their rows may have to be read from a disk. */
    LARGE_COLUMN_BYTES = 1 << 30,
    LEAST_SLOTS = 3,
    MOST_SLOTS = 16,
};

struct Loader {
    const Dataset *dataset;
    Batching batching;
    Pool *pool;
    Error *error;
    int64_t batches; /* in an epoch */
    int64_t rows_per_task;
    bool lends_rows; /* a batch may be a part of the columns themselves */

    const Balance *balance; /* may be NULL */
    int64_t *drawn;         /* by that, for one whole batch */
    int64_t *order;         /* the samples of `epoch`; NULL without shuffling */
    int64_t epoch;

    Ring *ring; /* NULL where batches are gathered on the spot, in the one slot */
    Batch *slots;
    int latest; /* the slot of the batch that it gave last */
};

int64_t batching_count(const Batching *batching, int64_t samples)
{
    return batching->drop_last ? samples / batching->batch_size
                               : ceil_div(samples, batching->batch_size);
}

static int64_t batching_length(const Batching *batching, int64_t samples, int64_t position)
{
    return min_i64(batching->batch_size, samples - position * batching->batch_size);
}

static int64_t count_lead(const Loader *loader)
{
    return loader->batching.team && transforms_mixer(&loader->dataset->transforms);
}

static int64_t row_at(const Loader *loader, int64_t start, int64_t place)
{
    return dataset_row(loader->dataset, loader->balance ? loader->drawn[place]
                                        : loader->order ? loader->order[start + place]
                                                        : start + place);
}

static int64_t find_width(const Loader *loader, int64_t start, const Batch *batch)
{
    int64_t width = 0;
    for (const Feed *feed = batch->feeds; feed < batch->feeds + batch->feed_count; feed++)
        for (int64_t place = 0; feed->varies && place < batch->whole; place++)
            width = max_i64(width, column_length(feed->column, row_at(loader, start, place)));
    return width;
}

static void choose_rows(Loader *loader, int64_t epoch, int64_t start, Batch *batch)
{
    const Dataset *dataset = loader->dataset;
    if (loader->order && loader->epoch != epoch)
        order_shuffle(loader->order, dataset->count, loader->batching.seed, epoch);
    loader->epoch = epoch;
    uint64_t dice = batch->dice;
    for (int64_t i = 0; loader->balance && i < batch->whole; i++)
        loader->drawn[i] = order_draw(loader->balance, &dice);
    for (int64_t i = 0; i < batch->length; i++)
        batch->rows[i] = row_at(loader, start, batch_place(batch, i));
    batch->width = find_width(loader, start, batch);
    if (dataset->last_start && loader->order && batch->is_for_training)
        batch->slide =
            (int64_t)(splitmix_next(&dice) % (uint64_t)column_width(dataset->columns.items));
}

/* A job is a batch, numbered through all the epochs. */
static int64_t plan(void *context, int slot, int64_t job)
{
    Loader *loader = context;
    const Batching *batching = &loader->batching;
    Batch *batch = &loader->slots[slot];
    int64_t epoch = job / loader->batches, start = job % loader->batches * batching->batch_size;
    batch->whole = batching_length(batching, loader->dataset->count, job % loader->batches);
    batch->share = team_share(batching->team, batch->whole);
    batch->lead = count_lead(loader);
    batch->length = batch->lead + max_i64(batch->share.count, 1);
    batch->dice = splitmix_hash_three((uint64_t)batching->seed, (uint64_t)epoch, (uint64_t)start);
    choose_rows(loader, epoch, start, batch);

    bool copies = false;
    for (int i = 0; i < batch->feed_count; i++) {
        const Tensor *room = &batch->buffers[i];
        batch->tensors[i] =
            batch->feeds[i].varies
                ? tensor_wrap(room->dtype, 2, (int64_t[]){batch->length, batch->width}, room->data)
                : tensor_narrow(room, 0, 0, batch->length);
        void *view =
            loader->lends_rows ? feed_view(&batch->feeds[i], start + batch_place(batch, 0)) : NULL;
        if (view)
            batch->tensors[i].data = view;
        copies |= !view;
    }
    return copies ? ceil_div(batch->length, loader->rows_per_task) : 1;
}

static void fill(const Loader *loader, const Batch *batch, int64_t task, Arena *scratch)
{
    int64_t first = task * loader->rows_per_task;
    batch_fill(batch, first, min_i64(first + loader->rows_per_task, batch->length), scratch);
}

static void fill_now(const void *job, int64_t task, const Worker *worker)
{
    const Loader *loader = job;
    fill(loader, loader->slots, task, NULL);
}

static void fill_ahead(void *context, int slot, int64_t task, Arena *scratch)
{
    const Loader *loader = context;
    fill(loader, &loader->slots[slot], task, scratch);
}

static void finish(void *context, int slot, Arena *scratch)
{
    const Loader *loader = context;
    batch_finish(&loader->slots[slot], scratch);
}

/* Sets the size of a task, and says how a ring should work; it has no `work` if none pays. */
static Filling choose_pace(Loader *loader, const Batch *batch, int64_t longest)
{
    int64_t row_bytes = 1, stored_bytes = 0;
    for (const Feed *feed = batch->feeds; feed < batch->feeds + batch->feed_count; feed++) {
        if (loader->lends_rows && feed_view(feed, 0))
            continue;
        row_bytes += feed->form.strides[0] * dtype_size(feed->form.dtype);
        stored_bytes += (int64_t)tensor_bytes(&feed->column->samples);
    }
    int threads = pool_size(loader->pool) - 1; /* the caller is the last */
    bool is_large = row_bytes >= LARGE_BATCH_BYTES / longest || stored_bytes >= LARGE_COLUMN_BYTES;
    loader->rows_per_task = ceil_div(BYTES_PER_TASK, row_bytes);
    if (loader->dataset->decoder)
        loader->rows_per_task = min_i64(loader->rows_per_task, MOST_DECODED_PER_TASK);
    else if (transforms_mixer(&loader->dataset->transforms) || (is_large && threads))
        loader->rows_per_task = ceil_div(BYTES_PER_TASK_AHEAD, row_bytes);
    else
        return (Filling){.slots = 1};

    /* Small batches need more slots, if every thread is to have a task and one in hand. */
    int64_t tasks = ceil_div(longest, loader->rows_per_task);
    int64_t jobs = loader->batching.is_for_training ? INT64_MAX : loader->batches;
    int64_t slots = threads ? min_i64(LEAST_SLOTS + 2 * threads / tasks, MOST_SLOTS) : 1;
    slots = min_i64(slots, jobs);
    return (Filling){
        loader, plan, fill_ahead, finish, (int)slots, (int)min_i64(threads, tasks * slots), jobs};
}

Loader *loader_new(Arena *arena, const Dataset *dataset, int feed_count, const Feed *feeds,
                   Batching batching, Pool *pool, Error *error)
{
    Loader *loader = NEW(arena, Loader);
    *loader = (Loader){
        dataset,           batching, pool, error, batching_count(&batching, dataset->count),
        .epoch = INT64_MIN};
    if (batching.is_balanced)
        loader->balance = order_balance(arena, dataset, error);
    else if (batching.shuffle)
        loader->order = arena_buffer(arena, (size_t)dataset->count * sizeof(int64_t), error);
    loader->lends_rows = !loader->balance && !loader->order && !dataset->rows &&
                         !dataset->decoder && !transforms_mixer(&dataset->transforms);

    Batch blank = {dataset, feeds, feed_count, batching.is_for_training};
    int64_t whole = batching_length(&batching, dataset->count, 0);
    int64_t longest = count_lead(loader) + max_i64(team_share(batching.team, whole).count, 1);
    if (loader->balance)
        loader->drawn = arena_buffer(arena, (size_t)whole * sizeof(int64_t), error);
    Filling filling = choose_pace(loader, &blank, longest);
    loader->slots = NEW_ARRAY(arena, Batch, filling.slots);
    for (int i = 0; i < filling.slots; i++) {
        loader->slots[i] = blank;
        if (!batch_allocate(arena, &loader->slots[i], longest, error))
            return NULL;
    }
    if (!batch_try_mixing(loader->slots, error))
        return NULL;
    loader->ring = filling.work ? ring_new(arena, filling) : NULL;
    return loader;
}

const Tensor *loader_batch(Loader *loader, int64_t epoch, int64_t position)
{
    int64_t job = epoch * loader->batches + position;
    if (!loader->ring) {
        pool_run(loader->pool, plan(loader, 0, job), fill_now, loader);
        return loader->slots->tensors;
    }
    loader->latest = ring_take(loader->ring, job);
    const Batch *batch = &loader->slots[loader->latest];
    return batch_report(batch, loader->error) ? batch->tensors : NULL;
}

int64_t loader_length(const Loader *loader)
{
    return loader->slots[loader->latest].whole;
}

Share loader_share(const Loader *loader)
{
    return loader->slots[loader->latest].share;
}

int64_t loader_row(const Loader *loader, int64_t index)
{
    return loader->slots[loader->latest].rows[index];
}
