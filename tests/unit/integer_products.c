/* The integer kernels, held to the floats that a quantised graph spells out. */
#include "graph/ops.h"
#include "passes/fusion.h"
#include "passes/rounding.h"
#include "runtime/program.h"
#include "support/reference.h"
#include "support/sample.h"
#include "support/trial_devices.h"
#include "support/unit.h"

#include <math.h>
#include <string.h>

enum { ROUNDS = 120 };

static Graph *g;
static Store *store;
static Dice dice;
static LIST(Tensor) inputs;

static void begin(int seed)
{
    g = graph_new(arena, error);
    store = store_new(arena);
    dice = (Dice){(uint64_t)seed};
    memset(&inputs, 0, sizeof inputs);
}

static Tensor noise(Shape shape)
{
    int64_t sizes[MAX_RANK];
    for (int i = 0; i < shape.rank; i++)
        sizes[i] = shape.dims[i].constant;
    return sample_tensor(&dice, 'x', DTYPE_FLOAT32, shape.rank, sizes);
}

static Value *input(Shape shape)
{
    LIST_PUSH(arena, &inputs, noise(shape));
    return graph_input(g, text_format(arena, "x%d", inputs.count), (Type){DTYPE_FLOAT32, shape});
}

static Value *parameter(Shape shape)
{
    Tensor tensor = noise(shape);
    Slot *slot = store_add(store, "w", SLOT_PARAMETER, DTYPE_FLOAT32, tensor.rank, tensor.sizes);
    slot_fill(slot, &tensor, error);
    return graph_slot(g, slot);
}

static Value *weight(Shape shape, Scheme scheme)
{
    return weight_restore(g, weight_round(g, parameter(shape), scheme), scheme, shape);
}

static Dim roll(int low, int high)
{
    return dim_of(dice_roll(&dice, low, high));
}

static bool toss(void)
{
    return dice_roll(&dice, 0, 1);
}

/* Ends the graph with some of what a product can absorb. Gives the step of a rounded result, or 0.
 */
static double finish(Value *y)
{
    bool rounds = toss(), rounds_first = rounds && toss();
    if (toss()) {
        Value *residual = input(y->type.shape);
        y = rounds_first ? round_across(g, y, (Range){-3.71, 7.13}) : y;
        y = graph_add(g, y, toss() ? round_across(g, residual, (Range){-1, 2}) : residual);
    }
    if (toss()) {
        y = graph_unary(g, SCALAR_RELU, y);
        y = toss() ? graph_binary(g, SCALAR_MINIMUM, y, graph_scalar(g, 6)) : y;
    }
    graph_output(g, "y", rounds ? round_across(g, y, (Range){-4, 8}) : y);
    return rounds ? 12.0 / UINT8_MAX : 0;
}

/* `steps` may be NULL; it gets the ops that run. */
static Array run(Context *context, const char **steps)
{
    Program *program = program_compile(arena, context, g, WEIGHTS_STEADY, error);
    assert_no_error();
    Tensor output;
    program_run(program, context, inputs.items, &output, error);
    assert_no_error();
    Text text = {.arena = arena};
    LIST_EACH (step, &program->stages.items[0].segment->schedule->steps)
        if (step->node->op != &op_cast)
            text_append(&text, "%s%s", text.length ? " " : "", step->node->op->name);
    if (steps)
        *steps = text_string(&text);
    return array_of(&output);
}

/* A result that is rounded may fall on the other side of a tie, but seldom. */
static void assert_near(Array got, Array expected, double tolerance, double step)
{
    int64_t moved = 0;
    for (int64_t i = 0; i < got.count; i++) {
        double difference = fabs(got.at[i] - expected.at[i]);
        if (!(difference <= tolerance + step))
            unit_fail("element %d is %g, not %g", (int)i, got.at[i], expected.at[i]);
        moved += difference > tolerance;
    }
    assert_true(moved <= 1 + got.count / 200);
}

/* On each instruction set, and with any number of threads. The steps must end in `ending`. */
static void check(Array expected, double step, const char *ending)
{
    for (int i = 0; trial_devices()[i]; i++) {
        const Device *device = trial_devices()[i];
        const char *steps;
        Array got = run(trial_context(i, 0), &steps);
        assert_near(got, expected, 3e-4, step);
        Array again = run(trial_context(i, TRIAL_THREADINGS - 1), NULL);
        assert_memory_equal(again.at, got.at, (size_t)got.count * sizeof(double));
        if (device->kernel(device, &op_pack_quads, DTYPE_INT8) && !text_ends_with(steps, ending))
            unit_fail("%s runs %s, which does not end in %s", device->variant, steps, ending);
    }
}

static Array spelt_out(void)
{
    Context *context = context_new(arena, trial_devices()[0], 1, error);
    context_set_passes(context, (PassSettings){.skips_optional = true});
    return run(context, NULL);
}

static void matmuls_agree_at_any_size(void **state)
{
    for (int seed = 0; seed < ROUNDS; seed++) {
        begin(seed);
        Dim depth = roll(1, 150), columns = roll(1, 150);
        Value *x =
            input(toss() ? SHAPE(roll(1, 130), depth) : SHAPE(roll(1, 4), roll(1, 9), depth));
        x = toss() ? round_each_row(g, x) : round_across(g, x, (Range){-1.5, 2});
        Value *w = weight(SHAPE(columns, depth), (Scheme){8});
        double step = finish(graph_linear(g, x, w, toss() ? parameter(SHAPE(columns)) : NULL));
        check(spelt_out(), step, step ? "integer_matmul chain" : "integer_matmul");
    }
}

static void convolutions_agree_with_any_window(void **state)
{
    for (int seed = 0; seed < ROUNDS; seed++) {
        begin(seed);
        bool is_depthwise = seed % 4 == 0;
        Dim groups = is_depthwise ? roll(2, 80) : roll(1, seed % 4);
        Dim channels = roll(1, is_depthwise ? 1 : 12), filters = roll(1, is_depthwise ? 1 : 70);
        Shape image = SHAPE(roll(1, 3), dim_mul(groups, channels));
        Shape filter = SHAPE(dim_mul(groups, filters), channels);
        Window window = {0};
        for (int rank = dice_roll(&dice, 1, 3); filter.rank < 2 + rank;) {
            image.dims[image.rank++] = roll(5, 12 - 2 * rank);
            filter.dims[filter.rank++] = roll(1, 3);
            Ints *lists[] = {&window.stride, &window.dilation, &window.pad_before,
                             &window.pad_after};
            for (int i = 0; i < COUNT_OF(lists); i++)
                lists[i]->items[lists[i]->count++] = toss() + (i < 2);
        }
        Value *x = toss() ? round_each_sample(g, input(image))
                          : round_across(g, input(image), (Range){-1.5, 2});
        Value *bias = toss() ? parameter(SHAPE(filter.dims[0])) : NULL;
        double step =
            finish(graph_conv(g, x, weight(filter, (Scheme){8}), bias, window, groups.constant));
        check(spelt_out(), step, step ? "integer_conv chain" : "integer_conv");
    }
}

/* The kernel rounds its input in groups. These are whole numbers that reach 127 in each, so that
 * loses nothing. */
static void grouped_matmuls_agree_at_any_size(void **state)
{
    for (int seed = 0; seed < ROUNDS; seed++) {
        begin(seed);
        Scheme scheme = {toss() ? 4 : 8, LEAST_GROUPED_BLOCK << dice_roll(&dice, 0, 4)};
        Dim depth = dim_mul(roll(1, 50), dim_of(GROUPED_DEPTH_UNIT)), columns = roll(1, 70);
        Value *x = input(SHAPE(roll(1, seed % 2 ? 4 : 60), depth));
        for (int64_t i = 0; i < tensor_count(inputs.items); i++)
            tensor_set(inputs.items, i,
                       (i % GROUPED_DEPTH_UNIT ? dice_roll(&dice, -127, 127) : -127) / 128.0);
        Value *y = graph_linear(g, x, weight(SHAPE(columns, depth), scheme),
                                toss() ? parameter(SHAPE(columns)) : NULL);
        graph_output(g, "y", toss() ? graph_add(g, y, input(y->type.shape)) : y);
        check(spelt_out(), 0, "grouped_matmul");
    }
}

static void the_largest_bytes_saturate_nothing(void **state)
{
    begin(0);
    Shape shape = SHAPE(dim_of(2), dim_of(1024));
    Value *x = round_across(g, graph_shift(g, input(shape), 1000), (Range){0, 1});
    Value *ones = graph_full(g, shape, DTYPE_INT8, INT8_MIN);
    Value *w =
        graph_dequantize(g, ones, (Levels){graph_full(g, (Shape){0}, DTYPE_FLOAT32, 0x1p-17)});
    graph_output(g, "y", graph_linear(g, x, w, NULL));
    check((Array){.at = (double[]){-1, -1, -1, -1}}, 0, "integer_matmul");
}

static void bytes_pass_through_pools_and_signs(void **state)
{
    begin(0);
    Ints none = {2}, one = {2, {1, 1}}, two = {2, {2, 2}}, three = {2, {3, 3}};
    Levels levels = {graph_full(g, (Shape){0}, DTYPE_FLOAT32, 0.0625),
                     graph_full(g, (Shape){0}, DTYPE_INT8, -7)};
    Value *x =
        round_across(g, input(SHAPE(dim_of(2), dim_of(3), dim_of(9), dim_of(9))), (Range){-2, 2});
    Value *y =
        graph_conv(g, x, weight(SHAPE(dim_of(37), dim_of(3), dim_of(3), dim_of(3)), (Scheme){8}),
                   NULL, (Window){three, one, one, none, none}, 1);
    y = graph_apply(g, &op_max_pool, &(PoolAttributes){{three, two, one, one, one}}, VALUES(y));
    y = graph_dequantize(g, graph_quantize(g, graph_flatten(g, y, 1, -1), levels), levels);
    graph_output(g, "y",
                 graph_linear(g, y, weight(SHAPE(dim_of(5), value_dim(y, 1)), (Scheme){8}), NULL));
    check(spelt_out(), 0, "chain integer_conv byte_max_pool integer_matmul");
}

static void a_nan_spoils_only_its_own_row(void **state)
{
    for (int bits = 4; bits <= 8; bits += 4) {
        begin(0);
        Value *x = input(SHAPE(dim_of(2), dim_of(32)));
        tensor_set(inputs.items, 5, NAN);
        Value *w =
            weight(SHAPE(dim_of(1), dim_of(32)), (Scheme){bits, bits == 4 ? USUAL_GROUP : 0});
        graph_output(g, "y", graph_linear(g, bits == 4 ? x : round_each_row(g, x), w, NULL));
        for (int i = 0; trial_devices()[i]; i++) {
            Array y = run(trial_context(i, 0), NULL);
            assert_true(isnan(y.at[0]) && isfinite(y.at[1]));
        }
    }
}

/* A file may hold what tch quantize never writes. */
static void a_block_may_be_longer_than_any_row(void **state)
{
    begin(0);
    Shape shape = SHAPE(dim_of(3), dim_of(128));
    Levels levels = {parameter(SHAPE(dim_of(3), dim_of(1))), NULL, {1, INT64_C(1) << 40}};
    Value *w = graph_dequantize(g, graph_full(g, shape, DTYPE_INT8, 2), levels);
    graph_output(g, "y", graph_linear(g, input(shape), w, NULL));
    check(spelt_out(), 0, "lowered_matmul");
}

/* The passes recurse along these, so a long one would overflow the stack. */
static void bytes_cross_only_so_many_pools_and_views(void **state)
{
    Ints none = {1}, one = {1, {1}};
    begin(0);
    Value *x = input(SHAPE(dim_of(1), dim_of(2), dim_of(4)));
    for (int i = 0; i <= MOST_NODES_CROSSED; i++)
        x = graph_apply(g, &op_max_pool, &(PoolAttributes){{one, one, one, none, none}}, VALUES(x));
    x = round_across(g, x, (Range){-2, 2});
    for (int i = 0; i <= MOST_NODES_CROSSED; i++)
        x = graph_reshape(g, graph_transpose(g, x, 1, 2), x->type.shape);
    graph_output(g, "y",
                 graph_linear(g, x, weight(SHAPE(dim_of(3), dim_of(4)), (Scheme){8}), NULL));
    check(spelt_out(), 0, "lowered_matmul");
    const char *steps;
    run(trial_context(0, 0), &steps);
    assert_true(text_starts_with(steps, "max_pool"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(matmuls_agree_at_any_size),
        UNIT_TEST(convolutions_agree_with_any_window),
        UNIT_TEST(grouped_matmuls_agree_at_any_size),
        UNIT_TEST(the_largest_bytes_saturate_nothing),
        UNIT_TEST(bytes_pass_through_pools_and_signs),
        UNIT_TEST(a_nan_spoils_only_its_own_row),
        UNIT_TEST(a_block_may_be_longer_than_any_row),
        UNIT_TEST(bytes_cross_only_so_many_pools_and_views),
    };
    return cmocka_run_group_tests(tests, NULL, trial_finish);
}
