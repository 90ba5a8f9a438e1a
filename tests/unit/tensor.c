/* Dtypes, tensors and the store. */
#include "graph/ops.h"
#include "support/dice.h"
#include "support/reference.h"
#include "support/unit.h"

#include <math.h>

/* ---- Dtypes ---- */

static double through(DType dtype, double number)
{
    double bits;
    dtype_convert(&bits, dtype, 1, &number, DTYPE_FLOAT64, 1, 1);
    dtype_convert(&number, DTYPE_FLOAT64, 1, &bits, dtype, 1, 1);
    return number;
}

static double decode(DType dtype, int bits)
{
    double number;
    dtype_convert(&number, DTYPE_FLOAT64, 1, &(uint16_t){(uint16_t)bits}, dtype, 1, 1);
    return number;
}

static void half_floats_have_their_standard_bits(void **state)
{
    assert_true(decode(DTYPE_FLOAT16, 0x3c00) == 1 && decode(DTYPE_FLOAT16, 0xfbff) == -65504);
    assert_true(decode(DTYPE_FLOAT16, 1) == 0x1p-24 && decode(DTYPE_FLOAT16, 0x7c00) == INFINITY);
    assert_true(decode(DTYPE_BFLOAT16, 0xc049) == -3.140625);
    for (DType dtype = DTYPE_FLOAT16; dtype <= DTYPE_BFLOAT16; dtype++) {
        assert_true(isnan(through(dtype, NAN)) && signbit(through(dtype, -0.0)));
        assert_true(through(dtype, -1e39) == -INFINITY);
    }
    assert_true(through(DTYPE_FLOAT16, 65519) == 65504 && isinf(through(DTYPE_FLOAT16, 65520)));
}

static void half_floats_round_to_nearest_and_ties_to_even(void **state)
{
    for (DType dtype = DTYPE_FLOAT16; dtype <= DTYPE_BFLOAT16; dtype++) {
        for (int bits = 0; isfinite(decode(dtype, bits + 1)); bits++) {
            double low = decode(dtype, bits), high = decode(dtype, bits + 1);
            float middle = (float)((low + high) / 2);
            assert_true(low < high && through(dtype, -low) == -low);
            assert_true(through(dtype, middle) == (bits % 2 ? high : low));
            assert_true(through(dtype, nextafterf(middle, 0)) == low);
            assert_true(through(dtype, nextafterf(middle, INFINITY)) == high);
        }
    }
}

static void every_pair_of_dtypes_converts_with_any_steps(void **state)
{
    enum { COUNT = 300 };
    Dice dice = {1};
    for (int pair = 0; pair < DTYPE_COUNT * DTYPE_COUNT; pair++) {
        DType from = pair / DTYPE_COUNT, to = pair % DTYPE_COUNT;
        double room[6 * COUNT];
        Tensor source = tensor_wrap(from, 1, (int64_t[]){COUNT}, room);
        Tensor target = tensor_wrap(to, 1, (int64_t[]){2 * COUNT}, room + 2 * COUNT);
        /* What a float beyond an integer's range becomes is left open. */
        double reach = dtype_is_inexact(from) ? 127 : 1e5, least = to == DTYPE_UINT8 ? 0 : -reach;
        for (int i = 0; i < COUNT; i++)
            tensor_set(&source, i,
                       i % 7 ? reference_round(dice_between(&dice, least, reach), dtype_real(from))
                             : 0);
        dtype_convert(target.data, to, 2, tensor_at(&source, COUNT - 1), from, -1, COUNT);
        for (int i = 0; i < COUNT; i++)
            if (tensor_get(&target, 2 * i) !=
                reference_round(tensor_get(&source, COUNT - 1 - i), dtype_real(to)))
                unit_fail("%s to %s: element %d", dtype_names[from], dtype_names[to], i);
    }
}

static void large_integers_convert_without_passing_through_doubles(void **state)
{
    int64_t large = (INT64_C(1) << 60) + 5;
    int32_t low;
    dtype_convert(&low, DTYPE_INT32, 1, &large, DTYPE_INT64, 1, 1);
    assert_int_equal(low, 5);
}

static void promotion_follows_pytorch(void **state)
{
    static const DType rows[][3] = {
        {DTYPE_BOOL, DTYPE_UINT8, DTYPE_UINT8},
        {DTYPE_UINT8, DTYPE_INT8, DTYPE_INT16},
        {DTYPE_UINT8, DTYPE_INT32, DTYPE_INT32},
        {DTYPE_INT64, DTYPE_FLOAT16, DTYPE_FLOAT16},
        {DTYPE_FLOAT16, DTYPE_BFLOAT16, DTYPE_FLOAT32},
        {DTYPE_BFLOAT16, DTYPE_FLOAT64, DTYPE_FLOAT64},
    };
    for (int i = 0; i < COUNT_OF(rows); i++) {
        assert_int_equal(dtype_promote(rows[i][0], rows[i][1]), rows[i][2]);
        assert_int_equal(dtype_promote(rows[i][1], rows[i][0]), rows[i][2]);
    }
}

static void scalars_promote_only_to_a_higher_category(void **state)
{
    Graph *g = graph_new(arena, error);
    Value *bytes = graph_input(g, "a", (Type){DTYPE_UINT8, SHAPE(dim_of(2))});
    Value *halves = graph_cast(g, bytes, DTYPE_FLOAT16), *flags = graph_cast(g, bytes, DTYPE_BOOL);
    Value *lone_double = graph_input(g, "b", (Type){DTYPE_FLOAT64});
    assert_int_equal(graph_add(g, bytes, graph_integer(g, 1))->type.dtype, DTYPE_UINT8);
    assert_int_equal(graph_add(g, flags, graph_integer(g, 1))->type.dtype, DTYPE_INT64);
    assert_int_equal(graph_shift(g, bytes, 0.5)->type.dtype, DTYPE_FLOAT32);
    assert_int_equal(graph_div(g, bytes, bytes)->type.dtype, DTYPE_FLOAT32);
    assert_int_equal(graph_add(g, halves, lone_double)->type.dtype, DTYPE_FLOAT16);
    assert_int_equal(graph_add(g, bytes, lone_double)->type.dtype, DTYPE_FLOAT64);
    assert_int_equal(graph_sum(g, bytes, INTS(0), DROP_DIMS)->type.dtype, DTYPE_INT64);
}

/* ---- Tensors ---- */

static void unsound_sizes_are_refused(void **state)
{
    assert_false(tensor_check_sizes(2, (int64_t[]){3, -1}, error));
    assert_error("negative size");
    assert_false(tensor_check_sizes(MAX_RANK + 1, (int64_t[MAX_RANK + 1]){0}, error));
    assert_error("the limit is 8");
    assert_false(tensor_check_sizes(3, (int64_t[]){0, INT64_C(1) << 40, INT64_C(1) << 40}, error));
    assert_error("too large");
}

static void a_clone_of_a_view_is_dense(void **state)
{
    Tensor whole = tensor_wrap(DTYPE_INT16, 2, (int64_t[]){2, 3}, (int16_t[]){1, 2, 3, 4, 5, 6});
    Tensor view = tensor_narrow(&whole, 1, 1, 2), clone;
    assert_true(tensor_is_contiguous(&whole) && !tensor_is_contiguous(&view));
    assert_true(tensor_clone(arena, &view, DTYPE_FLOAT32, &clone, error));
    assert_memory_equal(clone.data, ((float[]){2, 3, 5, 6}), 4 * sizeof(float));
}

/* ---- The store ---- */

static Slot *add_pair(Store *store, DType dtype)
{
    return store_add(store, "pair", SLOT_PARAMETER, dtype, 1, (int64_t[]){2});
}

static void a_slot_borrows_until_it_is_written(void **state)
{
    float numbers[] = {1, 2};
    Tensor source = tensor_wrap(DTYPE_FLOAT32, 1, (int64_t[]){2}, numbers);
    Slot *slot = add_pair(store_new(arena), DTYPE_FLOAT32);
    assert_true(slot_fill(slot, &source, error));
    assert_true(slot->borrowed && slot->tensor.data == numbers);
    uint64_t version = slot->version;
    assert_true(slot_prepare_write(slot, error));
    tensor_set(&slot->tensor, 0, 9);
    assert_true(numbers[0] == 1 && tensor_get(&slot->tensor, 1) == 2);
    assert_true(!slot->borrowed && slot->version > version);
}

static void a_slot_converts_what_it_cannot_borrow(void **state)
{
    Tensor source = tensor_wrap(DTYPE_INT8, 1, (int64_t[]){2}, (int8_t[]){-3, 4});
    Slot *slot = add_pair(store_new(arena), DTYPE_FLOAT64);
    assert_true(slot_fill(slot, &source, error));
    assert_true(!slot->borrowed && tensor_get(&slot->tensor, 0) == -3);
}

static void slots_of_one_bucket_lie_side_by_side_and_stay_there(void **state)
{
    Store *store = store_new(arena);
    Slot *slots[] = {add_pair(store, DTYPE_INT8), add_pair(store, DTYPE_FLOAT32)};
    assert_true(store_allocate(store, slots, 2, error));
    assert_true(tensor_get(&slots[1]->tensor, 1) == 0);
    Tensor source = tensor_wrap(DTYPE_FLOAT32, 1, (int64_t[]){2}, (float[]){1, 2});
    assert_true(slot_fill(slots[1], &source, error));
    assert_ptr_equal(slots[1]->tensor.data, (char *)slots[0]->tensor.data + BUFFER_ALIGNMENT);
    assert_true(tensor_get(&slots[1]->tensor, 1) == 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(half_floats_have_their_standard_bits),
        UNIT_TEST(half_floats_round_to_nearest_and_ties_to_even),
        UNIT_TEST(every_pair_of_dtypes_converts_with_any_steps),
        UNIT_TEST(large_integers_convert_without_passing_through_doubles),
        UNIT_TEST(promotion_follows_pytorch),
        UNIT_TEST(scalars_promote_only_to_a_higher_category),
        UNIT_TEST(unsound_sizes_are_refused),
        UNIT_TEST(a_clone_of_a_view_is_dense),
        UNIT_TEST(a_slot_borrows_until_it_is_written),
        UNIT_TEST(a_slot_converts_what_it_cannot_borrow),
        UNIT_TEST(slots_of_one_bucket_lie_side_by_side_and_stay_there),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
