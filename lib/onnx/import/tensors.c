/* Reads the tensors of an ONNX model, from wherever they are kept. */
#include "onnx/import/reader.h"

#include "base/path.h"
#include "io/bytes.h"

#include <inttypes.h>
#include <string.h>

enum { EXTERNAL = 1 };

static const DataType types[] = {
    {"undefined"},
    {"float", {DTYPE_FLOAT32}, 32},
    {"uint8", {DTYPE_UINT8}, 8},
    {"int8", {DTYPE_INT8}, 8},
    {"uint16", {DTYPE_INT16, .as_unsigned = true}, 16},
    {"int16", {DTYPE_INT16}, 16},
    {"int32", {DTYPE_INT32}, 32},
    {"int64", {DTYPE_INT64}, 64},
    {"string"},
    {"bool", {DTYPE_BOOL}, 8},
    {"float16", {DTYPE_FLOAT16}, 16},
    {"double", {DTYPE_FLOAT64}, 64},
    {"uint32", {DTYPE_INT32, .as_unsigned = true}, 32},
    {"uint64", {DTYPE_INT64, .as_unsigned = true}, 64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", {DTYPE_BFLOAT16}, 16},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4", {DTYPE_UINT8}, 4},
    {"int4", {DTYPE_INT8}, 4},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2", {DTYPE_UINT8}, 2},
    {"int2", {DTYPE_INT8}, 2},
};

const DataType *data_type_find(int64_t number, Error *error)
{
    if (number < 0 || number >= COUNT_OF(types))
        fail(error, "tch knows no element type %" PRId64, number);
    else if (!types[number].bits)
        fail(error, "tch has no tensors of type %s", types[number].name);
    else
        return &types[number];
    return NULL;
}

DType data_type_holder(const DataType *type)
{
    if (!type->encoding.as_unsigned)
        return type->encoding.dtype;
    return type->encoding.dtype == DTYPE_INT16 ? DTYPE_INT32 : DTYPE_INT64;
}

bool onnx_dtype(int64_t data_type, DType *dtype, Error *error)
{
    const DataType *type = data_type_find(data_type, error);
    *dtype = type ? data_type_holder(type) : DTYPE_FLOAT32;
    return type != NULL;
}

/* ---- Where the bytes are ---- */

static bool cut_out(const File *file, uint64_t offset, uint64_t size, File *bytes, Error *error)
{
    if (offset > file->size || size > file->size - offset)
        return fail(error,
                    "%s is cut short: it has %zu bytes, and %" PRIu64 " should start at %" PRIu64
                    "; copy it again",
                    file->name, file->size, size, offset);
    *bytes = (File){file->name, file->data + offset, size};
    return true;
}

static const char *external_entry(const Onnx__TensorProto *message, const char *key)
{
    for (size_t i = 0; i < message->n_external_data; i++)
        if (text_equal(or_empty(message->external_data[i]->key), key))
            return message->external_data[i]->value;
    return NULL;
}

static bool read_external_number(const Onnx__TensorProto *message, const char *key,
                                 uint64_t *number, Error *error)
{
    const char *text = external_entry(message, key);
    return !text || text_to_integer(text, 0, INT64_MAX, (int64_t *)number) ||
           fail(error, "the %s of its external data is '%s', which is no number", key, text);
}

static bool find_external(OnnxReader *reader, const Onnx__TensorProto *message, File *bytes,
                          Error *error)
{
    Arena *arena = reader->arena;
    const char *location = external_entry(message, "location");
    if (!location || reader->is_outline)
        return fail(error, "its external data has no location");
    File *file = map_get(&reader->files, location);
    if (!file) {
        const char *path = path_join(arena, path_folder(arena, reader->file.name), location);
        file = NEW(arena, File);
        if (!path_confine(reader->file.name, path, error))
            return false;
        if (!file_read(arena, text_equal(path, "-") ? "./-" : path, file, error)) {
            error_append(error, "; a model's external data must lie beside it");
            return false;
        }
        map_put(&reader->files, location, file);
    }
    uint64_t offset = 0;
    if (!read_external_number(message, "offset", &offset, error))
        return false;
    uint64_t size = offset < file->size ? file->size - offset : 0;
    return read_external_number(message, "length", &size, error) &&
           cut_out(file, offset, size, bytes, error);
}

bool tensor_lies_apart(const Onnx__TensorProto *message)
{
    return message->data_location == EXTERNAL || message->has_raw_offset;
}

bool reader_distant_bytes(OnnxReader *reader, const Onnx__TensorProto *message, File *bytes,
                          Error *error)
{
    return message->data_location == EXTERNAL
               ? find_external(reader, message, bytes, error)
               : cut_out(&reader->file, message->raw_offset, message->raw_size, bytes, error);
}

/* Narrow types lie in int32_data, and uint32 in uint64_data, an element or a byte to a number. */
static bool narrow_numbers(Arena *arena, const void *numbers, size_t count, int from, int to,
                           File *bytes, Error *error)
{
    uint8_t *data = arena_buffer(arena, count * (size_t)to, error);
    for (size_t i = 0; data && i < count; i++)
        store_little(data + i * (size_t)to, to,
                     load_little((const uint8_t *)numbers + i * (size_t)from, from));
    *bytes = (File){NULL, data, count * (size_t)to};
    return data != NULL;
}

static File bytes_of(const void *data, size_t size)
{
    return (File){NULL, data, size};
}

static bool find_bytes(OnnxReader *reader, const Onnx__TensorProto *m, const DataType *type,
                       File *bytes, Error *error)
{
    int size = (int)ceil_div(type->bits, 8);
    if (tensor_lies_apart(m))
        return reader_distant_bytes(reader, m, bytes, error);
    if (m->n_int32_data)
        return narrow_numbers(reader->arena, m->int32_data, m->n_int32_data, 4, size, bytes, error);
    if (m->n_uint64_data)
        return narrow_numbers(reader->arena, m->uint64_data, m->n_uint64_data, 8, size, bytes,
                              error);
    *bytes = m->n_float_data    ? bytes_of(m->float_data, m->n_float_data * sizeof(float))
             : m->n_double_data ? bytes_of(m->double_data, m->n_double_data * sizeof(double))
             : m->n_int64_data  ? bytes_of(m->int64_data, m->n_int64_data * sizeof(int64_t))
             : m->raw_data.len  ? bytes_of(m->raw_data.data, m->raw_data.len)
                                : bytes_of(m, 0);
    return true;
}

/* ---- Elements ---- */

/* The first element of a byte is in its lowest bits. */
static bool unpack(Arena *arena, const DataType *type, File *bytes, Error *error)
{
    size_t per_byte = (size_t)(8 / type->bits), count = bytes->size * per_byte;
    int span = 1 << type->bits, sign = type->encoding.dtype == DTYPE_INT8 ? span / 2 : 0;
    uint8_t *data = arena_buffer(arena, count, error);
    for (size_t i = 0; data && i < count; i++) {
        int field = bytes->data[i / per_byte] >> (i % per_byte * (size_t)type->bits) & (span - 1);
        data[i] = (uint8_t)((field ^ sign) - sign);
    }
    *bytes = bytes_of(data, count);
    return data != NULL;
}

static bool read_tensor(OnnxReader *reader, const Onnx__TensorProto *message, Tensor *tensor,
                        Error *error)
{
    const DataType *type = data_type_find(message->data_type, error);
    File bytes = {0};
    if (!type || !find_bytes(reader, message, type, &bytes, error))
        return false;
    const File stored = bytes;
    if (type->bits < 8 && !unpack(reader->arena, type, &bytes, error))
        return false;
    Elements elements = {type->encoding, .data = bytes.data, .available = bytes.size};
    for (size_t i = 0; i < message->n_dims; i++)
        elements_add_size(&elements, message->dims[i]);
    if (!elements_read(reader->arena, &elements, ARRAY_ALIGNED, tensor, error))
        return false;
    if (tensor->data != stored.data) /* protobuf aligns nothing, so most weights are copied */
        file_let_go(stored.data, stored.size);
    return true;
}

const Tensor *reader_tensor(OnnxReader *reader, const Onnx__TensorProto *message, Error *error)
{
    Tensor *tensor = map_get_bytes(&reader->tensors, &message, sizeof(void *));
    if (tensor || failed(error))
        return tensor;
    tensor = NEW(reader->arena, Tensor);
    if (!read_tensor(reader, message, tensor, error)) {
        error_prefix(error, "the tensor '%s'", or_empty(message->name));
        return NULL;
    }
    map_put_bytes(&reader->tensors, &message, sizeof(void *), tensor);
    return tensor;
}

/* The indices are flat, or a row of coordinates for each value. */
static bool scatter(const Tensor *values, const Tensor *indices, const Tensor *dense, Error *error)
{
    int64_t count = tensor_count(values), width = indices->rank == 2 ? dense->rank : 1;
    if (indices->dtype != DTYPE_INT64 || tensor_count(indices) != count * width)
        return fail(error, "a sparse tensor's indices do not fit its values");
    for (int64_t i = 0; i < count; i++) {
        int64_t place = 0;
        for (int64_t axis = 0; axis < width; axis++) {
            int64_t index = ((const int64_t *)indices->data)[i * width + axis];
            int64_t size = indices->rank == 2 ? dense->sizes[axis] : tensor_count(dense);
            if (index < 0 || index >= size)
                return fail_index(error, index, size);
            place = place * size + index;
        }
        memcpy(tensor_at(dense, place), tensor_at(values, i), (size_t)dtype_size(values->dtype));
    }
    return true;
}

const Tensor *reader_sparse_tensor(OnnxReader *reader, const Onnx__SparseTensorProto *message,
                                   Error *error)
{
    Tensor *dense = map_get_bytes(&reader->tensors, &message, sizeof(void *));
    if (dense)
        return dense;
    if (!message->values || !message->indices) {
        fail(error, "a sparse tensor lacks its values or its indices");
        return NULL;
    }
    const Tensor *values = reader_tensor(reader, message->values, error);
    const Tensor *indices = values ? reader_tensor(reader, message->indices, error) : NULL;
    dense = NEW(reader->arena, Tensor);
    if (!indices || !tensor_check_sizes((int64_t)message->n_dims, message->dims, error) ||
        !tensor_new(reader->arena, values->dtype, (int)message->n_dims, message->dims, dense,
                    error) ||
        !scatter(values, indices, dense, error))
        return NULL;
    map_put_bytes(&reader->tensors, &message, sizeof(void *), dense);
    return dense;
}
