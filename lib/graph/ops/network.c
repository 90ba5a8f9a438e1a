/* The pieces that networks are built of, in all the ranks that PyTorch allows. */
#include "graph/ops.h"

#include <math.h>

/* Expands the leading axes of `x` to cover those of `other` too. */
static Value *broadcast_batch(Graph *g, Value *x, const Value *other)
{
    Shape shape = {.rank = (int)max_i64(value_rank(x), value_rank(other))};
    for (int axis = -shape.rank; axis < 0; axis++) {
        bool grows = axis < -2 && dim_is(value_dim(x, axis), 1);
        shape.dims[shape.rank + axis] = value_dim(grows ? other : x, axis);
    }
    return graph_expand(g, x, shape);
}

Value *graph_matmul(Graph *g, Value *a, Value *b)
{
    if (!value_rank(a) || !value_rank(b))
        return graph_fail(g, "matmul cannot multiply %s by %s; use * for a scalar",
                          value_shape_text(g, a), value_shape_text(g, b));
    if (value_rank(b) == 1)
        return graph_squeeze(g, graph_matmul(g, a, graph_unsqueeze(g, b, -1)), -1);
    if (value_rank(a) == 1)
        return graph_squeeze(g, graph_matmul(g, graph_unsqueeze(g, a, 0), b), -2);
    if (value_rank(b) > 2) {
        a = broadcast_batch(g, a, b);
        b = broadcast_batch(g, b, a);
    }
    return graph_apply(g, &op_matmul, NULL, VALUES(a, b));
}

Value *graph_linear(Graph *g, Value *x, Value *weight, Value *bias)
{
    Value *y = graph_matmul(g, x, graph_transpose(g, weight, 0, -1));
    return bias ? graph_add(g, y, bias) : y;
}

Value *graph_conv(Graph *g, Value *x, Value *weight, Value *bias, Window window, int64_t groups)
{
    window.size = (Ints){0};
    for (int axis = 2; axis < value_rank(weight); axis++) {
        if (!dim_is_known(value_dim(weight, axis)))
            return graph_fail(g, "a convolution's kernel cannot have a free size, as %s has",
                              value_shape_text(g, weight));
        window.size.items[window.size.count++] = value_dim(weight, axis).constant;
    }
    return graph_apply(g, &op_conv, &(ConvAttributes){window, groups}, VALUES(x, weight, bias));
}

/* Window i has the positions from floor(i from / to) up to ceil((i + 1) from / to). */
Value *graph_adaptive_windows(Graph *g, Dim from, Dim to)
{
    Value *length = graph_size(g, from), *parts = graph_size(g, to);
    Value *edge = graph_mul(g, graph_unsqueeze(g, graph_arange(g, to), 1), length);
    Value *far_edge = graph_add(g, edge, graph_size(g, dim_sub(from, dim_of(1))));
    Value *first = graph_binary(g, SCALAR_FLOOR_DIV, edge, parts);
    Value *last = graph_binary(g, SCALAR_FLOOR_DIV, far_edge, parts);
    Dim widest = dim_add(dim_floor_div(dim_add(from, dim_sub(to, dim_of(2))), to), dim_of(1));
    return graph_binary(g, SCALAR_MINIMUM, graph_add(g, first, graph_arange(g, widest)), last);
}

bool adaptive_pool_is_plain(const Value *x, Shape sizes, PoolAttributes *pool)
{
    Ints none = {sizes.rank}, ones = {sizes.rank, {1, 1, 1}}, size = none;
    for (int i = 0; i < sizes.rank; i++) {
        Dim from = value_dim(x, 2 + i), ratio = dim_floor_div(from, sizes.dims[i]);
        if (!dim_is_known(ratio) || !dim_equal(dim_mul(ratio, sizes.dims[i]), from))
            return false;
        size.items[i] = ratio.constant;
    }
    *pool = (PoolAttributes){{size, size, ones, none, none}};
    return true;
}

static Value *average_adaptively(Graph *g, Value *x, int axis, Dim size)
{
    Value *positions = graph_adaptive_windows(g, value_dim(x, axis), size);
    Value *first = graph_narrow(g, positions, 1, dim_of(0), dim_of(1));
    Value *counts = graph_binary(g, SCALAR_EQUAL, graph_sub(g, positions, first),
                                 graph_arange(g, value_dim(positions, 1)));
    for (int later = axis + 1; later < value_rank(x); later++)
        counts = graph_unsqueeze(g, counts, -1);
    Value *terms =
        graph_where(g, counts, graph_index_select(g, x, axis, positions), graph_scalar(g, 0));
    return graph_div(g, graph_sum(g, terms, INTS(axis + 1), DROP_DIMS),
                     graph_sum(g, counts, INTS(1), DROP_DIMS));
}

Value *graph_adaptive_avg_pool(Graph *g, Value *x, Shape sizes)
{
    if (value_rank(x) != sizes.rank + 2 || !sizes.rank)
        return graph_fail(g, "cannot pool %s to %s", value_shape_text(g, x),
                          shape_text(g->arena, &sizes));
    Ints spatial = {sizes.rank, {2, 3, 4}};
    if (dim_is(shape_count(&sizes), 1))
        return graph_mean(g, x, spatial, KEEP_DIMS);
    PoolAttributes pool;
    if (adaptive_pool_is_plain(x, sizes, &pool))
        return graph_apply(g, &op_avg_pool, &pool, VALUES(x));
    /* With the channels last, as convolutions leave them, a pick copies whole pixels or rows. */
    x = graph_move_axis(g, x, 1, -1);
    for (int i = 0; i < sizes.rank; i++)
        if (!dim_equal(value_dim(x, 1 + i), sizes.dims[i]))
            x = average_adaptively(g, x, 1 + i, sizes.dims[i]);
    return graph_move_axis(g, x, -1, 1);
}

Value *graph_nonempty_rows(Graph *g, Value *x)
{
    Dim added = dim_of(!dim_at_most(dim_of(1), value_dim(x, -1)));
    return graph_pad(g, x, -1, dim_of(0), added, -INFINITY);
}

static Value *softmax_along(Graph *g, Value *x, int64_t axis, SoftmaxAttributes softmax)
{
    if (!value_rank(x) && !failed(g->error))
        return graph_squeeze(g, softmax_along(g, graph_unsqueeze(g, x, 0), axis, softmax), 0);
    Value *y = graph_apply(g, &op_softmax, &softmax, VALUES(graph_move_axis(g, x, axis, -1)));
    return graph_move_axis(g, y, -1, axis);
}

Value *graph_softmax(Graph *g, Value *x, int64_t axis)
{
    return softmax_along(g, x, axis, (SoftmaxAttributes){.log = false});
}

Value *graph_log_softmax(Graph *g, Value *x, int64_t axis)
{
    return softmax_along(g, x, axis, (SoftmaxAttributes){.log = true});
}

Value *graph_layer_norm(Graph *g, Value *x, int axes, Value *weight, Value *bias, double eps)
{
    Value *inputs[] = {graph_flatten(g, x, -axes, -1),
                       weight ? graph_flatten(g, weight, 0, -1) : NULL,
                       bias ? graph_flatten(g, bias, 0, -1) : NULL};
    Value *y = graph_apply(g, &op_layer_norm, &(NormAttributes){eps}, COUNT_OF(inputs), inputs);
    return graph_reshape(g, y, x->type.shape);
}

Value *graph_rms_norm(Graph *g, Value *x, int axes, Value *weight, double eps)
{
    Ints last = {axes};
    for (int i = 0; i < axes; i++)
        last.items[i] = i - axes;
    Value *wide = graph_widen(g, x);
    Value *mean_square = graph_mean(g, graph_mul(g, wide, wide), last, KEEP_DIMS);
    Value *y = graph_mul(g, wide, graph_unary(g, SCALAR_RSQRT, graph_shift(g, mean_square, eps)));
    return graph_cast(g, weight ? graph_mul(g, y, weight) : y, x->type.dtype);
}

Value *graph_attention_scores(Graph *g, Value *q, Value *k, Value *mask,
                              AttentionAttributes attention)
{
    Value *scores =
        graph_scale(g, graph_matmul(g, q, graph_transpose(g, k, -1, -2)), attention.scale);
    if (mask)
        scores = graph_add(g, scores, mask);
    if (!attention.causal)
        return scores;
    Value *query = graph_unsqueeze(g, graph_arange(g, value_dim(scores, -2)), 1);
    Value *ahead = graph_less(g, query, graph_arange(g, value_dim(scores, -1)));
    return graph_where(g, ahead, graph_scalar(g, -INFINITY), scores);
}

Value *graph_attention_weights(Graph *g, Value *q, Value *k, Value *mask,
                               AttentionAttributes attention)
{
    Value *scores = graph_attention_scores(g, q, k, mask, attention);
    if (!mask)
        return graph_softmax(g, scores, -1);
    Value *highest =
        graph_reduce(g, SCALAR_MAXIMUM, graph_nonempty_rows(g, scores), INTS(-1), KEEP_DIMS);
    Value *blind = graph_binary(g, SCALAR_EQUAL, highest, graph_scalar(g, -INFINITY));
    Value *zero = graph_scalar(g, 0);
    return graph_where(g, blind, zero, graph_softmax(g, graph_where(g, blind, zero, scores), -1));
}

Value *graph_attention_spelt_out(Graph *g, Value *const qkv[3], Value *mask, Value *dropout,
                                 AttentionAttributes attention)
{
    Value *weights = graph_attention_weights(g, qkv[0], qkv[1], mask, attention);
    return graph_matmul(g, dropout ? graph_mul(g, weights, dropout) : weights, qkv[2]);
}
