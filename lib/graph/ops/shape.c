/* Views, joins and picks: all that rearranges elements. */
#include "graph/ops.h"

#include <inttypes.h>

int graph_axis(Graph *g, int64_t axis, int rank)
{
    int count = rank ? rank : 1; /* PyTorch lets a scalar pass for a vector. */
    if (axis >= -count && axis < count)
        return (int)(axis < 0 ? axis + count : axis);
    graph_fail(g, "dimension %" PRId64 " is out of range; use one from %d to %d", axis, -count,
               count - 1);
    return 0;
}

/* `shape` with the axes from `first` up to `end` replaced by those of `middle`. */
static Shape splice(Graph *g, const Shape *shape, int first, int end, Shape middle)
{
    Shape result = {0};
    if (shape->rank - (end - first) + middle.rank > MAX_RANK)
        graph_fail(g, "a tensor cannot have more than %d dimensions", MAX_RANK);
    if (failed(g->error))
        return result;
    for (int i = 0; i < first; i++)
        result.dims[result.rank++] = shape->dims[i];
    for (int i = 0; i < middle.rank; i++)
        result.dims[result.rank++] = middle.dims[i];
    for (int i = end; i < shape->rank; i++)
        result.dims[result.rank++] = shape->dims[i];
    return result;
}

/* Puts in the place of a -1 whatever makes the product `count`. */
static Shape complete(Graph *g, Shape shape, Dim count, const Value *x)
{
    int missing = -1;
    Dim others = dim_of(1);
    for (int i = 0; i < shape.rank; i++) {
        if (missing < 0 && dim_is(shape.dims[i], -1))
            missing = i;
        else
            others = dim_mul(others, shape.dims[i]);
    }
    if (missing < 0)
        return shape;
    Dim quotient = dim_floor_div(count, others);
    if (!dim_is_valid(quotient) || dim_at_most(others, dim_of(0)) ||
        (dim_is_known(count) && dim_is_known(others) && count.constant % others.constant))
        graph_fail(g, "no size in place of -1 makes %s fit %s", shape_text(g->arena, &shape),
                   value_shape_text(g, x));
    shape.dims[missing] = quotient;
    return shape;
}

Value *graph_reshape(Graph *g, Value *x, Shape shape)
{
    Dim count = shape_count(&x->type.shape);
    shape = complete(g, shape, count, x);
    const Node *earlier = value_made_by(x, &op_reshape);
    if (earlier && dim_equal(shape_count(&earlier->inputs[0]->type.shape), count) &&
        dim_equal(shape_count(&shape), count))
        x = earlier->inputs[0];
    if (shape_equal(&x->type.shape, &shape) && !x->weak)
        return x;
    return graph_apply(g, &op_reshape, &(ShapeAttributes){shape}, VALUES(x));
}

Value *graph_flatten(Graph *g, Value *x, int64_t first, int64_t last)
{
    const Shape *shape = &x->type.shape;
    int start = graph_axis(g, first, shape->rank), end = graph_axis(g, last, shape->rank) + 1;
    if (start >= end)
        return graph_fail(g, "cannot flatten from dimension %d back to %d", start, end - 1);
    end = shape->rank ? end : 0;
    return graph_reshape(g, x,
                         splice(g, shape, start, end, SHAPE(shape_product(shape, start, end))));
}

Value *graph_unflatten(Graph *g, Value *x, int64_t axis, Shape sizes)
{
    int at = graph_axis(g, axis, value_rank(x));
    sizes = complete(g, sizes, value_dim(x, at), x);
    return graph_reshape(g, x, splice(g, &x->type.shape, at, value_rank(x) ? at + 1 : 0, sizes));
}

Value *graph_unsqueeze(Graph *g, Value *x, int64_t axis)
{
    int at = graph_axis(g, axis, value_rank(x) + 1);
    return graph_reshape(g, x, splice(g, &x->type.shape, at, at, SHAPE(dim_of(1))));
}

Value *graph_squeeze(Graph *g, Value *x, int64_t axis)
{
    return graph_unflatten(g, x, axis, (Shape){0});
}

Value *graph_expand(Graph *g, Value *x, Shape shape)
{
    int added = shape.rank - value_rank(x);
    if (added < 0)
        return graph_fail(g, "cannot expand %s to %s, which has fewer dimensions",
                          value_shape_text(g, x), shape_text(g->arena, &shape));
    Shape padded = {.rank = shape.rank};
    for (int i = 0; i < shape.rank; i++) {
        padded.dims[i] = value_dim(x, i - shape.rank);
        if (i >= added && dim_is(shape.dims[i], -1))
            shape.dims[i] = padded.dims[i];
    }
    x = graph_reshape(g, x, padded);
    if (shape_equal(&padded, &shape))
        return x;
    return graph_apply(g, &op_expand, &(ShapeAttributes){shape}, VALUES(x));
}

static Ints identity_order(int rank)
{
    Ints order = {.count = rank};
    for (int i = 0; i < rank; i++)
        order.items[i] = i;
    return order;
}

Value *graph_permute(Graph *g, Value *x, Ints order)
{
    const Node *earlier = value_made_by(x, &op_permute);
    unsigned seen = 0;
    for (int i = 0; i < order.count; i++) {
        order.items[i] = graph_axis(g, order.items[i], value_rank(x));
        seen |= 1U << order.items[i];
    }
    bool sound = order.count == value_rank(x) && seen + 1 == 1U << order.count;
    if (earlier && sound) {
        const Ints *before = &((const PermuteAttributes *)earlier->attributes)->order;
        for (int i = 0; i < order.count; i++)
            order.items[i] = before->items[order.items[i]];
        x = earlier->inputs[0];
    }
    bool unchanged = sound;
    for (int i = 0; i < order.count; i++)
        unchanged = unchanged && order.items[i] == i;
    return unchanged ? x : graph_apply(g, &op_permute, &(PermuteAttributes){order}, VALUES(x));
}

Value *graph_unpermute(Graph *g, Value *x, Ints order)
{
    Ints inverse = {order.count};
    for (int axis = 0; axis < order.count; axis++)
        inverse.items[order.items[axis]] = axis;
    return graph_permute(g, x, inverse);
}

Value *graph_transpose(Graph *g, Value *x, int64_t a, int64_t b)
{
    Ints order = identity_order(value_rank(x));
    int first = graph_axis(g, a, order.count), second = graph_axis(g, b, order.count);
    order.items[first] = second;
    order.items[second] = first;
    return graph_permute(g, x, order);
}

Value *graph_move_axis(Graph *g, Value *x, int64_t from, int64_t to)
{
    Ints order = {.count = value_rank(x)};
    int source = graph_axis(g, from, order.count), target = graph_axis(g, to, order.count);
    for (int i = 0; i < order.count; i++) {
        int other = i - (i > target);
        order.items[i] = i == target ? source : other + (other >= source);
    }
    return graph_permute(g, x, order);
}

Value *graph_along_channels(Graph *g, Value *vector, int rank)
{
    Shape shape = SHAPE(value_dim(vector, 0));
    while (shape.rank < rank - 1)
        shape.dims[shape.rank++] = dim_of(1);
    return graph_reshape(g, vector, shape);
}

Value *graph_slice(Graph *g, Value *x, SliceAttributes slice)
{
    slice.axis = graph_axis(g, slice.axis, value_rank(x));
    if (value_rank(x) && slice.step == 1 && dim_is(slice.start, 0) &&
        dim_equal(slice.length, value_dim(x, (int)slice.axis)))
        return x;
    return graph_apply(g, &op_slice, &slice, VALUES(x));
}

Value *graph_slice_positions(Graph *g, SliceAttributes slice)
{
    return graph_multiply_add(g, graph_arange(g, slice.length), graph_integer(g, slice.step),
                              graph_size(g, slice.start));
}

Value *graph_narrow(Graph *g, Value *x, int64_t axis, Dim start, Dim length)
{
    return graph_slice(g, x, (SliceAttributes){axis, start, length, 1});
}

Value *graph_select(Graph *g, Value *x, int64_t axis, Dim index)
{
    return graph_squeeze(g, graph_narrow(g, x, axis, index, dim_of(1)), axis);
}

Value *graph_flip(Graph *g, Value *x, int64_t axis)
{
    Dim size = value_dim(x, graph_axis(g, axis, value_rank(x)));
    if (dim_at_most(size, dim_of(1)))
        return x;
    return graph_slice(g, x, (SliceAttributes){axis, dim_sub(size, dim_of(1)), size, -1});
}

Value *graph_concat(Graph *g, int64_t axis, int count, Value *const *parts)
{
    if (count < 1)
        return graph_fail(g, "there is nothing to join: the list of tensors is empty");
    DType dtype = graph_result_dtype(count, parts);
    Value **inputs = NEW_ARRAY(g->arena, Value *, count);
    for (int i = 0; i < count; i++)
        inputs[i] = graph_cast(g, parts[i], dtype);
    AxisAttributes along = {graph_axis(g, axis, value_rank(parts[0]))};
    return count == 1 && value_rank(parts[0]) ? inputs[0]
                                              : graph_apply(g, &op_concat, &along, count, inputs);
}

Value *graph_stack(Graph *g, int64_t axis, int count, Value *const *parts)
{
    Value **slabs = NEW_ARRAY(g->arena, Value *, count);
    for (int i = 0; i < count; i++)
        slabs[i] = graph_unsqueeze(g, parts[i], axis);
    return graph_concat(g, axis, count, slabs);
}

Value *graph_pad(Graph *g, Value *x, int64_t axis, Dim before, Dim after, double number)
{
    int at = graph_axis(g, axis, value_rank(x)), count = 0;
    Value *parts[3];
    for (int side = 0; side < 2; side++) {
        Shape shape = x->type.shape;
        shape.dims[at] = side ? after : before;
        if (side)
            parts[count++] = x;
        if (!dim_is(shape.dims[at], 0))
            parts[count++] = graph_full(g, shape, x->type.dtype, number);
    }
    return graph_concat(g, at, count, parts);
}

Value *graph_index_select(Graph *g, Value *x, int64_t axis, Value *indices)
{
    DType dtype = indices->type.dtype;
    if (dtype == DTYPE_BOOL || dtype_is_inexact(dtype))
        return graph_fail(g, "indices must be integers, not %s; convert them with .long()",
                          dtype_names[dtype]);
    AxisAttributes along = {graph_axis(g, axis, value_rank(x))};
    return graph_apply(g, &op_index_select, &along, VALUES(x, graph_cast(g, indices, DTYPE_INT64)));
}

Value *graph_index_add(Graph *g, Value *x, int64_t axis, Value *indices, Value *rows)
{
    AxisAttributes along = {graph_axis(g, axis, value_rank(x))};
    return graph_apply(g, &op_index_add, &along, VALUES(x, indices, rows));
}

Value *graph_index_put(Graph *g, Value *x, int64_t axis, Value *indices, Value *rows)
{
    AxisAttributes along = {graph_axis(g, axis, value_rank(x))};
    return graph_apply(g, &op_index_put, &along, VALUES(x, indices, rows));
}
