/* The formulas of quantisation. */
#include "passes/rounding.h"

#include "graph/ops.h"

#include <math.h>

enum { LEAST_NIBBLE = -8, GREATEST_NIBBLE = 7 };

/* No scale is smaller, so that zeros can be divided by it, and two such can be multiplied. */
static const double least_scale = 0x1p-60;

static Ints axes_from(const Value *x, int first)
{
    Ints axes = {0};
    for (int axis = first; axis < value_rank(x); axis++)
        axes.items[axes.count++] = axis;
    return axes;
}

static Value *at_least(Graph *g, Value *x, double bound)
{
    return graph_binary(g, SCALAR_MAXIMUM, x, graph_scalar(g, bound));
}

static Value *at_most(Graph *g, Value *x, double bound)
{
    return graph_binary(g, SCALAR_MINIMUM, x, graph_scalar(g, bound));
}

/* ---- Weights ---- */

/* One for each position of the axes before `first`. Four bits cannot spare their extra negative
 * level, so the scale takes the sign that gives that level to the number of greatest size. */
static Value *weight_scale(Graph *g, Value *x, int first, int bits)
{
    Value *high = graph_reduce(g, SCALAR_MAXIMUM, x, axes_from(x, first), DROP_DIMS);
    Value *low = graph_reduce(g, SCALAR_MINIMUM, x, axes_from(x, first), DROP_DIMS);
    Value *peak = graph_binary(g, SCALAR_MAXIMUM, high, graph_scale(g, low, -1));
    Value *scale = at_least(g, graph_scale(g, peak, 1.0 / (bits == 4 ? -LEAST_NIBBLE : INT8_MAX)),
                            least_scale);
    return bits == 4 ? graph_where(g, graph_less(g, high, peak), scale, graph_scale(g, scale, -1))
                     : scale;
}

static Value *group_scale(Graph *g, Value *matrix, Scheme scheme)
{
    int64_t depth = value_dim(matrix, 1).constant, groups = ceil_div(depth, scheme.group);
    Value *padded = graph_pad(g, matrix, 1, dim_of(0), dim_of(groups * scheme.group - depth), 0);
    Value *grouped = graph_unflatten(g, padded, 1, SHAPE(dim_of(groups), dim_of(scheme.group)));
    return graph_cast(g, weight_scale(g, grouped, 2, scheme.bits), DTYPE_BFLOAT16);
}

static Levels weight_levels(Graph *g, Value *scale, Scheme scheme)
{
    return (Levels){graph_widen(g, scale), .along = {scheme.group > 0, scheme.group}};
}

RoundedWeight weight_round(Graph *g, Value *rows, Scheme scheme)
{
    rows = scheme.group ? graph_flatten(g, rows, 1, -1) : rows;
    Value *scale =
        scheme.group ? group_scale(g, rows, scheme) : weight_scale(g, rows, 1, scheme.bits);
    Levels levels = weight_levels(g, scale, scheme);
    levels.zero = graph_full(g, scale->type.shape, DTYPE_INT8, 0);
    Value *bytes = graph_quantize(g, rows, levels);
    if (scheme.bits == 4) {
        Value *numbers = graph_cast(g, bytes, DTYPE_FLOAT32);
        bytes =
            graph_pack_nibbles(g, at_most(g, at_least(g, numbers, LEAST_NIBBLE), GREATEST_NIBBLE));
    }
    return (RoundedWeight){bytes, scale};
}

Value *weight_restore(Graph *g, RoundedWeight weight, Scheme scheme, Shape shape)
{
    Levels levels = weight_levels(g, weight.scale, scheme);
    levels.along.nibbles = scheme.bits == 4;
    return graph_reshape(g, graph_dequantize(g, weight.bytes, levels), shape);
}

/* ---- Inputs ---- */

static Value *round_to(Graph *g, Value *x, Levels levels)
{
    return graph_dequantize(g, graph_quantize(g, x, levels), levels);
}

Value *round_across(Graph *g, Value *x, Range range)
{
    double scale = fmax((range.high - range.low) / UINT8_MAX, least_scale);
    return round_to(g, x, graph_plain_levels(g, scale, nearbyint(-range.low / scale)));
}

Value *round_each_sample(Graph *g, Value *x)
{
    Value *low = at_most(g, graph_reduce(g, SCALAR_MINIMUM, x, axes_from(x, 1), DROP_DIMS), 0);
    Value *high = at_least(g, graph_reduce(g, SCALAR_MAXIMUM, x, axes_from(x, 1), DROP_DIMS), 0);
    Value *scale =
        at_least(g, graph_scale(g, graph_sub(g, high, low), 1.0 / UINT8_MAX), least_scale);
    Value *zero = graph_unary(g, SCALAR_ROUND, graph_div(g, graph_scale(g, low, -1), scale));
    return round_to(g, x, (Levels){scale, graph_cast(g, zero, DTYPE_UINT8)});
}

Value *round_each_row(Graph *g, Value *x)
{
    return graph_reshape(g, round_each_sample(g, graph_flatten(g, x, 0, -2)), x->type.shape);
}
