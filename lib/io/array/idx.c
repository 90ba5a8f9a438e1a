/* Reads IDX files: two zero bytes, a type, a rank, the sizes and the elements, all big-endian. */
#include "io/array/idx.h"

#include "io/archive/gzip.h"
#include "io/array/elements.h"
#include "io/bytes.h"

enum { TYPE_AT = 2, RANK_AT = 3, SIZES_AT = 4, SIZE_FIELD = 4 };

/* Each is named by its one-byte code. */
static const ElementType types[] = {
    {"\x08", {DTYPE_UINT8}},
    {"\x09", {DTYPE_INT8}},
    {"\x0b", {DTYPE_INT16, .big_endian = true}},
    {"\x0c", {DTYPE_INT32, .big_endian = true}},
    {"\x0d", {DTYPE_FLOAT32, .big_endian = true}},
    {"\x0e", {DTYPE_FLOAT64, .big_endian = true}},
    {0},
};

static const ElementEncoding *encoding_of(const File *file)
{
    if (file->size < SIZES_AT || load_big(file->data, TYPE_AT) != 0)
        return NULL;
    return element_type_find(types, (char[]){(char)file->data[TYPE_AT], '\0'});
}

bool is_idx(const File *file)
{
    return encoding_of(file);
}

static bool read_plain(Arena *arena, const File *file, Tensor *tensor, Error *error)
{
    const ElementEncoding *encoding = encoding_of(file);
    if (!encoding)
        return fail(error, "this is not an IDX file, such as train-images-idx3-ubyte.gz");
    size_t start = SIZES_AT + SIZE_FIELD * (size_t)file->data[RANK_AT];
    if (start > file->size)
        return fail(error, "the IDX header is cut short; fetch the file again");
    Elements elements = {*encoding, .data = file->data + start, .available = file->size - start};
    for (size_t at = SIZES_AT; at < start; at += SIZE_FIELD)
        elements_add_size(&elements, (int64_t)load_big(file->data + at, SIZE_FIELD));
    if (!elements_read(arena, &elements, ARRAY_ALIGNED, tensor, error))
        return false;
    if (tensor_bytes(tensor) != elements.available)
        return fail(
            error,
            "the IDX header describes %zu bytes of data, but %zu follow; fetch the file again",
            tensor_bytes(tensor), elements.available);
    return true;
}

bool idx_read(Arena *arena, const File *file, Tensor *tensor, Error *error)
{
    File plain = *file;
    if (is_gzip(file) && !gzip_read(arena, file, &plain, error))
        return false;
    return read_plain(arena, &plain, tensor, error) || error_prefix(error, "%s", file->name);
}
