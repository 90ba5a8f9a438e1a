/* Reads and writes .npy files: a magic string, a Python dict literal, and the elements. */
#include "io/array/npy.h"

#include "base/text.h"
#include "io/bytes.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"

enum { VERSION_AT = 6, LENGTH_AT = 8, HEADER_ALIGNMENT = 64 };

static const ElementType types[] = {
    {"b1", {DTYPE_BOOL}},
    {"u1", {DTYPE_UINT8}},
    {"i1", {DTYPE_INT8}},
    {"i2", {DTYPE_INT16}},
    {"i4", {DTYPE_INT32}},
    {"i8", {DTYPE_INT64}},
    {"u2", {DTYPE_INT16, .as_unsigned = true}},
    {"u4", {DTYPE_INT32, .as_unsigned = true}},
    {"u8", {DTYPE_INT64, .as_unsigned = true}},
    {"f2", {DTYPE_FLOAT16}},
    {"f4", {DTYPE_FLOAT32}},
    {"f8", {DTYPE_FLOAT64}},
    {"c8", {DTYPE_COMPLEX64}},
    {"c16", {DTYPE_COMPLEX128}},
    {0},
};

typedef struct {
    Arena *arena;
    const char *next;
    const char *descr;
    bool fortran_order, has_shape;
    Elements elements;
} Header;

bool is_npy(const File *file)
{
    return file->size >= LENGTH_AT && STARTS_WITH(file, MAGIC);
}

/* Skips space, and then `word` if it comes next. */
static bool accept(Header *header, const char *word)
{
    header->next += strspn(header->next, " \t\r\n");
    bool found = text_starts_with(header->next, word);
    if (found)
        header->next += strlen(word);
    return found;
}

static const char *parse_string(Header *header)
{
    if (!accept(header, "'") && !accept(header, "\""))
        return NULL;
    const char *start = header->next, *end = strchr(start, start[-1]);
    if (!end)
        return NULL;
    header->next = end + 1;
    return text_slice(header->arena, start, (size_t)(end - start));
}

static bool parse_shape(Header *header)
{
    if (header->has_shape || !accept(header, "("))
        return false;
    header->has_shape = true;
    while (!accept(header, ")")) {
        if (!isdigit((unsigned char)*header->next))
            return false;
        char *end;
        elements_add_size(&header->elements, strtoll(header->next, &end, 10));
        header->next = end;
        accept(header, "L"); /* Python 2's mark of a long integer */
        if (!accept(header, ","))
            return accept(header, ")");
    }
    return true;
}

static bool parse_value(Header *header, const char *key, Error *error)
{
    if (text_equal(key, "shape"))
        return parse_shape(header);
    if (text_equal(key, "fortran_order")) {
        header->fortran_order = accept(header, "True");
        return header->fortran_order || accept(header, "False");
    }
    if (!text_equal(key, "descr"))
        return false;
    if (accept(header, "["))
        return fail(error, "the array has named fields; save each as an array of its own");
    header->descr = parse_string(header);
    return header->descr;
}

static bool parse_dict(Header *header, Error *error)
{
    if (!accept(header, "{"))
        return false;
    while (!accept(header, "}")) {
        const char *key = parse_string(header);
        if (!key || !accept(header, ":") || !parse_value(header, key, error))
            return false;
        accept(header, ",");
    }
    return header->descr && header->has_shape;
}

static bool parse_descr(const char *descr, ElementEncoding *encoding, Error *error)
{
    const char *name = descr + strspn(descr, "<>|=");
    const ElementEncoding *found = element_type_find(types, name);
    if (name[0] == 'O')
        return fail(error, "the array holds Python objects; save it with .astype('float32')");
    if (!found)
        return fail(error, "the dtype '%.20s' is not supported; save bools, integers or floats",
                    descr);
    *encoding = *found;
    encoding->big_endian = descr[0] == '>';
    return true;
}

static bool parse_header(const File *file, Header *header, Error *error)
{
    if (!is_npy(file))
        return fail(error, "this is not a NumPy array; write one with numpy.save");
    int version = file->data[VERSION_AT];
    if (version < 1 || version > 3)
        return fail(error, "version %d of the .npy format is not supported", version);
    int length_size = version == 1 ? 2 : 4;
    size_t start = LENGTH_AT + (size_t)length_size, end = start;
    if (start <= file->size)
        end += load_little(file->data + LENGTH_AT, length_size);
    if (end > file->size)
        return fail(error, "the array's header is cut short; copy or save the file again");

    header->next = text_slice(header->arena, (const char *)file->data + start, end - start);
    header->elements = (Elements){.data = file->data + end, .available = file->size - end};
    if (!parse_dict(header, error))
        return fail(error, "the array's header is damaged; copy or save the file again");
    return parse_descr(header->descr, &header->elements.encoding, error);
}

static bool read_column_major(Arena *arena, const Elements *elements, Tensor *tensor, Error *error)
{
    Arena *scratch = arena_new();
    Tensor stored;
    if (elements_read(scratch, elements, ARRAY_ALIGNED, &stored, error)) {
        stored.strides[0] = 1;
        for (int axis = 1; axis < stored.rank; axis++)
            stored.strides[axis] = stored.strides[axis - 1] * stored.sizes[axis - 1];
        tensor_clone(arena, &stored, stored.dtype, tensor, error);
    }
    arena_free(scratch);
    return !failed(error);
}

/* Reading the first of several arrays would silently lose the others. */
static bool check_nothing_follows(const Elements *elements, const Tensor *tensor, Error *error)
{
    size_t used = (size_t)(tensor_count(tensor) * dtype_size(elements->encoding.dtype));
    return used == elements->available ||
           fail(error, "%zu more bytes follow the array; give each array a file of its own",
                elements->available - used);
}

bool npy_read_as(Arena *arena, const File *file, ArrayAlignment alignment, Tensor *tensor,
                 Error *error)
{
    Header header = {.arena = arena};
    bool done =
        parse_header(file, &header, error) &&
        (header.fortran_order ? read_column_major(arena, &header.elements, tensor, error)
                              : elements_read(arena, &header.elements, alignment, tensor, error)) &&
        check_nothing_follows(&header.elements, tensor, error);
    return done || error_prefix(error, "%s", file->name);
}

bool npy_read(Arena *arena, const File *file, Tensor *tensor, Error *error)
{
    return npy_read_as(arena, file, ARRAY_ALIGNED, tensor, error);
}

DType npy_dtype(DType dtype)
{
    return element_type_name(types, dtype) ? dtype : DTYPE_FLOAT32;
}

File npy_header(Arena *arena, const Tensor *tensor, ElementEncoding encoding)
{
    DType dtype = npy_dtype(encoding.dtype);
    const char *name = element_type_name(types, dtype);
    Text text = {.arena = arena};
    text_append_bytes(&text, MAGIC "\1\0\0\0", LENGTH_AT + 2);
    text_append(&text, "{'descr': '%c%c%s', 'fortran_order': False, 'shape': (",
                dtype_size(dtype) == 1 ? '|' : '<', encoding.as_unsigned ? 'u' : name[0], name + 1);
    for (int axis = 0; axis < tensor->rank; axis++)
        text_append(&text, "%s%" PRId64, axis ? ", " : "", tensor->sizes[axis]);
    text_append(&text, "%s), }", tensor->rank == 1 ? "," : "");
    text_append(&text, "%*s\n", (int)(-(text.length + 1) % HEADER_ALIGNMENT), "");
    store_little((uint8_t *)text.data + LENGTH_AT, 2, text.length - (LENGTH_AT + 2));
    return (File){.data = (const uint8_t *)text.data, .size = text.length};
}

struct NpyStream {
    Output *output;
    Tensor whole; /* has no data */
    int64_t rows;
};

static int64_t row_count(const Tensor *tensor)
{
    return tensor->rank ? tensor->sizes[0] : 1;
}

NpyStream *npy_stream_open(Arena *arena, const char *path, ElementEncoding encoding, int rank,
                           const int64_t *sizes, Error *error)
{
    Output *output =
        tensor_check_sizes(rank, sizes, error) ? output_open(arena, path, error) : NULL;
    if (!output)
        return NULL;
    NpyStream *stream = NEW(arena, NpyStream);
    *stream = (NpyStream){output, tensor_wrap(npy_dtype(encoding.dtype), rank, sizes, NULL)};
    File header = npy_header(arena, &stream->whole, encoding);
    fwrite(header.data, 1, header.size, output->stream);
    return stream;
}

bool npy_stream_append(NpyStream *stream, const Tensor *rows, Error *error)
{
    const Tensor *whole = &stream->whole;
    bool fits = rows->rank == whole->rank && row_count(rows) <= row_count(whole) - stream->rows;
    for (int axis = 1; fits && axis < whole->rank; axis++)
        fits = rows->sizes[axis] == whole->sizes[axis];
    if (!fits)
        return fail(error, "cannot write %s: the rows from %" PRId64 " on do not fit its shape",
                    stream->output->path, stream->rows + 1);
    stream->rows += row_count(rows);
    return elements_write(stream->output, rows, whole->dtype, error);
}

bool npy_stream_commit(NpyStream *stream, Error *error)
{
    if (stream->rows != row_count(&stream->whole))
        fail(error, "cannot write %s: only %" PRId64 " of its %" PRId64 " rows came",
             stream->output->path, stream->rows, row_count(&stream->whole));
    return !failed(error) && output_commit(stream->output, error);
}

bool npy_write_as(const char *path, const Tensor *tensor, ElementEncoding encoding, Error *error)
{
    Arena *arena = arena_new();
    NpyStream *stream = npy_stream_open(arena, path, encoding, tensor->rank, tensor->sizes, error);
    bool done =
        stream && npy_stream_append(stream, tensor, error) && npy_stream_commit(stream, error);
    arena_free(arena);
    return done;
}

bool npy_write(const char *path, const Tensor *tensor, Error *error)
{
    return npy_write_as(path, tensor, (ElementEncoding){tensor->dtype}, error);
}
