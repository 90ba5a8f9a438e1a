/* Quantisation in plain arithmetic. All of it is on float32, which has the vector loops. */
#include "graph/quantized.h"

#include "graph/ops.h"

Value *graph_quantize(Graph *g, Value *x, Levels levels)
{
    return graph_apply(g, &op_quantize, &levels.along, VALUES(x, levels.scale, levels.zero));
}

Value *graph_dequantize(Graph *g, Value *bytes, Levels levels)
{
    return graph_apply(g, &op_dequantize, &levels.along, VALUES(bytes, levels.scale, levels.zero));
}

Levels graph_plain_levels(Graph *g, double scale, double zero)
{
    return (Levels){graph_full(g, (Shape){0}, DTYPE_FLOAT32, scale),
                    graph_full(g, (Shape){0}, DTYPE_UINT8, zero)};
}

Levels levels_of(const Node *node, Value *const *inputs)
{
    return (Levels){inputs[1], inputs[2], *(const QuantizeAttributes *)node->attributes};
}

Value *graph_spread_levels(Graph *g, Value *numbers, const Shape *shape, QuantizeAttributes along)
{
    int axis = (int)along.axis;
    numbers = graph_cast(g, numbers, DTYPE_FLOAT32);
    if (!along.block) {
        for (int i = axis + 1; value_rank(numbers) && i < shape->rank; i++)
            numbers = graph_unsqueeze(g, numbers, -1);
        return numbers;
    }
    if (dim_is(value_dim(numbers, axis), 1))
        return numbers;
    Value *blocks = graph_unsqueeze(g, numbers, axis + 1);
    Shape repeated = blocks->type.shape;
    repeated.dims[(axis + 1) % MAX_RANK] = dim_of(along.block);
    Value *all = graph_flatten(g, graph_expand(g, blocks, repeated), axis, axis + 1);
    return graph_narrow(g, all, axis, dim_of(0), shape->dims[axis]);
}

/* Adds `amount` where `condition` holds. */
static Value *shift_where(Graph *g, Value *x, Value *condition, double amount)
{
    return graph_where(g, condition, graph_shift(g, x, amount), x);
}

Value *graph_pack_nibbles(Graph *g, Value *numbers)
{
    Value *x = graph_cast(g, numbers, DTYPE_FLOAT32);
    x = shift_where(g, x, graph_less(g, x, graph_scalar(g, 0)), 16);
    Value *pairs =
        graph_unflatten(g, x, -1, SHAPE(dim_floor_div(value_dim(x, -1), dim_of(2)), dim_of(2)));
    Value *low = graph_select(g, pairs, -1, dim_of(0)),
          *high = graph_select(g, pairs, -1, dim_of(1));
    return graph_cast(g, graph_multiply_add(g, high, graph_scalar(g, 16), low), DTYPE_UINT8);
}

Value *graph_unpack_nibbles(Graph *g, Value *pairs)
{
    Value *high = graph_unary(g, SCALAR_FLOOR, graph_scale(g, pairs, 1.0 / 16));
    Value *low = graph_multiply_add(g, high, graph_scalar(g, -16), pairs);
    Value *x = graph_flatten(g, graph_stack(g, -1, VALUES(low, high)), -2, -1);
    return shift_where(g, x, graph_less(g, graph_scalar(g, 7), x), -16);
}
