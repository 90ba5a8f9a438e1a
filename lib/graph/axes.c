/* One rule for each kind of op. An op with none mixes everything. */
#include "graph/axes.h"

#include "tensor/check.h"
#include "tensor/complex.h"
#include "tensor/fourier.h"
#include "tensor/quantized.h"

typedef int Rule(const Node *node, int input, int axis);

static int broadcast_axis(const Node *node, int input, int axis)
{
    const Value *x = node->inputs[input];
    int from_end = axis - value_rank(node->outputs[0]);
    return dim_is(value_dim(x, from_end), 1) ? WHOLE : from_end + value_rank(x);
}

static int permuted_axis(const Node *node, int input, int axis)
{
    return (int)((const PermuteAttributes *)node->attributes)->order.items[axis];
}

static int reshaped_axis(const Node *node, int input, int axis)
{
    const Shape *from = &node->inputs[input]->type.shape, *to = &node->outputs[0]->type.shape;
    for (int i = 0; i < from->rank; i++)
        if (dim_equal(from->dims[i], to->dims[axis]) &&
            dim_equal(shape_product(from, 0, i), shape_product(to, 0, axis)))
            return i;
    return WHOLE;
}

static int unsliced_axis(const Node *node, int input, int axis)
{
    return axis == ((const SliceAttributes *)node->attributes)->axis ? WHOLE : axis;
}

static int unjoined_axis(const Node *node, int input, int axis)
{
    return axis == ((const AxisAttributes *)node->attributes)->axis ? WHOLE : axis;
}

static int selected_axis(const Node *node, int input, int axis)
{
    int first = (int)((const AxisAttributes *)node->attributes)->axis;
    int end = first + value_rank(node->inputs[1]);
    if (axis >= first && axis < end)
        return input == 1 ? axis - first : WHOLE;
    return input == 1 ? WHOLE : axis < first ? axis : axis - end + first + 1;
}

static int sample_axis(const Node *node, int input, int axis)
{
    return input == 0 && axis == 0 ? axis : WHOLE;
}

static int row_axis(const Node *node, int input, int axis)
{
    return input == 0 && axis < value_rank(node->outputs[0]) - 1 ? axis : WHOLE;
}

static int number_axis(const Node *node, int input, int axis)
{
    return axis < value_rank(node->inputs[input]) ? axis : WHOLE;
}

static int signal_axis(const Node *node, int input, int axis)
{
    return axis < value_rank(node->outputs[0]) - 2 ? axis : WHOLE;
}

static int unreduced_axis(const Node *node, int input, int axis)
{
    return dim_is(value_dim(node->outputs[0], axis), 1) ? WHOLE : axis;
}

static int matmul_axis(const Node *node, int input, int axis)
{
    int last = value_rank(node->outputs[0]) - 1, rank = value_rank(node->inputs[input]);
    if (axis == last)
        return input == 1 ? rank - 1 : WHOLE;
    return input == 0 || (rank > 2 && axis < last - 1) ? axis : WHOLE;
}

/* A causal query's place tells what it sees, so those are not alone. */
static int attention_axis(const Node *node, int input, int axis)
{
    enum { QUERIES = 2, MASK = 3 };
    bool causal = ((const AttentionAttributes *)node->attributes)->causal;
    return axis < QUERIES || (axis == QUERIES && !causal && (input == 0 || input == MASK)) ? axis
                                                                                           : WHOLE;
}

static int sequence_axis(const Node *node, int input, int axis)
{
    enum { X, H0 = 3, C0 };
    return axis != 1 ? WHOLE : input == X ? 1 : input == H0 || input == C0 ? 0 : WHOLE;
}

static int level_axis(const Node *node, int input, int axis)
{
    const QuantizeAttributes *along = node->attributes;
    if ((along->block && axis == along->axis) ||
        (along->nibbles && axis == value_rank(node->outputs[0]) - 1))
        return WHOLE;
    if (input == 0 || along->block)
        return axis;
    return value_rank(node->inputs[input]) && axis == along->axis ? 0 : WHOLE;
}

static Rule *rule_of(const Op *op)
{
    static const struct {
        const Op *op;
        Rule *rule;
    } rules[] = {
        {&op_elementwise, broadcast_axis},
        {&op_cast, broadcast_axis},
        {&op_detach, broadcast_axis},
        {&op_check, broadcast_axis},
        {&op_expand, broadcast_axis},
        {&op_permute, permuted_axis},
        {&op_reshape, reshaped_axis},
        {&op_slice, unsliced_axis},
        {&op_concat, unjoined_axis},
        {&op_index_select, selected_axis},
        {&op_reduce, unreduced_axis},
        {&op_view_as_real, number_axis},
        {&op_view_as_complex, number_axis},
        {&op_argsort, row_axis},
        {&op_cumsum, row_axis},
        {&op_fft, signal_axis},
        {&op_softmax, row_axis},
        {&op_layer_norm, row_axis},
        {&op_matmul, matmul_axis},
        {&op_conv, sample_axis},
        {&op_max_pool, sample_axis},
        {&op_max_pool_indices, sample_axis},
        {&op_avg_pool, sample_axis},
        {&op_batch_norm, sample_axis},
        {&op_conv_input_gradient, sample_axis},
        {&op_attention, attention_axis},
        {&op_recurrence, sequence_axis},
        {&op_quantize, level_axis},
        {&op_dequantize, level_axis},
    };
    for (int i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].op == op)
            return rules[i].rule;
    return NULL;
}

int node_input_axis(const Node *node, int input, int axis)
{
    Rule *rule = node->inputs[input] ? rule_of(node->op) : NULL;
    return rule ? rule(node, input, axis) : WHOLE;
}

int node_result_axis(const Node *node, int input, int axis)
{
    for (int result = 0; result < value_rank(node->outputs[0]); result++)
        if (node_input_axis(node, input, result) == axis)
            return result;
    return WHOLE;
}

const Node *graph_node_along(Graph *g, const Node *node, Value *const *inputs, int axis, Dim length)
{
    union {
        ShapeAttributes view;
        ConvAttributes conv;
    } changed;
    const void *attributes = &changed;
    Shape shape = node->outputs[0]->type.shape;
    shape.dims[axis] = length;
    if (node->op == &op_reshape || node->op == &op_expand) {
        changed.view = (ShapeAttributes){shape};
    } else if (node->op == &op_conv_input_gradient) {
        changed.conv = *(const ConvAttributes *)node->attributes;
        changed.conv.input = shape;
    } else {
        attributes = node->attributes;
    }
    return graph_node(g, node->op, attributes, node->input_count, inputs);
}
