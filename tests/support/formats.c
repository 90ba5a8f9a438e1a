/* Fixtures, comparisons and mangling for the tests of file formats. */
#include "support/formats.h"

#include "support/unit.h"

#include <string.h>

enum { CORRUPTIONS = 3000, MOST_TOUCHED = 1 << 20 };

File read_back(const char *path)
{
    File file;
    file_read(arena, path, &file, error);
    assert_no_error();
    return file;
}

File fixture(const char *name)
{
    return read_back(text_format(arena, "tests/data/formats/%s", name));
}

static File copy_into(Arena *owner, const void *data, size_t size)
{
    return (File){"sample", memcpy(arena_buffer(owner, size, error), data, size), size};
}

File file_of(const void *data, size_t size)
{
    return copy_into(arena, data, size);
}

File patched(File file, const char *old, const char *new, size_t size)
{
    File copy = file_of(file.data, file.size);
    void *place = memmem(copy.data, copy.size, old, size);
    if (!place)
        unit_fail("%s lacks the bytes to patch", file.name);
    memcpy(place, new, size);
    return copy;
}

bool lies_in(const Tensor *tensor, const File *file)
{
    return (uintptr_t)tensor->data - (uintptr_t)file->data < file->size;
}

Tensor counting(int64_t rows, int64_t columns)
{
    Tensor tensor;
    assert_true(tensor_new(arena, DTYPE_FLOAT32, 2, (int64_t[]){rows, columns}, &tensor, error));
    for (int64_t i = 0; i < rows * columns; i++)
        tensor_set(&tensor, i, (double)i);
    return tensor;
}

Tensor transposed(Tensor matrix)
{
    return (Tensor){matrix.dtype,
                    2,
                    {matrix.sizes[1], matrix.sizes[0]},
                    {matrix.strides[1], matrix.strides[0]},
                    matrix.data};
}

void assert_tensor(const Tensor *tensor, const char *expected)
{
    assert_no_error();
    if (!tensor)
        unit_fail("expected %s but got no tensor", expected);
    Tensor values;
    assert_true(tensor_clone(arena, tensor, DTYPE_FLOAT64, &values, error));
    Type type = tensor_type(tensor);
    Text text = {.arena = arena};
    text_append(&text, "%s", type_text(arena, &type));
    for (int64_t i = 0; i < tensor_count(&values); i++)
        text_append(&text, " %.10g", tensor_get(&values, i));
    assert_string_equal(text_string(&text), expected);
}

void touch_tensor(const Tensor *tensor)
{
    Arena *scratch = arena_new();
    Tensor copy;
    if (tensor_count(tensor) <= MOST_TOUCHED)
        assert_true(tensor_clone(scratch, tensor, tensor->dtype, &copy, error));
    arena_free(scratch);
}

/* Knuth's MMIX generator, of which the high half is good. */
static uint32_t draw(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 32);
}

/* Flips a bit, sets a byte, or sets a run of bytes to an extreme. */
static void corrupt(uint8_t *data, size_t size, uint64_t *seed)
{
    size_t at = draw(seed) % size;
    uint32_t kind = draw(seed) % 3, value = draw(seed);
    if (kind == 0)
        data[at] ^= 1 << value % 8;
    else if (kind == 1)
        data[at] = (uint8_t)value;
    else
        memset(data + at, value & 8 ? 0xff : 0,
               (size_t)min_i64(value % 8 + 1, (int64_t)(size - at)));
}

static bool try_mangled(File file, int corruptions, uint64_t seed, FileReader *reader)
{
    Arena *scratch = arena_new();
    File copy = copy_into(scratch, file.data, file.size);
    for (int i = 0; i < corruptions; i++)
        corrupt((uint8_t *)copy.data, copy.size, &seed);
    Error cause = {0};
    bool done = reader(scratch, &copy, &cause);
    arena_free(scratch);
    if (done == failed(&cause) || (!done && !text_starts_with(cause.message, "sample: ")))
        unit_fail("%zu bytes of %s, mangled: gave %d with \"%s\"", file.size, file.name, done,
                  cause.message);
    return done;
}

void assert_survives_mangling(File file, FileReader *reader)
{
    assert_true(try_mangled(file, 0, 0, reader));
    int refused = 0;
    for (size_t size = 0; size < file.size; size++)
        refused += !try_mangled((File){file.name, file.data, size}, 0, 0, reader);
    for (int i = 0; i < CORRUPTIONS; i++)
        refused += !try_mangled(file, 1 + i % 3, (uint64_t)i, reader);
    assert_true(refused > 0);
}
