/* Puts columns together, and looks into them. */
#include "data/dataset.h"

#include "base/xxh64.h"

#include <inttypes.h>
#include <string.h>

bool dataset_add(Arena *arena, Dataset *dataset, Column column, Error *error)
{
    const char *title = column.name ? text_format(arena, "'%s'", column.name) : "the images";
    if (column.samples.rank == 0 || column.samples.sizes[0] == 0)
        return fail(error, "%s: there are no samples in %s; the first dimension counts them",
                    column.file, title);
    int64_t count = column.samples.sizes[0];
    if (dataset->count && count != dataset->count) {
        const Column *first =
            dataset->columns.count ? dataset->columns.items : &(Column){NULL, dataset->name};
        return fail(error,
                    "%s: %s has %" PRId64 " samples but %s has %" PRId64
                    "; give both a row for each sample",
                    column.file, title, count,
                    first->name ? text_format(arena, "'%s'", first->name) : first->file,
                    dataset->count);
    }
    dataset->count = count;
    LIST_PUSH(arena, &dataset->columns, column);
    return true;
}

const Column *dataset_column(const Dataset *dataset, const char *name)
{
    LIST_EACH (column, &dataset->columns)
        if (column->name && text_equal(column->name, name))
            return column;
    return NULL;
}

int64_t column_width(const Column *column)
{
    return tensor_count(&column->samples) / column->samples.sizes[0];
}

int64_t column_length(const Column *column, int64_t row)
{
    return column->starts ? column->starts[row + 1] - column->starts[row] : column_width(column);
}

int64_t column_start(const Column *column, int64_t row)
{
    return column->starts ? column->starts[row] : row * column_width(column);
}

int64_t column_integer(const Column *column, int64_t index)
{
    if (column->starts) {
        int64_t row = index / column->samples.sizes[1], place = index % column->samples.sizes[1];
        if (place >= column_length(column, row))
            return column->padding;
        index = column->starts[row] + place;
    }
    int64_t aligned = 0, value;
    DType dtype = column->samples.dtype;
    memcpy(&aligned, tensor_at(&column->samples, index), (size_t)dtype_size(dtype));
    dtype_convert(&value, DTYPE_INT64, 1, &aligned, dtype, 1, 1);
    return value;
}

/* Where the samples are files, only their decoder knows which one a row is. */
static const char *place_of_label(Arena *arena, const Dataset *dataset, const Column *labels,
                                  int64_t row)
{
    Sample sample = {arena, &(Error){0}, .input = dataset->input};
    if (dataset->input && text_equal(labels->file, dataset->name))
        dataset->decoder->read(dataset->decoder, row, &sample);
    return sample.name ? sample.name
                       : text_format(arena, "%s: row %" PRId64, labels->file, row + 1);
}

static bool fail_label(const Dataset *dataset, int64_t row, int64_t label, int64_t classes,
                       Error *error)
{
    Arena *arena = arena_new();
    fail(error,
         "%s has the label %" PRId64 ", but the model has %" PRId64 " outputs, so labels must run "
         "from 0 to %" PRId64,
         place_of_label(arena, dataset, dataset_column(dataset, TARGET), row), label, classes,
         classes - 1);
    arena_free(arena);
    return false;
}

bool dataset_check_labels(const Dataset *dataset, int64_t classes, int64_t ignored, Error *error)
{
    const Column *labels = dataset_column(dataset, TARGET);
    int64_t width = column_width(labels);
    for (int64_t sample = 0; labels->samples.data && sample < dataset->count; sample++) {
        int64_t row = dataset_row(dataset, sample);
        for (int64_t i = 0; i < width; i++) {
            int64_t label = column_integer(labels, row * width + i);
            if (label != ignored && (label < 0 || label >= classes))
                return fail_label(dataset, row, label, classes, error);
        }
    }
    return true;
}

uint64_t dataset_fingerprint(const Dataset *dataset)
{
    enum { MOST_SAMPLES = 1024, MOST_BYTES = 4096 };
    uint64_t chain[2] = {0};
    LIST_EACH (column, &dataset->columns) {
        const Tensor *samples = &column->samples;
        for (int64_t i = 0; samples->data && i < dataset->count;
             i += ceil_div(dataset->count, MOST_SAMPLES)) {
            int64_t row = dataset_row(dataset, i);
            int64_t size = column_length(column, row) * dtype_size(samples->dtype);
            chain[1] = xxh64(tensor_at(samples, column_start(column, row)),
                             (size_t)min_i64(size, MOST_BYTES));
            chain[0] = xxh64(chain, sizeof chain);
        }
    }
    return chain[0];
}
