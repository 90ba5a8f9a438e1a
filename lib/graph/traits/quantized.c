/* The passages to and from bytes. They are spelt on float32, which has the vector loops. */
#include "graph/quantized.h"
#include "graph/ops.h"
#include "graph/traits.h"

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

DECOMPOSITION(quantize)
{
    Levels levels = levels_of(node, in);
    const Shape *shape = &in[0]->type.shape;
    DType dtype = levels.zero->type.dtype;
    double least = dtype == DTYPE_INT8 ? INT8_MIN : 0;
    Value *steps = graph_div(g, in[0], graph_spread_levels(g, levels.scale, shape, levels.along));
    Value *y = graph_add(g, graph_unary(g, SCALAR_ROUND, steps),
                         graph_spread_levels(g, levels.zero, shape, levels.along));
    y = graph_binary(g, SCALAR_MAXIMUM, y, graph_scalar(g, least));
    y = graph_binary(g, SCALAR_MINIMUM, y, graph_scalar(g, least + UINT8_MAX));
    out[0] = graph_cast(g, y, dtype);
}

DECOMPOSITION(dequantize)
{
    Levels levels = levels_of(node, in);
    Value *x = graph_cast(g, in[0], DTYPE_FLOAT32);
    if (levels.along.nibbles)
        x = graph_unpack_nibbles(g, x);
    const Shape *shape = &x->type.shape;
    if (levels.zero)
        x = graph_sub(g, x, graph_spread_levels(g, levels.zero, shape, levels.along));
    out[0] = graph_mul(g, x, graph_spread_levels(g, levels.scale, shape, levels.along));
}

const Traits quantized_traits[] = {
    {&op_quantize, level_axis, .decomposition = quantize},
    {&op_dequantize, level_axis, .decomposition = dequantize},
    {0},
};
