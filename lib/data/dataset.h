/* Datasets: columns of samples, before they meet a model. */
#pragma once

#include "base/file.h"
#include "lang/interpreter.h"

/* The name of the column that holds what the model should predict. */
#define TARGET "target"

typedef struct {
    const char *name; /* TARGET or an input's name; NULL for images that feed the only input */
    const char *file; /* for messages */
    Tensor samples;   /* row-major, a sample a row, at any address: touch it only with memcpy */
} Column;

typedef struct {
    const char *name;    /* for messages */
    int64_t count;       /* at least 1 */
    const int64_t *rows; /* where the samples are in the columns; NULL for 0, 1, 2, ... */
    LIST(Column) columns;
} Dataset;

/* Images and their labels, from two IDX files. `labels` may be NULL. */
Dataset *dataset_open_idx(Arena *arena, const char *images, const char *labels, Error *error);
/* The arrays of an .npz file that feed these inputs, and its target if it has one. */
Dataset *dataset_of_tensors(Arena *arena, const File *file, const Inputs *inputs, Error *error);

/* NULL when no column has that name. */
const Column *dataset_column(const Dataset *dataset, const char *name);

static inline int64_t dataset_row(const Dataset *dataset, int64_t sample)
{
    return dataset->rows ? dataset->rows[sample] : sample;
}

/* The number of elements in one sample. */
int64_t column_width(const Column *column);
/* The element at `index`, in row-major order, of a column of integers. */
int64_t column_integer(const Column *column, int64_t index);

/* Looks for a label that is neither one of `classes` classes nor `ignored`. The message names its
 * row, its value and the valid range. */
bool dataset_check_labels(const Dataset *dataset, int64_t classes, int64_t ignored, Error *error);
