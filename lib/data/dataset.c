/* Opens datasets, and looks into their columns. */
#include "data/dataset.h"

#include "io/idx.h"
#include "io/npz.h"

#include <inttypes.h>
#include <string.h>

static bool dataset_add(Arena *arena, Dataset *dataset, Column column, Error *error)
{
    const char *title = column.name ? text_format(arena, "'%s'", column.name) : "the images";
    if (column.samples.rank == 0 || column.samples.sizes[0] == 0)
        return fail(error, "%s: there are no samples in %s; the first dimension counts them",
                    column.file, title);
    int64_t count = column.samples.sizes[0];
    if (dataset->columns.count && count != dataset->count) {
        const Column *first = &dataset->columns.items[0];
        return fail(error, "%s: %s has %" PRId64 " samples but %s has %" PRId64, column.file, title,
                    count, first->name ? text_format(arena, "'%s'", first->name) : first->file,
                    dataset->count);
    }
    dataset->count = count;
    LIST_PUSH(arena, &dataset->columns, column);
    return true;
}

static bool add_idx(Arena *arena, Dataset *dataset, const char *name, const char *path,
                    Error *error)
{
    File file;
    Column column = {.name = name, .file = path};
    return file_read(arena, path, &file, error) && idx_read(arena, &file, &column.samples, error) &&
           dataset_add(arena, dataset, column, error);
}

Dataset *dataset_open_idx(Arena *arena, const char *images, const char *labels, Error *error)
{
    Dataset *dataset = NEW(arena, Dataset);
    dataset->name = images;
    if (add_idx(arena, dataset, NULL, images, error) && labels)
        add_idx(arena, dataset, TARGET, labels, error);
    return failed(error) ? NULL : dataset;
}

Dataset *dataset_of_tensors(Arena *arena, const File *file, const Inputs *inputs, Error *error)
{
    const char **keys = NEW_ARRAY(arena, const char *, inputs->count + 2);
    for (int i = 0; i < inputs->count; i++)
        keys[i] = inputs->items[i].name;
    keys[inputs->count] = TARGET;
    NpzContents contents;
    if (!npz_read_keys(arena, file, ARRAY_ANY_ADDRESS, keys, &contents, error))
        return NULL;
    LIST_EACH (input, inputs)
        if (!tensors_find(&contents.arrays, input->name))
            fail(error, "%s has nothing for the model's input '%s'; it holds %s", file->name,
                 input->name, contents.listing);
    Dataset *dataset = NEW(arena, Dataset);
    dataset->name = file->name;
    LIST_EACH (array, &contents.arrays)
        dataset_add(arena, dataset, (Column){array->name, file->name, array->tensor}, error);
    return failed(error) ? NULL : dataset;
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

int64_t column_integer(const Column *column, int64_t index)
{
    int64_t aligned = 0, value;
    DType dtype = column->samples.dtype;
    memcpy(&aligned, tensor_at(&column->samples, index), (size_t)dtype_size(dtype));
    dtype_convert(&value, DTYPE_INT64, 1, &aligned, dtype, 1, 1);
    return value;
}

bool dataset_check_labels(const Dataset *dataset, int64_t classes, int64_t ignored, Error *error)
{
    const Column *labels = dataset_column(dataset, TARGET);
    int64_t width = column_width(labels);
    for (int64_t sample = 0; sample < dataset->count; sample++) {
        int64_t row = dataset_row(dataset, sample);
        for (int64_t i = 0; i < width; i++) {
            int64_t label = column_integer(labels, row * width + i);
            if (label != ignored && (label < 0 || label >= classes))
                return fail(error,
                            "%s: row %" PRId64 " has the label %" PRId64 ", but the model has "
                            "%" PRId64 " outputs, so labels must run from 0 to %" PRId64,
                            labels->file, row + 1, label, classes, classes - 1);
        }
    }
    return true;
}
