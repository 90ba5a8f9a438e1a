/* Files of old ops are read through their history. The tables here are linked in place of the real
 * ones, to have the kinds of change that no real op has had. */
#include "graph/ops.h"
#include "io/bytecode/bytecode.h"
#include "io/bytecode/bytecode_history.h"
#include "runtime/runtime.h"
#include "support/unit.h"
#include "tensor/ops/rule.h"

#include <string.h>

/* An op that is gone. Version 1 scaled by a percentage. Version 2 took a factor in its place, and
 * version 3 gained a shift and an optional input to add. */
typedef struct {
    int64_t percent;
} Scale1;

typedef struct {
    double factor, shift;
} Scale3;

static void upgrade_scale_3(Graph *g, const Node *old, Values *outputs)
{
    const Scale3 *was = old->attributes;
    Value *y = graph_shift(g, graph_scale(g, old->inputs[0], was->factor), was->shift);
    LIST_PUSH(g->arena, outputs, old->inputs[1] ? graph_add(g, y, old->inputs[1]) : y);
}

static void upgrade_scale_1(Graph *g, const Node *old, Values *outputs)
{
    Scale3 scale = {(double)((const Scale1 *)old->attributes)->percent / 100};
    Value *inputs[] = {old->inputs[0], NULL};
    upgrade_scale_3(g, &(Node){.attributes = &scale, .inputs = inputs}, outputs);
}

const FormerOp former_ops[] = {
    {{"scale", 3, 1, 2,
      ATTRIBUTES(Scale3, FIELD(Scale3, factor, REAL), FIELD(Scale3, shift, REAL))},
     upgrade_scale_3},
    {{"scale", 1, 1, 1, ATTRIBUTES(Scale1, FIELD(Scale1, percent, INT))}, upgrade_scale_1},
    {{0}},
};

const Addition op_additions[] = {
    {"scale", 3, .field = "shift", &(const double){0.25}},
    {"scale", 3, .input = 1},
    {"conv", 2, .field = "groups", &(const int64_t){1}},
    {"conv", 2, .input = 2},
    {0},
};

static Graph *new_graph(int64_t channels)
{
    Graph *g = graph_new(arena, error);
    graph_input(g, "x", (Type){DTYPE_FLOAT32, SHAPE(dim_of(1), dim_of(channels), dim_of(1))});
    return g;
}

/* Stores the graph's last value, and reads the graph back. */
static const Graph *round_trip(Graph *g, int *version)
{
    graph_output(g, "y", g->values.items[g->values.count - 1]);
    File file;
    bytecode_write(scratch_path("model.bin"), &(Bundle){g}, error);
    file_read(arena, scratch_path("model.bin"), &file, error);
    assert_no_error();
    *version = ((const uint8_t *)memmem(file.data, file.size, "OPER", 4))[16];
    Bundle bundle;
    bytecode_read(arena, &file, store_new(arena), VERIFY_WEIGHTS, NULL, &bundle, error);
    return bundle.graph;
}

/* What a file says of 8, if the tch that wrote it had this op. -1 on error. */
static double answer(Op op, const void *attributes, int input_count, int version)
{
    op.infer = like_first_input;
    Graph *g = new_graph(1);
    Value *x = g->inputs.items[0];
    graph_apply(g, &op, attributes, input_count, (Value *[]){x, x});
    int stored;
    const Graph *read = round_trip(g, &stored);
    assert_int_equal(stored, version);
    Tensor input = tensor_wrap(DTYPE_FLOAT32, 3, (int64_t[]){1, 1, 1}, (float[]){8}), output;
    Context *context = context_new(arena, device_open_cpu(error), 1, error);
    bool has_run = !failed(error) && graph_run(arena, context, read, &input, &output, error);
    return has_run ? tensor_get(&output, 0) : -1;
}

static void an_upgrader_hands_its_node_to_the_next(void **state)
{
    assert_true(answer(former_ops[1].op, &(Scale1){50}, 1, 1) == 4);
}

static void a_former_op_has_its_own_additions(void **state)
{
    Op second = {"scale", 2, 1, 1, ATTRIBUTES(Scale3, FIELD(Scale3, factor, REAL))};
    assert_true(answer(second, &(Scale3){3}, 1, 2) == 24.25);
    assert_true(answer(former_ops[0].op, &(Scale3){3, 1}, 2, 3) == 33);
}

static void what_a_version_cannot_hold_is_refused(void **state)
{
    Op op = former_ops[0].op;
    op.version = 4;
    answer(op, &(Scale3){3, 1}, 1, 4);
    assert_error("it needs version 4 of the op 'scale'; a newer tch can read it");
    op.version = 1;
    answer(op, &(Scale3){3, 1}, 1, 1);
    assert_error("it needs the attribute 'factor' of the op 'scale'");
    answer((Op){"scale", 1, 1, 1}, NULL, 1, 1);
    assert_error("an op has the wrong fields");
    op = former_ops[1].op;
    op.inputs = 2;
    answer(op, &(Scale1){50}, 2, 1);
    assert_error("damaged");
}

static int conv_version(int64_t groups, bool has_bias)
{
    Graph *g = new_graph(2);
    Type weight = {DTYPE_FLOAT32, SHAPE(dim_of(2), dim_of(2 / groups), dim_of(1))};
    Value *w = graph_input(g, "w", weight);
    Value *bias = graph_input(g, "bias", (Type){DTYPE_FLOAT32, SHAPE(dim_of(2))});
    Window window = {INTS(1), INTS(1), INTS(1), INTS(0), INTS(0)};
    graph_conv(g, g->inputs.items[0], w, has_bias ? bias : NULL, window, groups);
    int version;
    const Graph *read = round_trip(g, &version);
    assert_no_error();
    const Node *node = read->nodes.items[0];
    assert_int_equal(((const ConvAttributes *)node->attributes)->groups, groups);
    assert_int_equal(node->inputs[2] != NULL, has_bias);
    return version;
}

static void an_addition_is_stored_only_where_it_is_needed(void **state)
{
    assert_int_equal(conv_version(1, false), 1);
    assert_int_equal(conv_version(2, false), 2);
    assert_int_equal(conv_version(1, true), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(an_upgrader_hands_its_node_to_the_next),
        UNIT_TEST(a_former_op_has_its_own_additions),
        UNIT_TEST(what_a_version_cannot_hold_is_refused),
        UNIT_TEST(an_addition_is_stored_only_where_it_is_needed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
