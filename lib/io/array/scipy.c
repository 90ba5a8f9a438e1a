/* Reads SciPy's sparse matrices: .npz files with a format, a shape, data and two arrays of indices.
 */
#include "io/array/scipy.h"

#include "base/text.h"
#include "io/archive/zip.h"
#include "io/array/npz.h"

#include <inttypes.h>

enum { NAME_LENGTH = 3 };

/* format.npy ends with three letters, as bytes or as UTF-32. Without it `name` stays as it is. */
static bool read_format_name(Arena *arena, const File *file, char *name, Error *error)
{
    ZipReader *reader = zip_reader_open(arena, file, error);
    for (int64_t i = 0; reader && i < zip_reader_count(reader); i++) {
        ZipEntry entry;
        if (!text_equal(zip_reader_name(reader, i), "format.npy"))
            continue;
        if (!zip_reader_get(arena, reader, i, &entry, error) || !zip_entry_verify(&entry, error))
            return false;
        for (size_t at = entry.contents.size, left = NAME_LENGTH; at && left; at--)
            if (entry.contents.data[at - 1])
                name[--left] = (char)entry.contents.data[at - 1];
        break;
    }
    return reader != NULL;
}

static bool read_layout(const File *file, SparseLayout *layout, Error *error)
{
    static const char *const names[] = {"coo", "csr", "csc", NULL};
    char name[NAME_LENGTH + 1] = "";
    Arena *scratch = arena_new();
    bool done = read_format_name(scratch, file, name, error);
    arena_free(scratch);
    int position = text_position(name, names);
    *layout = (SparseLayout)max_i64(position, 0);
    return done && (position >= 0 ||
                    fail(error, "it is no sparse matrix in COO, CSR or CSC format; write one with "
                                "scipy.sparse.save_npz(file, matrix.tocsr())"));
}

static bool new_indices(Arena *arena, int64_t count, Tensor *indices, Error *error)
{
    *indices = tensor_wrap(DTYPE_INT64, 1, &count,
                           arena_buffer(arena, sizeof(int64_t) * (size_t)(count + 1), error));
    return indices->data != NULL;
}

/* `count` integers from 0 to `most`. */
static bool read_indices(Arena *arena, const NamedTensors *arrays, const char *name, int64_t count,
                         int64_t most, Tensor *indices, Error *error)
{
    const Tensor *stored = tensors_find(arrays, name);
    if (!stored || stored->rank != 1 || stored->sizes[0] != count ||
        (stored->dtype != DTYPE_INT32 && stored->dtype != DTYPE_INT64)) {
        fail(error, "'%s' must be a vector of %" PRId64 " integers", name, count);
        return false;
    }
    if (!new_indices(arena, count, indices, error))
        return false;
    tensor_copy(indices, stored);
    const int64_t *items = indices->data;
    for (int64_t i = 0; i < count; i++)
        if (items[i] < 0 || items[i] > most)
            return fail(error, "%s[%" PRId64 "] is %" PRId64 "; it must lie from 0 to %" PRId64,
                        name, i, items[i], most);
    return true;
}

/* Gives each entry the row, or the column, that "indptr" puts it in. */
static bool read_compressed(Arena *arena, const NamedTensors *arrays, SparseMatrix *matrix,
                            int axis, Error *error)
{
    int64_t count = matrix->values.sizes[0], size = matrix->sizes[axis];
    Tensor pointers = {0};
    if (!read_indices(arena, arrays, "indptr", size + 1, count, &pointers, error) ||
        !new_indices(arena, count, &matrix->indices[axis], error))
        return false;
    const int64_t *starts = pointers.data;
    int64_t *owners = matrix->indices[axis].data;
    bool rises = starts[0] == 0 && starts[size] == count;
    for (int64_t i = 0; rises && i < size; i++) {
        rises = starts[i] <= starts[i + 1];
        for (int64_t entry = starts[i]; entry < starts[i + 1]; entry++)
            owners[entry] = i;
    }
    return rises ||
           fail(error, "'indptr' must rise from 0 to %" PRId64 ", the number of entries", count);
}

static bool read_entries(Arena *arena, const NamedTensors *arrays, SparseMatrix *matrix,
                         Error *error)
{
    const Tensor *data = tensors_find(arrays, "data");
    Tensor shape = {0};
    if (!data || data->rank != 1)
        return fail(error, "'data' must be a vector of the entries");
    if (!read_indices(arena, arrays, "shape", 2, INT32_MAX, &shape, error))
        return false;
    matrix->values = *data;
    for (int axis = 0; axis < 2; axis++)
        matrix->sizes[axis] = ((const int64_t *)shape.data)[axis];
    for (int axis = 0; axis < 2 && !failed(error); axis++) {
        const char *name = matrix->layout != SPARSE_COO ? "indices" : axis ? "col" : "row";
        if (matrix->layout == (axis ? SPARSE_CSC : SPARSE_CSR))
            read_compressed(arena, arrays, matrix, axis, error);
        else
            read_indices(arena, arrays, name, data->sizes[0], matrix->sizes[axis] - 1,
                         &matrix->indices[axis], error);
    }
    return !failed(error);
}

bool scipy_read(Arena *arena, const File *file, SparseMatrix *matrix, Error *error)
{
    static const char *const keys[] = {"shape", "data", "indices", "indptr", "row", "col", NULL};
    NpzContents contents;
    if (!read_layout(file, &matrix->layout, error))
        return error_prefix(error, "%s", file->name);
    return npz_read_keys(arena, file, ARRAY_ALIGNED, keys, &contents, error) &&
           (read_entries(arena, &contents.arrays, matrix, error) ||
            error_prefix(error, "%s", file->name));
}
