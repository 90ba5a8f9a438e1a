/* Sums, means and other reductions over axes. */
#include "graph/complex.h"
#include "graph/ops.h"

#include <math.h>

/* The axes as a set of bits. */
static unsigned choose_axes(Graph *g, const Value *x, Ints axes)
{
    unsigned chosen = axes.count ? 0 : ~0U;
    for (int i = 0; i < axes.count; i++) {
        int axis = graph_axis(g, axes.items[i], value_rank(x));
        if (chosen >> axis & 1)
            graph_fail(g, "dimension %d is listed twice", axis);
        chosen |= 1U << axis;
    }
    return chosen;
}

Value *graph_reduce(Graph *g, Scalar function, Value *x, Ints axes, KeepDims keep)
{
    unsigned chosen = choose_axes(g, x, axes);
    ReduceAttributes reduce = {.function = function};
    Shape rest = {0};
    for (int axis = 0; axis < value_rank(x); axis++) {
        if (!(chosen >> axis & 1))
            rest.dims[rest.rank++] = value_dim(x, axis);
        else if (!dim_is(value_dim(x, axis), 1))
            reduce.axes.items[reduce.axes.count++] = axis;
    }
    if ((function == SCALAR_ADD || function == SCALAR_MUL) && !dtype_is_inexact(x->type.dtype))
        x = graph_cast(g, x, DTYPE_INT64);
    if (reduce.axes.count)
        x = graph_apply(g, &op_reduce, &reduce, VALUES(x));
    return keep == KEEP_DIMS ? x : graph_reshape(g, x, rest);
}

Value *graph_sum(Graph *g, Value *x, Ints axes, KeepDims keep)
{
    return graph_reduce(g, SCALAR_ADD, x, axes, keep);
}

/* How many elements go into each result. */
static Value *count_along(Graph *g, const Value *x, Ints axes)
{
    unsigned chosen = choose_axes(g, x, axes);
    Dim count = dim_of(1);
    for (int axis = 0; axis < value_rank(x); axis++)
        if (chosen >> axis & 1)
            count = dim_mul(count, value_dim(x, axis));
    return graph_size(g, count);
}

Value *graph_mean(Graph *g, Value *x, Ints axes, KeepDims keep)
{
    if (!dtype_is_inexact(x->type.dtype))
        return graph_fail(g,
                          "mean needs floating-point numbers but gets %s; convert them with "
                          ".float()",
                          dtype_names[x->type.dtype]);
    Value *total = graph_sum(g, graph_widen(g, x), axes, keep);
    return graph_cast(g, graph_div(g, total, count_along(g, x, axes)), x->type.dtype);
}

Value *graph_variance(Graph *g, Value *x, Ints axes, double correction, KeepDims keep)
{
    Value *wide = graph_widen(g, x);
    Value *deviation = graph_sub(g, wide, graph_mean(g, wide, axes, KEEP_DIMS));
    Value *freedom = count_along(g, x, axes);
    if (correction != 0)
        freedom = graph_unary(g, SCALAR_RELU, graph_shift(g, freedom, -correction));
    Value *squares =
        graph_sum(g, graph_real(g, graph_mul(g, deviation, graph_conj(g, deviation))), axes, keep);
    return graph_cast(g, graph_div(g, squares, freedom), dtype_real(x->type.dtype));
}

/* The maximum, or minus infinity where there are no elements. The axes stay. */
static Value *supremum(Graph *g, Value *x, Ints axes)
{
    unsigned chosen = choose_axes(g, x, axes);
    for (int axis = 0; axis < value_rank(x); axis++)
        if (chosen >> axis & 1 && !dim_at_most(dim_of(1), value_dim(x, axis)))
            x = graph_pad(g, x, axis, dim_of(0), dim_of(1), -INFINITY);
    return graph_reduce(g, SCALAR_MAXIMUM, x, axes, KEEP_DIMS);
}

Value *graph_log_sum_exp(Graph *g, Value *x, Ints axes, KeepDims keep)
{
    Value *wide = graph_widen(g, x);
    /* The shift that keeps exp in range must be finite, or it would make NaNs. */
    Value *highest = graph_detach(g, supremum(g, graph_real(g, wide), axes));
    Value *shift = graph_where(g, graph_is_finite(g, highest), highest, graph_integer(g, 0));
    Value *total = graph_sum(g, graph_unary(g, SCALAR_EXP, graph_sub(g, wide, shift)), axes, keep);
    Value *y =
        graph_add(g, graph_unary(g, SCALAR_LOG, total), graph_reshape(g, shift, total->type.shape));
    return graph_cast(g, y, x->type.dtype);
}

Dim count_a_channel(const Value *x)
{
    return dim_mul(value_dim(x, 0), shape_product(&x->type.shape, 2, value_rank(x)));
}

Ints axes_but_channels(const Value *x)
{
    Ints axes = INTS(0);
    for (int axis = 2; axis < value_rank(x); axis++)
        axes.items[axes.count++] = axis;
    return axes;
}

Value *graph_sum_to(Graph *g, Value *x, const Shape *shape)
{
    Ints axes = {0};
    for (int axis = 0, added = value_rank(x) - shape->rank; axis < value_rank(x); axis++)
        if (axis < added || dim_is(shape->dims[axis - added], 1))
            axes.items[axes.count++] = axis;
    return graph_reshape(g, axes.count ? graph_sum(g, x, axes, KEEP_DIMS) : x, *shape);
}
