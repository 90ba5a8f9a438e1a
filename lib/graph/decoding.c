/* These touch the whole of a cache, where the kernels touch only what is filled. */
#include "graph/decoding.h"

#include "graph/ops.h"

#include <math.h>

Value *graph_positions(Graph *g, Value *past, Dim count)
{
    return graph_add(g, graph_arange(g, count), past);
}

void decompose_cache_rows(Graph *g, const Node *node, Value *const *in, Value **out)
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

void decompose_cached_attention(Graph *g, const Node *node, Value *const *in, Value **out)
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
