/* What the passes merge, fuse, hoist and copy. That the plain ones keep the results is shown by
 * ops.c. */
#include "passes/passes.h"

#include "graph/ops.h"
#include "passes/layout.h"
#include "runtime/program.h"
#include "support/compare.h"
#include "support/trial.h"
#include "support/unit.h"

/* The ops of the live nodes that are not views. */
static const char *ops_of(const Graph *g)
{
    assert_no_error();
    Text text = {.arena = arena};
    const int *uses = graph_count_uses(arena, g);
    LIST_EACH (node, &g->nodes)
        if (!(*node)->op->is_view && node_is_live(*node, uses))
            text_append(&text, "%s%s", text.length ? " " : "", (*node)->op->name);
    return text_string(&text);
}

/* In a schedule, a cast is a copy. */
static const Schedule *schedule_of(const Graph *g)
{
    const Device *device = trial_devices()[0];
    g = pass_lower_products(arena, pass_simplify(arena, g, error), device, (ProductOptions){true},
                            error);
    const Schedule *schedule =
        pass_lay_out(arena, pass_fuse_elementwise(arena, g, error), device, true, error);
    assert_no_error();
    return schedule;
}

static void assert_steps(const char *text, const char *steps)
{
    assert_string_equal(ops_of(schedule_of(sample_of(text)->g)->graph), steps);
}

/* The sample's outputs with every pass, or with only those that it cannot do without. */
static const Tensor *results_of(const Sample *sample, Weights weights, bool optimizes,
                                const Schedule **schedule)
{
    Context *context = context_new(arena, trial_devices()[0], 1, error);
    context_set_passes(context, (PassSettings){.skips_optional = !optimizes});
    Program *program = program_compile(arena, context, sample->g, weights, error);
    assert_no_error();
    *schedule = program->stages.items[0].segment->schedule;
    Tensor *outputs = NEW_ARRAY(arena, Tensor, sample->g->outputs.count);
    assert_true(program_run(program, context, sample->inputs.items, outputs, error));
    return outputs;
}

/* Holds the rewritten graph to the plain one in each arrangement, and gives the dense one's
 * schedule. Changing weights bring the gradients too. */
static const Schedule *rewritten(const char *text, Weights weights)
{
    const Schedule *schedule = NULL;
    for (int i = ARRANGEMENT_COUNT - 1; i >= ARRANGED_DENSELY; i--) {
        Sample *sample = sample_new(text, DTYPE_FLOAT32, (Arrangement)i);
        assert_no_error();
        if (weights == WEIGHTS_CHANGING)
            trial_add_gradients(sample);
        const Tensor *plain = results_of(sample, weights, false, &schedule);
        Array *expected = NEW_ARRAY(arena, Array, sample->g->outputs.count);
        for (int k = 0; k < sample->g->outputs.count; k++)
            expected[k] = array_of(&plain[k]);
        if (!outputs_agree(sample, results_of(sample, weights, true, &schedule), expected))
            error_prefix(error, "%s, in arrangement %d", text, i);
        assert_no_error();
    }
    return schedule;
}

/* The ops of the steps, copies aside, whose first result has this shape. */
static const char *steps_giving(const Schedule *schedule, const char *shape)
{
    Text text = {.arena = arena};
    LIST_EACH (step, &schedule->steps)
        if (step->node->op != &op_cast &&
            text_equal(value_shape_text(schedule->graph, step->node->outputs[0]), shape))
            text_append(&text, "%s%s", text.length ? " " : "", step->node->op->name);
    return text_string(&text);
}

static void assert_training(const char *text, const char *shape, const char *steps)
{
    assert_string_equal(steps_giving(rewritten(text, WEIGHTS_CHANGING), shape), steps);
}

static void assert_inference(const char *text, const char *shape, const char *steps)
{
    assert_string_equal(steps_giving(rewritten(text, WEIGHTS_STEADY), shape), steps);
}

static void streamed_weights_are_multiplied_where_they_lie(void **state)
{
    for (int round = 0; round < 40; round++) {
        Dice dice = {(uint64_t)round};
        int64_t m = dice_roll(&dice, 1, round % 4 < 2 ? 3 : 60), n = dice_roll(&dice, 1, 70),
                k = dice_roll(&dice, 1, 90);
        Store *store = store_new(arena);
        Tensor x = sample_tensor(&dice, 'x', DTYPE_FLOAT32, 2, (int64_t[]){m, k}), y;
        Tensor w = sample_tensor(&dice, 'x', round % 2 ? DTYPE_BFLOAT16 : DTYPE_FLOAT32, 2,
                                 (int64_t[]){n, k});
        Slot *slot = store_add(store, "w", SLOT_PARAMETER, w.dtype, 2, w.sizes);
        slot_fill(slot, &w, error);
        Graph *g = graph_new(arena, error);
        graph_output(g, "y",
                     graph_linear(g, graph_input(g, "x", tensor_type(&x)),
                                  graph_widen(g, graph_slot(g, slot)), NULL));
        const Array *expected = reference_run(g, &x);
        for (int device = 0; trial_devices()[device]; device++) {
            Context *context = trial_context(device, 1);
            Program *program = program_compile(arena, context, g, WEIGHTS_STREAMED, error);
            assert_true(program_run(program, context, &x, &y, error));
            assert_int_equal(program->stages.items[0].segment->prologue->schedule->steps.count, 0);
            for (int64_t i = 0; i < m * n; i++)
                assert_true(fabs(tensor_get(&y, i) - expected->at[i]) < 2e-5);
        }
    }
}

static void repeated_and_dead_nodes_go(void **state)
{
    assert_steps("A = x[3,4]; add(softmax(A), softmax(A))", "softmax chain");
    assert_steps("A = x[3,4]; add(softmax(A), softmax(A, log=1))", "softmax softmax chain");
    assert_steps("A = x[3,4]; B = exp(A); softmax(pow(div(mul(detach(A), 1), 1), 1))", "softmax");
    const Graph *g = sample_of("A = x[3]; mul(A, 2); mul(A, 2); mul(A, 3)")->g;
    assert_string_equal(ops_of(pass_simplify(arena, g, error)), "elementwise elementwise");
}

static void elementwise_ops_of_one_shape_fuse(void **state)
{
    assert_steps("A = x[3,4]; where(less(A, 0), exp(A), add(tanh(A), k[3,4]))", "chain");
    assert_steps("A = exp(x[3,4]); A; neg(A)", "chain");
    assert_steps("add(exp(x[4]), x[3,4])", "chain chain");
    assert_steps("A = exp(x[3,4]); div(A, reduce(A, function=add, axes=1))", "chain reduce chain");
}

static void products_absorb_bias_residual_relu_and_gate(void **state)
{
    assert_steps("relu(add(add(matmul(x[3,4], w[4,5]), w[5]), x[3,5]))", "lowered_matmul");
    assert_steps("relu_gradient(matmul(x[3,4], w[4,5]), x[3,5])", "lowered_matmul");
    assert_steps("add(relu(matmul(x[3,4], w[4,5])), w[5])", "lowered_matmul chain");
    assert_steps("A = matmul(x[3,4], w[4,5]); A; relu(A)", "lowered_matmul chain");
}

static void views_cost_no_copy_unless_they_must(void **state)
{
    assert_steps("matmul(permute(x[4,3], order=[1,0]), slice(w[4,9], axis=1, length=4, step=2))",
                 "lowered_matmul");
    assert_steps("exp(reshape(expand(x[1,6], shape=[5,6]), shape=[5,2,3]))", "chain");
    assert_steps("exp(reshape(permute(x[4,3], order=[1,0]), shape=[12]))", "cast chain");
}

static void a_stack_is_built_where_its_permutation_needs_it(void **state)
{
    assert_steps(
        "A = concat(x[1,3,4], x[1,3,4]); exp(reshape(permute(A, order=[1,0,2]), shape=[3,8]))",
        "concat chain");
}

static void a_widened_tensor_stays_out_of_memory(void **state)
{
    const Graph *g =
        sample_of("A = mul(cast(b[3,4], dtype=float32), 2); mul(softmax(mul(x[3,4], A)), A)")->g;
    const Schedule *schedule = schedule_of(g);
    assert_string_equal(ops_of(schedule->graph), "chain softmax chain");
    LIST_EACH (step, &schedule->steps)
        assert_int_equal(step->node->output_count, 1);
}

static void images_stay_channels_last_between_layers(void **state)
{
    assert_steps("conv(tanh(max_pool(relu(conv(x[2,3,9,9], w[4,3,3,3])), size=2)), w[5,4,3,3])",
                 "pack cast lowered_conv max_pool chain pack lowered_conv cast");
}

static void work_on_weights_alone_is_hoisted(void **state)
{
    const Graph *g = sample_of("add(matmul(x[3,4], exp(w[4,5])), softmax(w[5]))")->g;
    Graph *prologue;
    g = pass_lower_products(arena, g, trial_devices()[0], (ProductOptions){true, true}, error);
    assert_string_equal(ops_of(pass_hoist(arena, g, store_new(arena), &prologue, error)),
                        "lowered_matmul");
    assert_string_equal(ops_of(prologue), "elementwise softmax pack");
}

static void work_on_an_updated_slot_is_not_hoisted(void **state)
{
    Graph *g = sample_of("exp(w[5])")->g, *prologue;
    graph_update(g, g->values.items[0]->slot, g->outputs.items[0].value);
    assert_string_equal(ops_of(pass_hoist(arena, g, store_new(arena), &prologue, error)),
                        "elementwise");
    assert_string_equal(ops_of(prologue), "");
}

/* The steps when the sample's outputs become the new contents of its slots. */
static const char *steps_of_updates(const char *text)
{
    Sample *sample = sample_of(text);
    for (int i = 0; i < sample->g->outputs.count; i++)
        graph_update(sample->g, sample->store->slots.items[i], sample->g->outputs.items[i].value);
    sample->g->outputs.count = 0;
    return ops_of(schedule_of(sample->g)->graph);
}

static void updates_are_written_in_place_when_that_is_safe(void **state)
{
    assert_string_equal(steps_of_updates("sub(w[4,4], mul(x[4,4], 0.1))"), "chain");
    assert_string_equal(steps_of_updates("adam(w[9], x[9], w[9], w[9], p[6])"), "adam");
    assert_string_equal(steps_of_updates("matmul(w[4,4], x[4,4])"), "lowered_matmul cast");
    assert_string_equal(steps_of_updates("A = w[4,4]; add(A, permute(A, order=[1,0]))"),
                        "chain cast");
}

static void chains_from_slots_go_first_and_chains_to_slots_last(void **state)
{
    Sample *sample = sample_of("exp(softmax(w[4])); softmax(exp(w[4])); "
                               "softmax(cast(w[4], dtype=bfloat16))");
    Graph *g = sample->g;
    graph_update(g, sample->store->slots.items[0], g->outputs.items[0].value);
    g->outputs.items[0] = g->outputs.items[--g->outputs.count];
    g = pass_fuse_elementwise(arena, g, error);
    assert_string_equal(ops_of(g), "softmax chain chain softmax chain softmax");
    assert_string_equal(ops_of(pass_gather_chains(arena, g, error)),
                        "chain softmax chain softmax softmax chain");
}

static void a_pool_trains_by_its_winners(void **state)
{
    assert_training("max_pool(relu(x[2,19,7,6]), size=2, stride=2)", "[2, 19, 7, 6]", "unpool");
    assert_training("A = relu(x[2,3,7]); max_pool(A, size=3, stride=2); A", "[2, 3, 7]",
                    "chain unpool chain");
    assert_training("max_pool(x[2,3,5,5], size=3, pad=1)", "[2, 3, 5, 5]",
                    "max_pool chain max_pool_gradient");
    assert_training("A = x[2,3,8]; max_pool(A, size=2, stride=2); "
                    "max_pool(A, size=3, stride=2)",
                    "[2, 3, 8]", "max_pool_gradient unpool chain");
}

static void a_pool_takes_in_the_norm_before_it(void **state)
{
    assert_training("A = batch_norm_training(x[3,67,9,8], w[67], w[67], eps=0.01); "
                    "max_pool(relu(A), size=3, stride=2, pad=1)",
                    "[3, 67, 9, 8]", "unpool");
    /* With no weight every position ties, and some are in no window. */
    assert_training("A = batch_norm_training(x[3,5,7,7], mul(w[5], 0), p[5], eps=0.01); "
                    "max_pool(relu(A), size=2, stride=3)",
                    "[3, 5, 7, 7]", "unpool");
    assert_training("A = batch_norm_training(x[2,3,5,7,6], w[3], w[3], eps=0.01); "
                    "max_pool(A, size=2, stride=2, pad=1, ceil_mode=1)",
                    "[2, 3, 5, 7, 6]", "unpool");
}

static void only_the_rows_that_are_read_are_computed(void **state)
{
    assert_inference(
        "A = x[2,7,4]; B = gelu(add(matmul(layer_norm(A, w[4], w[4], eps=0.01), w[4,4]), w[4])); "
        "slice(softmax(add(A, B)), axis=1, start=5, length=2, step=-3)",
        "[2, 2, 4]", "layer_norm lowered_matmul chain softmax");
    assert_inference("A = reshape(matmul(x[7,4], w[4,6]), shape=[1,7,2,3]); "
                     "slice(permute(A, order=[2,0,3,1]), axis=3, start=2, length=1, step=1)",
                     "[1, 6]", "lowered_matmul");
    assert_inference(
        "A = exp(x[5,7]); slice(div(A, reduce(A, function=add, axes=1)), axis=0, length=2, step=1)",
        "[2, 7]", "chain chain");
    assert_inference("slice(matmul(x[2,3,4], x[2,4,9]), axis=2, start=1, length=5, step=1)",
                     "[2, 3, 5]", "lowered_matmul");
    assert_inference("slice(matmul(x[6,3,4], x[6,4,9]), axis=0, start=1, length=2, step=1)",
                     "[2, 3, 9]", "lowered_matmul");
}

static void only_the_queries_that_are_read_attend(void **state)
{
    assert_inference("A = exp(x[2,3,7,4]); B = attention(A, A, A, x[2,3,7,7], scale=0.5); "
                     "slice(B, axis=2, start=3, length=1, step=1)",
                     "[2, 3, 1, 4]", "attention");
    assert_inference(
        "A = x[2,3,7,4]; B = attention(A, A, A, scale=0.5, causal=1); "
        "slice(B, axis=2, start=3, length=1, step=1); "
        "slice(attention(A, A, A, scale=2, causal=1), axis=1, start=1, length=1, step=1)",
        "[2, 3, 7, 4]", "attention");
}

static void what_is_read_whole_or_mixed_is_not_narrowed(void **state)
{
    assert_inference("A = exp(x[5,7]); slice(A, axis=0, length=2, step=1); "
                     "slice(A, axis=0, start=1, length=2, step=1)",
                     "[5, 7]", "chain");
    assert_inference("slice(softmax(x[5,7]), axis=1, length=2, step=1)", "[5, 7]", "softmax");
    assert_inference("slice(reshape(exp(x[4,6]), shape=[6,4]), axis=0, length=2, step=1)", "[4, 6]",
                     "chain");
    assert_inference(
        "A = exp(x[5,7]); slice(div(A, reduce(A, function=add, axes=1)), axis=1, length=2, step=1)",
        "[5, 7]", "chain");
    assert_training("slice(layer_norm(x[5,7], w[7], w[7], eps=0.01), axis=0, length=2, step=1)",
                    "[2, 7]", "chain");
}

static void a_residual_reaches_its_matmul_across_views(void **state)
{
    const char *text = "A = reshape(add(matmul(x[5,4], w[4,6]), w[6]), shape=[5,1,6]); "
                       "add(x[1,5,6], permute(A, order=[1,0,2]))";
    assert_string_equal(ops_of(rewritten(text, WEIGHTS_STEADY)->graph), "lowered_matmul");
    assert_inference("add(permute(matmul(x[5,4], w[4,5]), order=[1,0]), x[5,5])", "[5, 5]",
                     "lowered_matmul chain");
    assert_inference("add(reshape(matmul(x[6,4], w[4,5]), shape=[2,3,5]), x[3,5])", "[2, 3, 5]",
                     "chain");
}

static void a_pointwise_convolution_follows_its_average_pool(void **state)
{
    assert_inference(
        "avg_pool(conv(x[2,6,7,8], w[4,3,1,1], w[4], groups=2), size=2, stride=2, ceil_mode=1)",
        "[2, 4, 4, 4]", "lowered_conv");
    assert_inference("avg_pool(conv(x[2,6,6,6], w[4,6,1,1], w[4]), size=2, stride=2, pad=1, "
                     "count_include_pad=1)",
                     "[2, 4, 4, 4]", "avg_pool");
    assert_inference("avg_pool(conv(x[2,6,9,9], w[4,6,2,2]), size=2, stride=2)", "[2, 4, 4, 4]",
                     "avg_pool");
}

/* How many of the concatenations write over an input. */
static int joins_in_place(const char *text)
{
    const Schedule *schedule = rewritten(text, WEIGHTS_STEADY);
    int count = 0;
    LIST_EACH (step, &schedule->steps)
        count += step->node->op == &op_concat &&
                 schedule->residences.items[step->node->outputs[0]->id].donor;
    return count;
}

static void a_concatenation_leaves_parts_that_are_in_place(void **state)
{
    assert_int_equal(
        joins_in_place("A = exp(x[3,7]); concat(slice(A, axis=1, length=2, step=1), x[3,1], "
                       "slice(A, axis=1, start=3, length=4, step=1), axis=1)"),
        1);
    assert_int_equal(
        joins_in_place("A = exp(x[3,7]); concat(slice(A, axis=1, start=3, length=4, step=1), "
                       "slice(A, axis=1, length=3, step=1), axis=1)"),
        0);
    assert_string_equal(steps_of_updates("concat(slice(w[5,3], length=4, step=1), x[1,3])"),
                        "concat");
    assert_string_equal(
        steps_of_updates("concat(slice(w[5,3], start=1, length=4, step=1), x[1,3])"),
        "concat cast");
}

static void concatenations_that_extend_one_another_share_memory(void **state)
{
    assert_int_equal(
        joins_in_place("A = conv(x[2,2,4,4], w[3,2,1,1]); B = conv(tanh(A), w[2,3,1,1]); "
                       "C = conv(tanh(concat(A, B, axis=1)), w[2,5,1,1]); "
                       "D = conv(tanh(concat(A, B, C, axis=1)), w[4,7,1,1]); "
                       "concat(A, B, C, D, axis=1)"),
        2);
    assert_int_equal(joins_in_place("A = concat(x[3,2], x[3,4], axis=1); "
                                    "B = concat(A, matmul(tanh(A), w[6,2]), axis=1); "
                                    "concat(B, matmul(tanh(B), w[8,3]), axis=1)"),
                     2);
    /* The first is needed later, and softmax needs the second dense. */
    assert_int_equal(joins_in_place("A = concat(x[2,3], x[4,3]); B = concat(A, tanh(A)); "
                                    "C = concat(B, softmax(B)); concat(C, tanh(C)); exp(A)"),
                     0);
}

static void a_steady_norm_is_folded_where_that_pays(void **state)
{
    const char *const norm = "batch_norm(conv(%s), w[4], w[4], %s[4], exp(w[4]), eps=0.01)";
    const char *plain = "x[2,6,5,5], w[4,3,3,3], w[4], groups=2";
    assert_inference(text_format(arena, norm, plain, "w"), "[2, 4, 3, 3]", "lowered_conv");
    assert_inference(text_format(arena, norm, "x[2,6,9], w[4,6,3]", "w"), "[2, 4, 7]",
                     "lowered_conv");
    assert_inference(text_format(arena, norm, plain, "x"), "[2, 4, 3, 3]", "lowered_conv chain");
    assert_inference(text_format(arena, norm, "x[2,6,4], w[4,6,3]", "w"), "[2, 4, 2]",
                     "lowered_conv chain");
}

static void a_layer_scale_is_folded_and_its_residual_absorbed(void **state)
{
    const char *text = "A = conv(x[2,3,5,6], w[4,3,1,1]); "
                       "B = add(matmul(permute(A, order=[0,2,3,1]), w[4,4]), w[4]); "
                       "C = add(mul(w[4,1,1], permute(B, order=[0,3,1,2])), A); "
                       "D = mul(matmul(permute(C, order=[0,2,3,1]), w[4,4]), w[4]); "
                       "add(C, permute(D, order=[0,3,1,2]))";
    assert_string_equal(ops_of(rewritten(text, WEIGHTS_STEADY)->graph),
                        "cast lowered_conv lowered_matmul lowered_matmul cast");
    assert_inference("mul(matmul(x[2,4,4], w[4,4]), w[4,1])", "[2, 4, 4]", "lowered_matmul chain");
    assert_inference("mul(matmul(x[2,4,4], w[4,4]), x[4])", "[2, 4, 4]", "lowered_matmul chain");
}

static void a_bias_before_a_pool_sums_only_the_winners(void **state)
{
    const Schedule *schedule = rewritten(
        "max_pool(relu(conv(x[2,3,9,9], w[4,3,3,3], w[4])), size=3, stride=2)", WEIGHTS_CHANGING);
    int count = 0;
    LIST_EACH (step, &schedule->steps)
        count += step->node->op == &op_reduce && dim_is(value_dim(step->node->inputs[0], -1), 3);
    assert_int_equal(count, 1);
    /* The first has a window with nothing in it, and the second more results than inputs. */
    rewritten("max_pool(conv(x[2,3,1,5], w[4,3,1,1], w[4]), size=2, stride=2, dilation=2, pad=1)",
              WEIGHTS_CHANGING);
    rewritten("max_pool(conv(x[2,3,1,5], w[4,3,1,1], w[4]), size=2, pad=1)", WEIGHTS_CHANGING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(streamed_weights_are_multiplied_where_they_lie),
        UNIT_TEST(repeated_and_dead_nodes_go),
        UNIT_TEST(elementwise_ops_of_one_shape_fuse),
        UNIT_TEST(products_absorb_bias_residual_relu_and_gate),
        UNIT_TEST(views_cost_no_copy_unless_they_must),
        UNIT_TEST(a_stack_is_built_where_its_permutation_needs_it),
        UNIT_TEST(a_widened_tensor_stays_out_of_memory),
        UNIT_TEST(images_stay_channels_last_between_layers),
        UNIT_TEST(work_on_weights_alone_is_hoisted),
        UNIT_TEST(work_on_an_updated_slot_is_not_hoisted),
        UNIT_TEST(updates_are_written_in_place_when_that_is_safe),
        UNIT_TEST(chains_from_slots_go_first_and_chains_to_slots_last),
        UNIT_TEST(a_pool_trains_by_its_winners),
        UNIT_TEST(a_pool_takes_in_the_norm_before_it),
        UNIT_TEST(only_the_rows_that_are_read_are_computed),
        UNIT_TEST(only_the_queries_that_are_read_attend),
        UNIT_TEST(what_is_read_whole_or_mixed_is_not_narrowed),
        UNIT_TEST(a_residual_reaches_its_matmul_across_views),
        UNIT_TEST(a_pointwise_convolution_follows_its_average_pool),
        UNIT_TEST(a_concatenation_leaves_parts_that_are_in_place),
        UNIT_TEST(concatenations_that_extend_one_another_share_memory),
        UNIT_TEST(a_steady_norm_is_folded_where_that_pays),
        UNIT_TEST(a_layer_scale_is_folded_and_its_residual_absorbed),
        UNIT_TEST(a_bias_before_a_pool_sums_only_the_winners),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
