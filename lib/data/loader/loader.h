/* The loader: cuts a dataset into batches. A batch depends on nothing but the seed, its epoch and
 * its position, so any of them can be asked for at any time. What is slow to fetch is fetched
 * ahead, by as many threads as the pool has, counting the caller's while it waits. */
#pragma once

#include "base/pool.h"
#include "data/feed.h"
#include "tensor/team.h"

typedef struct {
    int64_t batch_size;
    bool shuffle, drop_last;
    int64_t seed;
    bool is_balanced; /* the classes are drawn equally often, in place of a shuffle */
    /* Epoch follows epoch, and a sample that is skipped is replaced. Otherwise there is only epoch
     * 0, and such a sample is left out, so a batch may even be empty. */
    bool is_for_training;
    const Team *team; /* if there is one, only this rank's share of each batch is fetched */
} Batching;

typedef struct Loader Loader;

/* The batches in one epoch; 0 when `drop_last` drops the only one. */
int64_t batching_count(const Batching *batching, int64_t samples);

/* The dataset, the feeds, the pool and the error must outlive the loader, whose threads stop when
 * `arena` is freed. */
Loader *loader_new(Arena *arena, const Dataset *dataset, int feed_count, const Feed *feeds,
                   Batching batching, Pool *pool, Error *error);

/* One contiguous tensor for each feed, valid until the next call; or NULL, with the loader's error.
 * Rows that lie ready and in order are not copied. */
const Tensor *loader_batch(Loader *loader, int64_t epoch, int64_t position);
/* The samples of the batch that it gave last, for all the ranks together. */
int64_t loader_length(const Loader *loader);
/* Which rows of the whole batch it gave last. A rank that has no share is given one row all the
 * same, to stand in, so that it can keep in step with the others. */
Share loader_share(const Loader *loader);
/* The row of the dataset's columns that is at `index` in the batch that it gave last. */
int64_t loader_row(const Loader *loader, int64_t index);
