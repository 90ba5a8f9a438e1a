/* Turns the elements in files into tensors, and back, copying only when it must. */
#include "io/array/elements.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are used as they lie");

const ElementEncoding *element_type_find(const ElementType *table, const char *name)
{
    for (; table->name; table++)
        if (text_equal(table->name, name))
            return &table->encoding;
    return NULL;
}

const char *element_type_name(const ElementType *table, DType dtype)
{
    while (table->name && (table->encoding.dtype != dtype || table->encoding.as_unsigned))
        table++;
    return table->name;
}

void elements_add_size(Elements *elements, int64_t size)
{
    if (elements->rank < MAX_RANK)
        elements->sizes[elements->rank] = size;
    elements->rank++;
}

/* Gives each element its bytes from `source`, in our order, and zeros above them. It is inlined so
 * that `size` is a constant. */
static inline void decode_as(const Tensor *target, const uint8_t *source, int size, bool big_endian)
{
    int64_t count = tensor_count(target), step = dtype_size(target->dtype);
    uint8_t *next = target->data;
    for (int64_t i = 0; i < count; i++, next += step) {
        uint64_t bits = 0;
        memcpy(&bits, source + i * size, (size_t)size);
        if (big_endian)
            bits = __builtin_bswap64(bits) >> (64 - 8 * size);
        memcpy(next, &bits, (size_t)size);
    }
}

/* Big-endian complex numbers. */
static void decode_parts(const Tensor *target, const uint8_t *source)
{
    int64_t count = 2 * tensor_count(target);
    Tensor parts = tensor_wrap(dtype_real(target->dtype), 1, &count, target->data);
    decode_as(&parts, source, (int)dtype_size(parts.dtype), true);
}

static void decode(const Tensor *target, const uint8_t *source, ElementEncoding encoding)
{
    int64_t size = dtype_size(encoding.dtype);
    if (target->dtype == encoding.dtype && !encoding.big_endian)
        memcpy(target->data, source, tensor_bytes(target));
    else if (dtype_is_complex(target->dtype))
        decode_parts(target, source);
    else if (size == 2)
        decode_as(target, source, 2, encoding.big_endian);
    else if (size == 4)
        decode_as(target, source, 4, encoding.big_endian);
    else
        decode_as(target, source, 8, encoding.big_endian);
}

/* uint64 has no wider dtype, so its values have to fit int64. */
static bool check_not_negative(const Tensor *tensor, Error *error)
{
    const int64_t *values = tensor->data;
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++)
        if (values[i] < 0)
            return fail(error,
                        "the uint64 value %" PRIu64 " does not fit int64; save it as float64",
                        (uint64_t)values[i]);
    return true;
}

bool elements_read(Arena *arena, const Elements *elements, ArrayAlignment alignment, Tensor *tensor,
                   Error *error)
{
    if (!tensor_check_sizes(elements->rank, elements->sizes, error))
        return false;
    ElementEncoding encoding = elements->encoding;
    int rank = (int)elements->rank;
    *tensor = tensor_wrap(encoding.dtype, rank, elements->sizes, (void *)elements->data);
    if (tensor_bytes(tensor) > elements->available)
        return fail(error,
                    "the data is cut short: it has %zu of %zu bytes; copy or save the file again",
                    elements->available, tensor_bytes(tensor));

    size_t size = (size_t)dtype_size(dtype_real(encoding.dtype));
    bool usable = alignment == ARRAY_ANY_ADDRESS || (uintptr_t)elements->data % size == 0;
    if (size == 1 || (usable && !encoding.big_endian && !encoding.as_unsigned))
        return true;

    DType dtype = encoding.dtype;
    if (encoding.as_unsigned)
        dtype = dtype == DTYPE_INT16 ? DTYPE_INT32 : DTYPE_INT64;
    if (!tensor_new(arena, dtype, rank, elements->sizes, tensor, error))
        return false;
    decode(tensor, elements->data, encoding);
    return !encoding.as_unsigned || dtype != encoding.dtype || check_not_negative(tensor, error);
}

bool elements_pack(Arena *arena, const Tensor *tensor, DType dtype, File *bytes, Error *error)
{
    Tensor packed = *tensor;
    bool ready = tensor->dtype == dtype && tensor_is_contiguous(tensor);
    if (!ready && !tensor_clone(arena, tensor, dtype, &packed, error))
        return false;
    *bytes = (File){.data = packed.data, .size = tensor_bytes(&packed)};
    return true;
}

bool elements_write(Output *output, const Tensor *tensor, DType dtype, Error *error)
{
    Arena *arena = arena_new();
    File bytes;
    if (elements_pack(arena, tensor, dtype, &bytes, error) && bytes.size &&
        fwrite(bytes.data, 1, bytes.size, output->stream) != bytes.size)
        fail_errno(error, "cannot write %s", output->path);
    arena_free(arena);
    return !failed(error);
}
