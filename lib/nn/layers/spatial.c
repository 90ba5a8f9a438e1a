/* What the layers over signals, images and volumes share. */
#include "nn/layers/spatial.h"

#include "graph/control.h"
#include "nn/formulas.h"

#include <math.h>

/* ---- Arguments ---- */

static Object item_for_axis(Arguments *a, const char *name, int rank, int axis)
{
    Object given = arg(a, name);
    if (!object_is_sequence(given))
        return given;
    if (given.sequence->count != rank)
        return refuse(a, "%s's %s must be one number or %d of them, not %d", a->name, name, rank,
                      given.sequence->count);
    return given.sequence->items[axis];
}

Shape arg_spatial_sizes(Arguments *a, const char *name, int rank, const Value *x)
{
    Shape sizes = {rank};
    for (int i = 0; i < rank; i++) {
        Object size = item_for_axis(a, name, rank, i);
        sizes.dims[i] = x && size.kind == OBJECT_NONE ? value_dim(x, i - rank)
                                                      : object_as_dim(a->in, size, name);
        if (dim_at_most(sizes.dims[i], dim_of(0)))
            refuse(a, "%s's %s must be at least 1", a->name, name);
    }
    return sizes;
}

void arg_spatial_factors(Arguments *a, const char *name, int rank, double *factors)
{
    enum { MAX_FACTOR = 1 << 20 };
    for (int i = 0; i < rank; i++) {
        factors[i] = object_as_real(a->in, item_for_axis(a, name, rank, i), name);
        if (factors[i] > 0 && factors[i] <= MAX_FACTOR)
            continue;
        refuse(a, "%s's %s must be above 0 and at most %d, not %g", a->name, name, MAX_FACTOR,
               factors[i]);
        factors[i] = 1;
    }
}

Shape arg_trailing_sizes(Arguments *a, int rank)
{
    Shape given = arg_shape(a, "output_size"), sizes = {rank};
    if (given.rank < rank || given.rank > rank + 2)
        refuse(a, "%s's output_size must have from %d to %d sizes, not %d", a->name, rank, rank + 2,
               given.rank);
    for (int i = 0; i < rank; i++)
        sizes.dims[i] = refused(a) ? dim_of(1) : given.dims[given.rank - rank + i];
    return sizes;
}

Value *integers_as_doubles(Graph *g, Value *x)
{
    bool is_integer = !dtype_is_inexact(x->type.dtype) && x->type.dtype != DTYPE_BOOL;
    return is_integer ? graph_cast(g, x, DTYPE_FLOAT64) : x;
}

Object give_like_input(Arguments *a, Value *y)
{
    return give_unbatched(a, graph_cast(a->g, y, arg_tensor(a, "input")->type.dtype));
}

/* ---- Sizes and positions ---- */

Dim scaled_size(Graph *g, Dim size, double factor)
{
    if (dim_is_known(size))
        return dim_of((int64_t)fmin((double)size.constant * factor, 0x1p62));
    for (int64_t parts = 1; parts <= 1024; parts *= 2) {
        double whole = factor * (double)parts;
        if (whole == floor(whole))
            return dim_floor_div(dim_mul(size, dim_of((int64_t)whole)), dim_of(parts));
    }
    /* No ratio of integers rounds as this product does: 100 * 0.29 is less than 29. */
    Value *product = graph_scale(g, graph_cast(g, graph_size(g, size), DTYPE_FLOAT64), factor);
    return graph_measure(g, graph_cast(g, product, DTYPE_INT64));
}

Value *clamp_positions(Graph *g, Value *positions, Dim size)
{
    return clamp(g, graph_cast(g, positions, DTYPE_INT64), graph_integer(g, 0),
                 graph_size(g, dim_sub(size, dim_of(1))));
}

Shape sizes_from(const Value *x, int first)
{
    Shape sizes = {0};
    for (int axis = first; axis < value_rank(x); axis++)
        sizes.dims[sizes.rank++] = value_dim(x, axis);
    return sizes;
}

Shape with_sizes(const Value *x, int count, Shape sizes)
{
    Shape shape = {count + sizes.rank};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis < count ? value_dim(x, axis) : sizes.dims[axis - count];
    return shape;
}

Dim least_input_size(const Window *window, int i, Dim count)
{
    Dim steps = dim_mul(dim_sub(count, dim_of(1)), dim_of(window->stride.items[i]));
    Dim span = dim_mul(dim_of(window->dilation.items[i]), dim_of(window->size.items[i] - 1));
    int64_t padding = window->pad_before.items[i] + window->pad_after.items[i];
    return dim_add(dim_add(steps, span), dim_of(1 - padding));
}

Value *join_positions(Graph *g, Value *const *positions, Shape sizes)
{
    Value *joined = positions[0];
    for (int i = 1; i < sizes.rank; i++) {
        Value *outer = graph_unsqueeze(g, graph_unsqueeze(g, joined, -1), -3);
        Value *inner = graph_unsqueeze(g, graph_unsqueeze(g, positions[i], -2), -4);
        joined = graph_multiply_add(g, outer, graph_size(g, sizes.dims[i]), inner);
        joined = graph_flatten(g, graph_flatten(g, joined, -2, -1), -3, -2);
    }
    return joined;
}

/* ---- Filters ---- */

/* a x^3 + b x^2 + c x + d */
static Value *cubic(Graph *g, Value *x, double a, double b, double c, double d)
{
    Value *y = graph_shift(g, graph_scale(g, x, a), b);
    y = graph_shift(g, graph_mul(g, y, x), c);
    return graph_shift(g, graph_mul(g, y, x), d);
}

Value *filter_weight(Graph *g, Filter filter, Value *distance)
{
    if (filter.taps == 2)
        return graph_sub(g, graph_scalar(g, 1), distance);
    /* Keys's cubic convolution */
    double a = filter.overshoot;
    return graph_where(g, compare(g, distance, SCALAR_LESS, 1),
                       cubic(g, distance, a + 2, -a - 3, 0, 1),
                       cubic(g, distance, a, -5 * a, 8 * a, -4 * a));
}

Tap filter_tap(Graph *g, Filter filter, Value *point, int number)
{
    int offset = number + 1 - filter.taps / 2;
    Value *whole = graph_detach(g, graph_unary(g, SCALAR_FLOOR, point));
    Value *past = graph_shift(g, graph_sub(g, point, whole), -offset);
    /* The side is known, and an absolute value would have no slope at 0. */
    Value *distance = offset > 0 ? graph_unary(g, SCALAR_NEG, past) : past;
    return (Tap){graph_shift(g, whole, offset), filter_weight(g, filter, distance)};
}
