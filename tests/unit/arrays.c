/* .npy, .npz, IDX and gzip files. */
#include "io/archive/crc32.h"
#include "io/archive/gzip.h"
#include "io/array/idx.h"
#include "io/array/npz.h"
#include "io/bytes.h"

#include "base/path.h"
#include "support/formats.h"
#include "support/unit.h"

#include <zlib.h>

#include <string.h>

#define COUNTING "float32[2, 3] 0 1 2 3 4 5"

/* A file with this header, unpadded, and some bytes of data. */
static File npy_of(const char *header, const void *data, size_t size)
{
    Text text = {.arena = arena};
    text_append(&text, "\x93NUMPY\1%c%c%c%s", 0, (int)strlen(header), 0, header);
    text_append_bytes(&text, data, size);
    return file_of(text.data, text.length);
}

static Tensor array_of(File file)
{
    Tensor tensor = {0};
    npy_read(arena, &file, &tensor, error);
    return tensor;
}

static void npy_is_used_where_it_lies(void **state)
{
    File file = fixture("plain.npy");
    Tensor tensor = array_of(file);
    assert_tensor(&tensor, COUNTING);
    assert_true(lies_in(&tensor, &file));
}

static void npy_becomes_native_signed_and_row_major(void **state)
{
    Tensor tensor = array_of(fixture("fortran.npy"));
    assert_tensor(&tensor, "int32[2, 3] 0 1 2 3 4 5");
    assert_true(tensor_is_contiguous(&tensor));
    tensor = array_of(npy_of("{'descr': '<u4', 'shape': ()}", "\xff\xff\xff\xff", 4));
    assert_tensor(&tensor, "int64[] 4294967295");
}

static void npy_header_may_be_spelt_freely(void **state)
{
    Tensor tensor = array_of(npy_of("{\"shape\":(2L,1L),\n\"descr\":\"<i2\"} ", "\1\0\xff\xff", 4));
    assert_tensor(&tensor, "int16[2, 1] 1 -1");
    assert_int_equal((uintptr_t)tensor.data % 2, 0);
}

static void npy_faults_are_named(void **state)
{
    static const char *const cases[][2] = {
        {"{'descr': '|O', 'shape': (1,)}", "Python objects"},
        {"{'descr': '<c32', 'shape': (1,)}", "'<c32' is not supported"},
        {"{'descr': [('a', '<f4')], 'shape': (1,)}", "named fields"},
        {"{'descr': '<f4', 'shape': (3,)}", "it has 8 of 12 bytes"},
        {"{'descr': '<u8', 'shape': (1,)}", "does not fit int64"},
        {"{'descr': '<f4', 'shape': (-1,)}", "header is damaged"},
        {"{'descr': '<f4'}", "header is damaged"},
        {"{'descr': '<f4', 'shape': (1,1,1,1,1,1,1,1,1)}", "dimensions"},
        {"{'descr': '<f4', 'shape': (4294967296, 4294967296)}", "large"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        array_of(npy_of(cases[i][0], "\0\0\0\0\0\0\0\x80", 8));
        assert_error(cases[i][1]);
    }
}

static void npy_is_written_as_numpy_writes_it(void **state)
{
    Tensor tensor = counting(2, 3);
    assert_true(npy_write(scratch_path("x.npy"), &tensor, error));
    File written = read_back(scratch_path("x.npy")), expected = fixture("plain.npy");
    assert_int_equal(written.size, expected.size);
    assert_memory_equal(written.data, expected.data, expected.size);
}

static void npy_streams_strided_rows_and_widens_bfloat16(void **state)
{
    Tensor rows, source = counting(2, 2);
    assert_true(tensor_clone(arena, &source, DTYPE_BFLOAT16, &rows, error));
    rows = transposed(rows);
    Tensor last = tensor_narrow(&rows, 0, 1, 1);
    const char *path = scratch_path("x.npy");
    NpyStream *stream = npy_stream_open(arena, path, (ElementEncoding){DTYPE_BFLOAT16}, 2,
                                        (int64_t[]){3, 2}, error);
    assert_true(npy_stream_append(stream, &rows, error));
    assert_true(npy_stream_append(stream, &last, error));
    assert_true(npy_stream_commit(stream, error));
    Tensor tensor = array_of(read_back(path));
    assert_tensor(&tensor, "float32[3, 2] 0 2 1 3 1 3");
}

static void npy_stream_wants_exactly_its_rows(void **state)
{
    const char *path = scratch_path("x.npy");
    NpyStream *stream =
        npy_stream_open(arena, path, (ElementEncoding){DTYPE_FLOAT32}, 2, (int64_t[]){3, 2}, error);
    Tensor rows = counting(2, 2), wide = counting(1, 3);
    assert_false(npy_stream_append(stream, &wide, error));
    assert_error("do not fit");
    assert_true(npy_stream_append(stream, &rows, error));
    assert_false(npy_stream_append(stream, &rows, error));
    assert_error("rows from 3 on");
    assert_false(npy_stream_commit(stream, error));
    assert_error("only 2 of its 3 rows");
    assert_false(path_exists(path));
}

static NamedTensors archive_of(File file, ArrayAlignment alignment)
{
    NamedTensors tensors;
    npz_read(arena, &file, alignment, &tensors, error);
    return tensors;
}

static void npz_may_be_stored_or_deflated(void **state)
{
    static const char *const names[] = {"stored.npz", "deflated.npz"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        NamedTensors tensors = archive_of(fixture(names[i]), ARRAY_ALIGNED);
        assert_tensor(tensors_find(&tensors, "x"), COUNTING);
        assert_tensor(tensors_find(&tensors, "target"), "int64[2] 1 0");
        assert_int_equal((uintptr_t)tensors_find(&tensors, "x")->data % sizeof(float), 0);
    }
}

static void npz_is_checked_even_where_it_is_not_copied(void **state)
{
    File file = fixture("stored.npz");
    NamedTensors tensors = archive_of(file, ARRAY_ANY_ADDRESS);
    assert_no_error();
    assert_true(lies_in(tensors_find(&tensors, "x"), &file));
    archive_of(PATCHED(file, "\x80\x3f", "\x81\x3f"), ARRAY_ANY_ADDRESS);
    assert_error("x.npy fails its checksum");
}

static void npz_keys_that_are_not_wanted_are_not_read(void **state)
{
    File file = PATCHED(fixture("stored.npz"), "<f4", "<U1");
    NpzContents contents;
    assert_true(npz_read_keys(arena, &file, ARRAY_ALIGNED, (const char *[]){"target", NULL},
                              &contents, error));
    assert_int_equal(contents.arrays.count, 1);
    assert_string_equal(contents.listing, "x, target");
}

static void the_checksum_is_zlibs_at_every_length_and_address(void **state)
{
    uint8_t bytes[4500];
    for (int i = 0; i < COUNT_OF(bytes); i++)
        bytes[i] = (uint8_t)(i * i / 7);
    for (size_t size = 0; size < sizeof bytes - 16; size++)
        assert_int_equal(crc32_of(bytes + size % 16, size), crc32_z(0, bytes + size % 16, size));
}

static void npz_is_written_aligned_and_in_order(void **state)
{
    NamedTensors tensors = {0};
    LIST_PUSH(arena, &tensors, (NamedTensor){"z", transposed(counting(3, 2))});
    LIST_PUSH(arena, &tensors, (NamedTensor){"größe", counting(1, 1)});
    assert_true(npz_write(scratch_path("x.npz"), &tensors, error));
    File file = read_back(scratch_path("x.npz"));
    tensors = archive_of(file, ARRAY_ALIGNED);
    assert_tensor(tensors_find(&tensors, "z"), "float32[2, 3] 0 2 4 1 3 5");
    assert_string_equal(tensors.items[1].name, "größe");
    LIST_EACH (named, &tensors)
        assert_true(lies_in(&named->tensor, &file) && (uintptr_t)named->tensor.data % 64 == 0);
}

static void entries_that_overlap_cannot_unpack_without_end(void **state)
{
    enum { COPIES = 999, CHECKSUM_AT = 16, NAME_AT = 46, END_SIZE = 22 };
    NamedTensors tensors = {0};
    LIST_PUSH(arena, &tensors, (NamedTensor){"000", counting(1, 1)});
    tensor_new(arena, DTYPE_UINT8, 1, (int64_t[]){4 << 20}, &tensors.items[0].tensor, error);
    assert_true(npz_write(scratch_path("x.npz"), &tensors, error));
    File file = read_back(scratch_path("x.npz"));
    uint8_t *end = arena_copy(arena, file.data + file.size - END_SIZE, END_SIZE);
    size_t size = load_little(end + 12, 4), start = load_little(end + 16, 4);
    uint8_t *record = arena_copy(arena, file.data + start, size);
    store_little(record + CHECKSUM_AT, 4, 0);

    Text bomb = {.arena = arena};
    text_append_bytes(&bomb, file.data, start);
    for (int i = 0; i < COPIES; i++) {
        memcpy(record + NAME_AT, text_format(arena, "%03d", i), 3);
        text_append_bytes(&bomb, record, size);
    }
    store_little(end + 8, 4, COPIES << 16 | COPIES);
    store_little(end + 12, 4, COPIES * size);
    text_append_bytes(&bomb, end, END_SIZE);
    archive_of(file_of(bomb.data, bomb.length), ARRAY_ANY_ADDRESS);
    assert_error("it unpacks to more than 2048 MB");
}

static void npz_may_be_empty(void **state)
{
    assert_true(npz_write(scratch_path("x.npz"), &(NamedTensors){0}, error));
    assert_int_equal(archive_of(read_back(scratch_path("x.npz")), ARRAY_ALIGNED).count, 0);
    assert_no_error();
}

static Tensor idx_of(File file)
{
    Tensor tensor = {0};
    idx_read(arena, &file, &tensor, error);
    return tensor;
}

static void idx_may_be_plain_or_gzipped(void **state)
{
    Tensor tensor = idx_of(fixture("floats.idx.gz"));
    assert_tensor(&tensor, COUNTING);
    File file = FILE_OF("\0\0\x08\1\0\0\0\2\x07\xff");
    tensor = idx_of(file);
    assert_tensor(&tensor, "uint8[2] 7 255");
    assert_true(lies_in(&tensor, &file));
}

static void idx_must_have_the_size_it_declares(void **state)
{
    idx_of(FILE_OF("\0\0\x08\1\0\0\0\2\x07"));
    assert_error("cut short");
    idx_of(FILE_OF("\0\0\x08\1\0\0\0\1\x07\x07"));
    assert_error("1 bytes of data, but 2 follow");
    idx_of(FILE_OF("<html>"));
    assert_error("not an IDX file");
}

static void gzip_joins_members_and_ignores_padding(void **state)
{
    File member = fixture("floats.idx.gz"), once, thrice;
    Text text = {.arena = arena};
    for (int i = 0; i < 3; i++)
        text_append_bytes(&text, member.data, member.size);
    text_append_bytes(&text, (char[8]){0}, 8);
    File file = file_of(text.data, text.length);
    assert_true(gzip_read(arena, &member, &once, error));
    assert_true(gzip_read(arena, &file, &thrice, error));
    assert_int_equal(thrice.size, 3 * once.size);
    for (size_t i = 0; i < 3; i++)
        assert_memory_equal(thrice.data + i * once.size, once.data, once.size);
}

static void gzip_notices_damage(void **state)
{
    File sound = fixture("floats.idx.gz"), file = file_of(sound.data, sound.size), plain;
    ((uint8_t *)file.data)[file.size - 8] ^= 1; /* the checksum */
    assert_false(gzip_read(arena, &file, &plain, error));
    assert_error("damaged");
    sound.size--;
    assert_false(gzip_read(arena, &sound, &plain, error));
    assert_error("cut short");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(npy_is_used_where_it_lies),
        UNIT_TEST(npy_becomes_native_signed_and_row_major),
        UNIT_TEST(npy_header_may_be_spelt_freely),
        UNIT_TEST(npy_faults_are_named),
        UNIT_TEST(npy_is_written_as_numpy_writes_it),
        UNIT_TEST(npy_streams_strided_rows_and_widens_bfloat16),
        UNIT_TEST(npy_stream_wants_exactly_its_rows),
        UNIT_TEST(npz_may_be_stored_or_deflated),
        UNIT_TEST(npz_is_checked_even_where_it_is_not_copied),
        UNIT_TEST(npz_keys_that_are_not_wanted_are_not_read),
        UNIT_TEST(the_checksum_is_zlibs_at_every_length_and_address),
        UNIT_TEST(npz_is_written_aligned_and_in_order),
        UNIT_TEST(entries_that_overlap_cannot_unpack_without_end),
        UNIT_TEST(npz_may_be_empty),
        UNIT_TEST(idx_may_be_plain_or_gzipped),
        UNIT_TEST(idx_must_have_the_size_it_declares),
        UNIT_TEST(gzip_joins_members_and_ignores_padding),
        UNIT_TEST(gzip_notices_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
