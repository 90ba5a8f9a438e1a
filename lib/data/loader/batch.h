/* Batches: how the rows that the loader has chosen are put together. */
#pragma once

#include "data/feed.h"
#include "data/loader/decode.h"
#include "tensor/team.h"

typedef struct Batch {
    const Dataset *dataset;
    const Feed *feeds;
    int feed_count;
    bool is_for_training;

    int64_t whole; /* the samples of all the ranks */
    Share share;   /* of those */
    /* The rows here. They may begin with that before the share, for the first to be mixed with. */
    int64_t lead, length;
    int64_t *rows; /* of the dataset's columns */
    int64_t slide; /* for windows on a sequence: how far past its row's start each begins */
    int64_t width; /* for the feeds that vary: the longest row of all the ranks */
    uint64_t dice;

    Tensor *buffers;   /* room for the longest batch, for each feed */
    Tensor *tensors;   /* the rows, which are in the buffers or else in the columns themselves */
    Finding *findings; /* one for each row, with a decoder */
    Error error;       /* of the batch as a whole */
} Batch;

/* A row's place in the whole batch. */
static inline int64_t batch_place(const Batch *batch, int64_t row)
{
    return (batch->share.first + batch->whole - batch->lead + row) % batch->whole;
}

/* Makes room for `longest` rows, in a batch that has its first four members. */
bool batch_allocate(Arena *arena, Batch *batch, int64_t longest, Error *error);

/* Tries each way of mixing on a blank row of an allocated batch, so that a rare one cannot stop a
 * run halfway. */
bool batch_try_mixing(const Batch *batch, Error *error);

/* Fills some of the rows, while other threads may fill others. In training, another sample takes
 * the place of a damaged one that may be skipped. */
void batch_fill(const Batch *batch, int64_t first, int64_t end, Arena *scratch);
/* Once every row is filled, leaves out the skipped ones of validation, or mixes those of training.
 */
void batch_finish(Batch *batch, Arena *scratch);
/* Tells of the samples that were skipped, or gives the first error. It is for one thread only. */
bool batch_report(const Batch *batch, Error *error);
