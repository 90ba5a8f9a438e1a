/* Datasets: columns of samples, before they meet a model. Every one can give any row at any time.
 */
#pragma once

#include "data/sample.h"
#include "tensor/device.h"

/* The name of the column that holds what the model should predict. */
#define TARGET "target"

/* What a mask holds where a pixel has no class. */
enum { MASK_IGNORED = 255 };
/* The label that a loss ignores, unless it is told of another. */
enum { USUAL_IGNORE_INDEX = -100 };

typedef struct {
    const char *name; /* TARGET or an input's name; NULL for images that feed the only input */
    const char *file; /* for messages */
    /* Row-major, a sample a row, at any address: touch it only with memcpy. It may be a mapped
     * file, larger than memory. A column that is decoded on demand has sizes but no data. */
    Tensor samples;
    /* For sequences of integers, each of its own length, which lie end to end: the element at which
     * each begins, and then the end. They count as padded to the longest. NULL for other columns.
     */
    const int64_t *starts;
    int64_t padding;
} Column;

typedef struct Decoder Decoder;

/* Samples that are decoded when they are needed, for the model's only input. It begins the struct
 * that holds a dataset's own index. */
struct Decoder {
    /* Names and decodes a row. Any thread may call it. */
    void (*read)(const Decoder *decoder, int64_t row, Sample *sample);
    bool has_masks; /* which are the target */
    bool skips_bad; /* skip_bad=True */
};

/* The damaged samples that have been skipped so far. */
typedef struct {
    int64_t count;
    bool *is_known; /* by row */
} Damage;

typedef struct {
    const char *name;    /* for messages */
    int64_t count;       /* at least 1 */
    const int64_t *rows; /* where the samples are in the columns; NULL for 0, 1, 2, ... */
    LIST(Column) columns;
    const Decoder *decoder; /* may be NULL */
    const bool *held_out;   /* by row, if the dataset has chosen its validation rows itself */
    /* For windows on one sequence, which may slide off their rows in training: the last element at
     * which one may start. Else 0. */
    int64_t last_start;
    const char *notice;    /* for the listener, once the dataset is put to use; may be NULL */
    Transforms transforms; /* that its samples go through */
    /* From decode_prepare, with a decoder: the column that it stands for, and that one's input. */
    Column *decoded;
    const Input *input;
    Damage *damage;     /* likewise */
    Listener *listener; /* hears of each; may be NULL */
} Dataset;

/* Checks that it has as many samples as the columns before it, or as `count` if that is set. */
bool dataset_add(Arena *arena, Dataset *dataset, Column column, Error *error);
/* NULL when no column has that name. */
const Column *dataset_column(const Dataset *dataset, const char *name);

static inline int64_t dataset_row(const Dataset *dataset, int64_t sample)
{
    return dataset->rows ? dataset->rows[sample] : sample;
}

/* A hash that tells other data from this, though it reads only a few megabytes, and of files that
 * are decoded on demand only the labels. */
uint64_t dataset_fingerprint(const Dataset *dataset);

/* The number of elements in one sample. */
int64_t column_width(const Column *column);
/* Likewise, less any padding, and the element at which they are stored. */
int64_t column_length(const Column *column, int64_t row);
int64_t column_start(const Column *column, int64_t row);
/* The element at `index`, in row-major order, of a column of integers. */
int64_t column_integer(const Column *column, int64_t index);

/* Looks for a label that is neither one of `classes` classes nor `ignored`. The message names its
 * row or file, its value and the valid range. Masks are checked only as they are decoded. */
bool dataset_check_labels(const Dataset *dataset, int64_t classes, int64_t ignored, Error *error);
