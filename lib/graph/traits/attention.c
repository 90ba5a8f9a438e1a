/* Attention, over whole sequences or over a cache. */
#include "graph/ops.h"
#include "graph/traits.h"
#include "tensor/ops/decoding.h"

#include <math.h>

/* A causal query's place tells what it sees, so those are not alone. */
static int attention_axis(const Node *node, int input, int axis)
{
    enum { QUERIES = 2, MASK = 3 };
    bool causal = ((const AttentionAttributes *)node->attributes)->causal;
    return axis < QUERIES || (axis == QUERIES && !causal && (input == 0 || input == MASK)) ? axis
                                                                                           : WHOLE;
}

static double attention_products(const Node *node, const Bindings *bindings)
{
    return (bound_count(node->inputs[0], bindings) + bound_count(node->outputs[0], bindings)) *
           bound_size(value_dim(node->inputs[1], -2), bindings);
}

/* The scores again, dq and dk; and the scores' gradient and dv. */
static double attention_gradient_products(const Node *node, const Bindings *bindings)
{
    return (3 * bound_count(node->inputs[1], bindings) +
            2 * bound_count(node->inputs[0], bindings)) *
           bound_size(value_dim(node->inputs[2], -2), bindings);
}

DECOMPOSITION(attention)
{
    const AttentionAttributes *attributes = node->attributes;
    Value *qkv[] = {graph_widen(g, in[0]), graph_widen(g, in[1]), graph_widen(g, in[2])};
    Value *mask = graph_widen(g, in[3]);
    Value *scores = graph_attention_scores(g, qkv[0], qkv[1], mask, *attributes);
    out[0] = graph_cast(g, graph_attention_spelt_out(g, qkv, mask, NULL, *attributes),
                        in[0]->type.dtype);
    out[1] = graph_log_sum_exp(g, graph_nonempty_rows(g, scores), INTS(-1), DROP_DIMS);
}

DECOMPOSITION(attention_gradient)
{
    const AttentionAttributes *attributes = node->attributes;
    Value *dy = graph_widen(g, in[0]), *total = graph_unsqueeze(g, in[5], -1);
    Value *q = graph_widen(g, in[1]), *k = graph_widen(g, in[2]), *v = graph_widen(g, in[3]);
    Value *scores = graph_attention_scores(g, q, k, graph_widen(g, in[6]), *attributes);
    Value *weights =
        graph_where(g, graph_binary(g, SCALAR_EQUAL, total, graph_scalar(g, -INFINITY)),
                    graph_scalar(g, 0), graph_unary(g, SCALAR_EXP, graph_sub(g, scores, total)));
    Value *pull = graph_sub(g, graph_matmul(g, dy, graph_transpose(g, v, -1, -2)),
                            graph_sum(g, graph_mul(g, dy, in[4]), INTS(-1), KEEP_DIMS));
    Value *dscores = graph_scale(g, graph_mul(g, weights, pull), attributes->scale);
    out[0] = graph_matmul(g, dscores, k);
    out[1] = graph_matmul(g, graph_transpose(g, dscores, -1, -2), q);
    out[2] = graph_matmul(g, graph_transpose(g, weights, -1, -2), dy);
    for (int i = 0; i < node->output_count; i++)
        out[i] = graph_cast(g, out[i], in[0]->type.dtype);
}

/* ---- Over a cache. These touch the whole of it, where the kernels touch what is filled. ---- */

DECOMPOSITION(cache_rows)
{
    int axis = (int)((const AxisAttributes *)node->attributes)->axis;
    out[0] =
        graph_index_put(g, in[0], axis, graph_positions(g, in[2], value_dim(in[1], axis)), in[1]);
}

/* The heads that share their keys become one head with more queries. */
static Value *join_heads(Graph *g, Value *x, Dim heads)
{
    return graph_reshape(g, x, SHAPE(value_dim(x, 0), heads, dim_of(-1), value_dim(x, 3)));
}

DECOMPOSITION(cached_attention)
{
    const AttentionAttributes *attention = node->attributes;
    Value *q = in[CACHED_QUERY], *k = in[CACHED_KEY];
    Dim count = value_dim(q, 2), heads = value_dim(k, 1);
    Value *ends = attention->causal
                      ? graph_unsqueeze(g, graph_positions(g, in[CACHED_PAST], count), 1)
                      : graph_add(g, in[CACHED_PAST], graph_size(g, dim_sub(count, dim_of(1))));
    Value *mask = in[CACHED_MASK] ? in[CACHED_MASK] : graph_full(g, (Shape){0}, q->type.dtype, 0);
    mask = graph_where(g, graph_less(g, ends, graph_arange(g, value_dim(k, 2))),
                       graph_scalar(g, -INFINITY), mask);
    mask = graph_expand(g, mask, SHAPE(value_dim(q, 0), value_dim(q, 1), count, value_dim(k, 2)));
    const Node *whole = graph_node(
        g, &op_attention, &(AttentionAttributes){attention->scale},
        VALUES(join_heads(g, q, heads), k, in[CACHED_VALUE], join_heads(g, mask, heads)));
    for (int i = 0; i < node->output_count; i++)
        out[i] = graph_reshape(g, whole->outputs[i], node->outputs[i]->type.shape);
}

const Traits attention_traits[] = {
    {&op_attention, attention_axis, .products = attention_products, .decomposition = attention},
    {&op_attention_gradient, .products = attention_gradient_products,
     .decomposition = attention_gradient},
    {&op_cache_rows, .decomposition = cache_rows},
    {&op_cached_attention, .decomposition = cached_attention},
    {0},
};
