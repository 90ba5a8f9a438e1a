/* Composites that more than one family uses. */
#include "nn/formulas.h"
#include "graph/complex.h"

#include <math.h>

/* ---- Random numbers ---- */

Value *draw(Arguments *a, DrawAttributes numbers)
{
    Graph *g = a->g;
    if (dtype_is_complex(numbers.dtype) && numbers.shape.rank < MAX_RANK) {
        numbers.dtype = dtype_real(numbers.dtype);
        numbers.shape.dims[numbers.shape.rank++] = dim_of(2);
        numbers.b /= numbers.distribution == DISTRIBUTION_NORMAL ? M_SQRT2 : 1;
        return graph_view_as_complex(g, draw(a, numbers));
    }
    if (!dtype_is_float(numbers.dtype))
        return graph_fail(g, "%s draws floats, not %s", a->name, dtype_names[numbers.dtype]);
    if (a->generator)
        return graph_draw(g, a->generator, numbers);
    Value *x = graph_random(g, a->store, numbers.shape, numbers.dtype, numbers.distribution);
    double scale = numbers.distribution == DISTRIBUTION_UNIFORM ? numbers.b - numbers.a : numbers.b;
    if (scale == 1 && numbers.a == 0)
        return x;
    return graph_shift(g, graph_scale(g, x, scale), numbers.a);
}

Value *dropout_mask(Arguments *a, Shape shape, DType dtype, double p)
{
    Graph *g = a->g;
    Value *u = draw(a, (DrawAttributes){shape, DTYPE_FLOAT32, DISTRIBUTION_UNIFORM, 0, 1});
    Value *kept = graph_cast(g, compare(g, u, SCALAR_LESS, 1 - p), dtype);
    return p < 1 ? graph_scale(g, kept, 1 / (1 - p)) : kept;
}

/* ---- Dtypes and axes ---- */

Value *floated(Graph *g, Value *x)
{
    return dtype_is_inexact(x->type.dtype) ? x : graph_cast(g, x, DTYPE_FLOAT32);
}

Value *flattened(Graph *g, Value *x)
{
    return graph_flatten(g, x, 0, -1);
}

Value *trimmed(Graph *g, Value *x, int axis, int64_t head, int64_t tail)
{
    Dim size = value_dim(x, axis);
    Dim length = dim_max(dim_sub(size, dim_of(head + tail)), dim_of(0));
    return graph_narrow(g, x, axis, dim_min(dim_of(head), size), length);
}

Value *differences(Graph *g, Value *x, int axis)
{
    Scalar function = x->type.dtype == DTYPE_BOOL ? SCALAR_NOT_EQUAL : SCALAR_SUB;
    return graph_binary(g, function, trimmed(g, x, axis, 1, 0), trimmed(g, x, axis, 0, 1));
}

Value *starts_run(Graph *g, Value *indices)
{
    Value *shifted = graph_pad(g, indices, 0, dim_of(1), dim_of(0), -1);
    return graph_binary(g, SCALAR_NOT_EQUAL, indices,
                        graph_narrow(g, shifted, 0, dim_of(0), value_dim(indices, 0)));
}

/* ---- Elementwise. These choose by `where`, as maximum and minimum would halve the gradient at a
 * tie. ---- */

static Value *number_like(Graph *g, const Value *x, double number)
{
    return graph_full(g, (Shape){0}, x->type.dtype, number);
}

Value *test_nan(Graph *g, Value *x)
{
    return graph_binary(g, SCALAR_NOT_EQUAL, x, x);
}

Value *compare(Graph *g, Value *x, Scalar test, double number)
{
    return graph_binary(g, test, x, number_like(g, x, number));
}

Value *fill_where(Graph *g, Value *x, Value *mask, double number)
{
    return graph_where(g, mask, number_like(g, x, number), x);
}

Value *fill_unless(Graph *g, Value *x, Value *mask, double number)
{
    return graph_where(g, mask, x, number_like(g, x, number));
}

Value *clamp(Graph *g, Value *x, Value *least, Value *most)
{
    if (least)
        x = graph_where(g, graph_less(g, x, least), least, x);
    return most ? graph_where(g, graph_less(g, most, x), most, x) : x;
}

/* min(x, 0) - log(1 + exp(-|x|)) */
Value *log_sigmoid(Graph *g, Value *x)
{
    Value *negative = compare(g, x, SCALAR_LESS, 0);
    Value *exponent = graph_where(g, negative, x, graph_unary(g, SCALAR_NEG, x));
    return graph_sub(g, fill_unless(g, x, negative, 0),
                     graph_unary(g, SCALAR_LOG1P, graph_unary(g, SCALAR_EXP, exponent)));
}

Value *root(Graph *g, Value *x, double degree)
{
    Value *zero = compare(g, x, SCALAR_EQUAL, 0);
    Value *safe = fill_where(g, x, zero, 1);
    Value *y = degree == 2 ? graph_unary(g, SCALAR_SQRT, safe)
                           : graph_binary(g, SCALAR_POW, safe, graph_scalar(g, 1 / degree));
    return fill_where(g, y, zero, 0);
}

Value *vector_norm(Graph *g, Value *x, double p, Ints axes, KeepDims keep)
{
    x = value_is_complex(x) ? graph_unary(g, SCALAR_ABS, x) : x;
    if (p == 2)
        return root(g, graph_sum(g, graph_mul(g, x, x), axes, keep), 2);
    if (p == 0)
        return graph_sum(g, graph_cast(g, compare(g, x, SCALAR_NOT_EQUAL, 0), x->type.dtype), axes,
                         keep);
    Value *size = graph_unary(g, SCALAR_ABS, x);
    if (p == 1)
        return graph_sum(g, size, axes, keep);
    if (isinf(p))
        return graph_reduce(g, p > 0 ? SCALAR_MAXIMUM : SCALAR_MINIMUM, size, axes, keep);
    if (p < 1) /* The slope at 0 is infinite, and PyTorch takes it as 0. */
        size = fill_where(g, size, compare(g, size, SCALAR_EQUAL, 0), 0);
    Value *powers = graph_binary(g, SCALAR_POW, size, graph_scalar(g, p));
    return root(g, graph_sum(g, powers, axes, keep), p);
}

/* ---- Positions ---- */

Value *positions_along(Graph *g, const Value *x, int axis)
{
    Shape shape = {.rank = value_rank(x)};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i == axis ? value_dim(x, i) : dim_of(1);
    return graph_reshape(g, graph_arange(g, value_dim(x, axis)), shape);
}

Value *gather(Graph *g, Value *x, int axis, Value *indices)
{
    int rank = value_rank(x);
    Value *offsets = graph_integer(g, 0);
    for (int i = 0; i < rank; i++) {
        Value *position = i == axis ? graph_checked_indices(g, indices, value_dim(x, i))
                                    : graph_narrow(g, positions_along(g, x, i), i, dim_of(0),
                                                   value_dim(indices, i));
        Value *stride = graph_size(g, shape_product(&x->type.shape, i + 1, rank));
        offsets = graph_add(g, offsets, graph_mul(g, position, stride));
    }
    return graph_index_select(g, graph_reshape(g, x, SHAPE(shape_count(&x->type.shape))), 0,
                              offsets);
}

Value *tally(Graph *g, Value *indices, Value *weights, Dim bins)
{
    if (!weights)
        weights = graph_full_like(g, indices, 1);
    Value *zeros = graph_full(g, SHAPE(bins), weights->type.dtype, 0);
    return graph_index_add(g, zeros, 0, indices, weights);
}

/* The copies lie along a new axis, just before or just after `axis`, and are merged into it. */
static Value *repeat_along(Graph *g, Value *x, int axis, int new_axis, Dim times)
{
    if (dim_is(times, 1))
        return x;
    x = graph_unsqueeze(g, x, new_axis);
    Shape shape = x->type.shape;
    if (new_axis < shape.rank)
        shape.dims[new_axis] = times;
    return graph_flatten(g, graph_expand(g, x, shape), axis, axis + 1);
}

Value *repeat_axis(Graph *g, Value *x, int axis, Dim times)
{
    return repeat_along(g, x, axis, axis, times);
}

Value *repeat_interleave(Graph *g, Value *x, int axis, Dim times)
{
    return repeat_along(g, x, axis, axis + 1, times);
}

/* ---- Scans ---- */

Values value_list(Graph *g, int count, Value *const *items)
{
    Values list = {0};
    for (int i = 0; i < count; i++)
        LIST_PUSH(g->arena, &list, items[i]);
    return list;
}
