/* The datasets whose files are arrays already: IDX and Tensors. */
#include "data/spec.h"
#include "io/array/idx.h"
#include "io/array/npz.h"
#include "io/format.h"

typedef struct {
    DatasetSpec base;
    const char *labels;
} IdxSpec;

static bool add_idx(Arena *arena, Dataset *dataset, const char *name, const char *path,
                    Error *error)
{
    File file;
    Column column = {.name = name, .file = path};
    return file_read(arena, path, &file, error) && idx_read(arena, &file, &column.samples, error) &&
           dataset_add(arena, dataset, column, error);
}

static Dataset *open_idx(const DatasetSpec *spec, const Opening *opening)
{
    const char *labels = ((const IdxSpec *)spec)->labels;
    Dataset *dataset = NEW(opening->arena, Dataset);
    dataset->name = spec->path;
    if (add_idx(opening->arena, dataset, NULL, spec->path, opening->error) && labels)
        add_idx(opening->arena, dataset, TARGET, labels, opening->error);
    return failed(opening->error) ? NULL : dataset;
}

static Object idx(Arguments *a)
{
    IdxSpec spec = {{open_idx, medium_named("image"), arg_path(a, "images"), sizeof spec},
                    arg_given(a, "labels") ? arg_path(a, "labels") : NULL};
    return dataset_object(a, &spec.base);
}

Dataset *dataset_of_tensors(Arena *arena, const File *file, const Inputs *inputs, Error *error)
{
    const char **keys = NEW_ARRAY(arena, const char *, inputs->count + 2);
    for (int i = 0; i < inputs->count; i++)
        keys[i] = inputs->items[i].name;
    keys[inputs->count] = TARGET;
    if (format_of(file) == FORMAT_NPY) {
        fail(error, "%s is one array; give an .npz file, whose keys name the inputs", file->name);
        return NULL;
    }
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

static Dataset *open_tensors(const DatasetSpec *spec, const Opening *opening)
{
    File file;
    return file_read(opening->arena, spec->path, &file, opening->error)
               ? dataset_of_tensors(opening->arena, &file, opening->inputs, opening->error)
               : NULL;
}

static Object tensors(Arguments *a)
{
    return dataset_object(
        a, &(DatasetSpec){open_tensors, NULL, arg_path(a, "npz"), sizeof(DatasetSpec)});
}

const Native arrays_datasets[] = {
    {"IDX(images, labels=None)", idx},
    {"Tensors(npz)", tensors},
    {0},
};
