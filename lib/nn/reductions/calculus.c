/* Differences, derivatives and integrals of sampled functions. */
#include "nn/reductions/along.h"

static Object diff(Arguments *a)
{
    enum { MAX_ORDER = 1024 }; /* Each order adds nodes, and float64 overflows about here. */
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input"), *parts[3];
    int axis = arg_axis(a, "dim", x), count = 0;
    int64_t order = arg_int_from(a, "n", 0);
    if (!value_rank(x) || order > MAX_ORDER)
        return refuse(a, "diff expects at least 1 dimension, and an n of at most %d", MAX_ORDER);
    if (order && arg_given(a, "prepend"))
        parts[count++] = arg_tensor(a, "prepend");
    parts[count++] = x;
    if (order && arg_given(a, "append"))
        parts[count++] = arg_tensor(a, "append");
    x = graph_concat(g, axis, count, parts);
    for (int64_t i = 0; i < order; i++)
        x = differences(g, x, axis);
    return give(a, x);
}

/* A vector of coordinates, shaped to broadcast along an axis of `y`. */
static Value *coordinates_along(Arguments *a, Value *vector, const Value *y, int axis)
{
    if (value_rank(vector) != 1 || dims_differ(value_dim(vector, 0), value_dim(y, axis)))
        refuse(a, "%s expects a vector of %s coordinates but gets %s", a->name,
               dim_text(a, value_dim(y, axis)), value_shape_text(a->g, vector));
    return graph_reshape(a->g, vector, positions_along(a->g, y, axis)->type.shape);
}

/* ---- Derivatives ---- */

/* One position, counted from the first or from the last. */
static Value *from_edge(Graph *g, Value *x, int axis, bool is_last, int64_t distance)
{
    Dim start = is_last ? dim_sub(value_dim(x, axis), dim_of(distance + 1)) : dim_of(distance);
    return graph_narrow(g, x, axis, start, dim_of(1));
}

/* The slope at an edge: of the line through two samples, or of the parabola through three. */
static Value *edge_slope(Graph *g, Value *slopes, Value *steps, int axis, bool is_last, bool curved)
{
    Value *outer = from_edge(g, slopes, axis, is_last, 0);
    if (!curved)
        return outer;
    Value *step = from_edge(g, steps, axis, is_last, 0);
    Value *share = graph_div(g, step, graph_add(g, step, from_edge(g, steps, axis, is_last, 1)));
    Value *bend = graph_sub(g, outer, from_edge(g, slopes, axis, is_last, 1));
    return graph_multiply_add(g, share, bend, outer);
}

/* `spacing` is the distance between samples, or a vector of their coordinates. */
static Value *derivative(Arguments *a, Value *y, int axis, Value *spacing, bool curved)
{
    Graph *g = a->g;
    Value *rises = differences(g, y, axis), *steps, *slopes, *inner;
    spacing = graph_cast(g, spacing, y->type.dtype);
    if (value_rank(spacing)) {
        steps = differences(g, coordinates_along(a, spacing, y, axis), axis);
        slopes = graph_div(g, rises, steps);
        Value *before = trimmed(g, steps, axis, 0, 1), *after = trimmed(g, steps, axis, 1, 0);
        inner = graph_add(g, graph_mul(g, after, trimmed(g, slopes, axis, 0, 1)),
                          graph_mul(g, before, trimmed(g, slopes, axis, 1, 0)));
        inner = graph_div(g, inner, graph_add(g, before, after));
    } else {
        steps = graph_expand(g, spacing, rises->type.shape);
        slopes = graph_div(g, rises, spacing);
        inner = graph_sub(g, trimmed(g, y, axis, 2, 0), trimmed(g, y, axis, 0, 2));
        inner = graph_div(g, inner, graph_scale(g, spacing, 2));
    }
    Value *first = edge_slope(g, slopes, steps, axis, false, curved);
    return graph_concat(g, axis,
                        VALUES(first, inner, edge_slope(g, slopes, steps, axis, true, curved)));
}

static Object gradient(Arguments *a)
{
    Graph *g = a->g;
    Value *y = floated(g, arg_tensor(a, "input"));
    Ints axes = arg_ints(a, "dim", 0);
    for (int axis = 0; !arg_given(a, "dim") && axis < value_rank(y); axis++)
        axes.items[axes.count++] = axis;
    Object spacing = arg_given(a, "spacing") ? arg(a, "spacing") : object_int(1);
    if (object_is_sequence(spacing) && spacing.sequence->count != axes.count)
        return refuse(a, "spacing must be a number, or have an item for each of the %d dimensions",
                      axes.count);
    int64_t order = arg_int(a, "edge_order");
    if (order != 1 && order != 2)
        return refuse(a, "edge_order must be 1 or 2, not %" PRId64, order);
    Object results[MAX_RANK];
    for (int i = 0; i < axes.count; i++) {
        int axis = graph_axis(g, axes.items[i], value_rank(y));
        if (dim_at_most(value_dim(y, axis), dim_of(order)))
            return refuse(a, "gradient expects more than %d samples along dimension %d of %s",
                          (int)order, axis, value_shape_text(g, y));
        Object item = object_is_sequence(spacing) ? spacing.sequence->items[i] : spacing;
        Value *step = object_as_operand(a->in, item, "spacing");
        Value *slope = derivative(a, graph_widen(g, y), axis, step, order == 2);
        results[i] = give(a, graph_cast(g, slope, graph_result_dtype(VALUES(y, step))));
    }
    return object_tuple(a->in, axes.count, results);
}

/* ---- Integrals ---- */

enum { TOTAL, RUNNING };

static Value *trapezoid_widths(Arguments *a, const Value *y, int axis)
{
    if (!arg_given(a, "x"))
        return arg_given(a, "dx") ? arg_operand(a, "dx") : graph_integer(a->g, 1);
    if (arg_given(a, "dx"))
        refuse(a, "%s takes x or dx, not both", a->name);
    Value *x = arg_tensor(a, "x");
    if (value_rank(x) == 1)
        x = coordinates_along(a, x, y, axis);
    for (int rank = value_rank(x); rank < value_rank(y); rank++)
        x = graph_unsqueeze(a->g, x, 0);
    return differences(a->g, x, axis);
}

static Object trapezoid(Arguments *a)
{
    Graph *g = a->g;
    Value *y = arg_tensor(a, "y");
    int axis = arg_axis(a, "dim", y);
    if (!value_rank(y) || y->type.dtype == DTYPE_BOOL)
        return refuse(a, "%s expects a sequence of numbers but gets %s", a->name,
                      type_text(a->arena, &y->type));
    Value *widths = trapezoid_widths(a, y, axis);
    Value *heights = graph_add(g, trimmed(g, y, axis, 0, 1), trimmed(g, y, axis, 1, 0));
    Value *areas = graph_mul(g, heights, widths);
    Value *doubled = a->row->tag == RUNNING ? graph_cumsum(g, areas, axis)
                                            : graph_sum(g, areas, INTS(axis), DROP_DIMS);
    return give(a, graph_scale(g, doubled, 0.5));
}

static const Native methods[] = {{"diff(input, n=1, dim=-1, prepend=None, append=None)", diff},
                                 {0}};

static const Native functions[] = {
    {"gradient(input, *, spacing=None, dim=None, edge_order=1)", gradient},
    {"trapezoid(y, x=None, *, dx=None, dim=-1)", trapezoid, TOTAL},
    {"trapz(y, x=None, *, dx=None, dim=-1)", trapezoid, TOTAL},
    {"cumulative_trapezoid(y, x=None, *, dx=None, dim=-1)", trapezoid, RUNNING},
    {0},
};

const Table calculus_tables[] = {{IN_TORCH_AND_TENSOR, methods}, {IN_TORCH, functions}, {0}};
