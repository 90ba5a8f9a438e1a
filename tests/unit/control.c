/* Branches, loops, measured sizes and the transforms that are built on them. */
#include "graph/control.h"

#include "autograd/autograd.h"
#include "autograd/vmap.h"
#include "graph/ops.h"
#include "runtime/runtime.h"
#include "support/sample.h"
#include "support/trial_devices.h"
#include "support/unit.h"

#include <math.h>

static Graph *g;
static LIST(Tensor) inputs;
static Dice dice;

static void begin(void)
{
    g = graph_new(arena, error);
    inputs.count = inputs.capacity = 0;
}

static Value *input_of(Tensor tensor)
{
    LIST_PUSH(arena, &inputs, tensor);
    return graph_input(g, "x", tensor_type(&tensor));
}

static Value *random_input(Ints sizes)
{
    return input_of(sample_tensor(&dice, 'x', DTYPE_FLOAT64, sizes.count, sizes.items));
}

static Tensor *run(void)
{
    Tensor *outputs = NEW_ARRAY(arena, Tensor, g->outputs.count);
    Context *context = context_new(arena, trial_devices()[0], 2, error);
    graph_run(arena, context, g, inputs.items, outputs, error);
    return outputs;
}

static void expect_same(Value *a, Value *b)
{
    graph_output(g, "got", a);
    graph_output(g, "wanted", b);
}

static void check_expectations(double tolerance)
{
    const Tensor *outputs = run();
    assert_no_error();
    for (const Tensor *got = outputs; got < outputs + g->outputs.count; got += 2) {
        assert_int_equal(got->rank, got[1].rank);
        assert_memory_equal(got->sizes, got[1].sizes, (size_t)got->rank * sizeof *got->sizes);
        for (int64_t i = 0; i < tensor_count(got); i++)
            if (!(fabs(tensor_get(got, i) - tensor_get(got + 1, i)) < tolerance))
                unit_fail("output %d has %g for %g", (int)(got - outputs), tensor_get(got, i),
                          tensor_get(got + 1, i));
    }
}

/* The values, their gradients, and the gradients of those. */
static void expect_same_derivatives(Value *a, Value *b, Value *source, int order)
{
    expect_same(a, b);
    Value *slopes[2];
    for (int i = 0; order && i < 2; i++)
        autograd_gradients(g, graph_unary(g, SCALAR_SIN, i ? b : a), 1, &source, &slopes[i]);
    if (order)
        expect_same_derivatives(slopes[0], slopes[1], source, order - 1);
}

static Values one(Value *value)
{
    return (Values){arena_copy(arena, &value, sizeof(Value *)), 1};
}

static Values squash(Graph *graph, Value *const *arguments, void *x)
{
    return one(graph_unary(g, SCALAR_TANH, graph_matmul(g, x, x)));
}

static Values pick_out_of_range(Graph *graph, Value *const *arguments, void *x)
{
    return one(graph_index_select(g, x, 0, graph_full(g, SHAPE(dim_of(3)), DTYPE_INT64, 9)));
}

static Values either(Graph *graph, Value *const *arguments, void *x)
{
    return x ? squash(g, arguments, x) : pick_out_of_range(g, arguments, g->inputs.items[0]);
}

static void only_the_chosen_branch_runs_and_has_gradients(void **state)
{
    begin();
    Value *x = random_input(INTS(3, 3)), *y = graph_unary(g, SCALAR_EXP, x);
    Value *holds = graph_less(g, graph_scalar(g, 0), graph_sum(g, y, (Ints){0}, KEEP_DIMS));
    expect_same_derivatives(graph_cond(g, holds, either, y, NULL).items[0],
                            squash(g, NULL, y).items[0], x, 2);
    check_expectations(1e-9);

    graph_output(g, "y", graph_cond(g, holds, either, NULL, y).items[0]);
    run();
    assert_error("index 9 is out of range");
}

static void branches_must_agree_in_shape(void **state)
{
    begin();
    graph_cond(g, graph_integer(g, 1), squash, random_input(INTS(3, 3)), random_input(INTS(2, 2)));
    assert_error("second branch's result to be [3, 3] but gets [2, 2]");
}

/* h = tanh(h w + x), and an item that is not the carry. */
static Values recur(Graph *graph, Value *const *arguments, void *weight)
{
    Values results =
        one(graph_unary(g, SCALAR_TANH, graph_linear(g, arguments[0], weight, arguments[1])));
    results.capacity = 1;
    LIST_PUSH(arena, &results, graph_mul(g, results.items[0], arguments[0]));
    return results;
}

static void a_scan_equals_its_loop_unrolled(void **state)
{
    enum { LENGTH = 4 };
    for (int reverse = 0; reverse < 2; reverse++) {
        begin();
        Value *first = random_input(INTS(2, 3)), *xs = random_input(INTS(LENGTH, 2, 3));
        Value *weight = random_input(INTS(3, 3)), *h = first, *items[LENGTH];
        for (int step = 0; step < LENGTH; step++) {
            int t = reverse ? LENGTH - 1 - step : step;
            Values next = recur(g, (Value *[]){h, graph_select(g, xs, 0, dim_of(t))}, weight);
            h = next.items[0];
            items[t] = next.items[1];
        }
        Values scanned =
            graph_scan(g, (Scan){dim_of(LENGTH), one(first), one(xs), reverse}, recur, weight);
        for (int i = 0; i < g->inputs.count; i++)
            expect_same_derivatives(graph_add(g, scanned.items[0], scanned.items[1]),
                                    graph_add(g, h, graph_stack(g, 0, LENGTH, items)),
                                    g->inputs.items[i], 2);
        check_expectations(1e-9);
    }
}

static void a_measured_size_follows_the_data_down_to_zero(void **state)
{
    begin();
    int64_t count = 0;
    Value *x = random_input(INTS(5, 2)),
          *limit = input_of(tensor_wrap(DTYPE_INT64, 0, NULL, &count));
    Value *head = graph_narrow(g, x, 0, dim_of(0), graph_measure(g, limit));
    Value *inside = graph_unsqueeze(g, graph_less(g, graph_arange(g, dim_of(5)), limit), 1);
    expect_same_derivatives(graph_sum(g, head, INTS(0), DROP_DIMS),
                            graph_sum(g, graph_mul(g, x, inside), INTS(0), DROP_DIMS), x, 1);
    for (count = 0; count <= 5; count++)
        check_expectations(1e-9);
    run();
    assert_error("out of range");
}

static const char *const formulas[] = {
    "mul(tanh(x[3,4]), x[4])",
    "matmul(x[2,3,4], w[4,5]); matmul(x[3,4], x[4,2])",
    "reduce(permute(x[2,3,4], order=[2,0,1]), function=maximum, axes=[0,2])",
    "concat(slice(x[5,3], axis=0, start=4, length=2, step=-2), w[1,3], axis=0)",
    "index_select(w[7,3], i7[2,4], axis=0); index_select(x[3,7], i7[5], axis=1)",
    "avg_pool(conv(x[2,3,6,6], w[4,3,3,3], stride=2, pad=1), size=2)",
    "max_pool(x[2,3,5,5], size=3, stride=2); cumsum(x[3,4])",
    "conv(x[2,3,6], x[4,3,1], x[4])",
    "softmax(layer_norm(x[3,5], x[5], w[5], eps=0.001))",
    "cross_entropy(x[4,7], i7[4], ignore_index=-1)",
    "batch_norm_training(x[4,3,2], x[3], w[3], eps=0.001)",
    "attention(x[1,2,3,4], x[1,2,3,4], x[1,2,3,2], scale=0.5)",
};

static Values apply_sample(Graph *graph, Value *const *arguments, void *sample)
{
    return graph_inline(g, ((Sample *)sample)->g, arguments);
}

static void vmap_equals_stacking_each_item(void **state)
{
    for (int f = 0; f < COUNT_OF(formulas); f++) {
        Sample *sample = sample_new(formulas[f], DTYPE_FLOAT64, ARRANGED_FREELY);
        begin();
        Values items[2] = {0}, batches = {0};
        LIST_EACH (tensor, &sample->inputs) {
            Value *x = input_of(*tensor), *pair[] = {x, graph_flip(g, x, -1)};
            LIST_PUSH(arena, &items[0], pair[0]);
            LIST_PUSH(arena, &items[1], pair[1]);
            LIST_PUSH(arena, &batches, graph_stack(g, 0, 2, pair));
        }
        Values mapped = graph_vmap(g, dim_of(2), batches, false, apply_sample, sample);
        Values first = apply_sample(g, items[0].items, sample),
               second = apply_sample(g, items[1].items, sample);
        for (int i = 0; i < mapped.count; i++)
            expect_same(mapped.items[i],
                        graph_stack(g, 0, VALUES(first.items[i], second.items[i])));
        check_expectations(1e-9);
    }
}

/* The gradient, by `x`, of the sines of the sample's outputs. */
static Value *slope_at(Sample *sample, Value *x)
{
    Value **arguments =
              arena_copy(arena, g->inputs.items, (size_t)g->inputs.count * sizeof(Value *)),
          *slope;
    int at = !dtype_is_float(arguments[0]->type.dtype);
    arguments[at] = autograd_alias(g, x);
    Values outputs = apply_sample(g, arguments, sample);
    Value *total = graph_scalar(g, 0);
    LIST_EACH (output, &outputs)
        total = graph_add(g, total,
                          graph_sum(g, graph_unary(g, SCALAR_SIN, *output), (Ints){0}, DROP_DIMS));
    autograd_gradients(g, total, 1, &arguments[at], &slope);
    return slope;
}

static void pushing_a_gradient_forward_agrees_with_finite_differences(void **state)
{
    static const double STEP = 1e-6;
    for (int f = 0; f < COUNT_OF(formulas); f++) {
        Sample *sample = sample_new(formulas[f], DTYPE_FLOAT64, ARRANGED_DENSELY);
        begin();
        LIST_EACH (tensor, &sample->inputs)
            input_of(*tensor);
        Value *x = g->inputs.items[!dtype_is_float(inputs.items[0].dtype)];
        Value *tangent = graph_unary(g, SCALAR_COS, graph_detach(g, x));
        Value *pushed = autograd_push_forward(g, one(x), &tangent, one(slope_at(sample, x)))[0];
        Value *ahead = slope_at(sample, graph_add(g, x, graph_scale(g, tangent, STEP)));
        Value *behind = slope_at(sample, graph_sub(g, x, graph_scale(g, tangent, STEP)));
        expect_same(pushed, graph_scale(g, graph_sub(g, ahead, behind), 0.5 / STEP));
        check_expectations(1e-6);
    }
}

static Values pass_on(Graph *target, Value *const *arguments, void *count)
{
    return (Values){(Value **)arguments, *(int *)count};
}

static void a_loop_of_many_results_that_cannot_be_copied_gives_stand_ins(void **state)
{
    begin();
    Scan scan = {dim_of(2)};
    Value *x = random_input(INTS(3));
    while (scan.carries.count < 2 * MAX_OUTPUTS)
        LIST_PUSH(arena, &scan.carries, x);
    Values results = graph_scan(g, scan, pass_on, &scan.carries.count);
    LIST_EACH (result, &results)
        graph_output(g, "y", *result);
    assert_no_error();
    const Graph *source = g;
    begin();
    results = graph_inline(g, source, (Value *[]){random_input(INTS(4))});
    assert_error("scan needs its operand");
    LIST_EACH (result, &results)
        assert_ptr_equal(g->values.items[(*result)->id], *result);
}

static void a_failed_check_says_its_requirement_on_any_device(void **state)
{
    begin();
    Value *x = random_input(INTS(3));
    x = graph_checked(g, x, graph_is_finite(g, x), "x must be finite");
    graph_output(g, "y", graph_checked(g, x, graph_less(g, x, x), "x must be less than itself"));
    run();
    assert_error("x must be less than itself, but is not");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(only_the_chosen_branch_runs_and_has_gradients),
        UNIT_TEST(branches_must_agree_in_shape),
        UNIT_TEST(a_scan_equals_its_loop_unrolled),
        UNIT_TEST(a_measured_size_follows_the_data_down_to_zero),
        UNIT_TEST(a_loop_of_many_results_that_cannot_be_copied_gives_stand_ins),
        UNIT_TEST(a_failed_check_says_its_requirement_on_any_device),
        UNIT_TEST(vmap_equals_stacking_each_item),
        UNIT_TEST(pushing_a_gradient_forward_agrees_with_finite_differences),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
