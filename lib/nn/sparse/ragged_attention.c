/* Attention within ragged sequences. Each one's scores are cut into square tiles, and all the tiles
 * are one batch, so the work follows the sum of the squared lengths and not the longest. */
#include "nn/sparse/ragged.h"

#include <float.h>
#include <math.h>

enum { TILE = 32 };

/* The queries, or the keys, of every tile. Each is [tiles, TILE]. */
typedef struct {
    Value *positions; /* in the sequence */
    Value *is_inside;
    Value *rows; /* among the values; what is not inside has a spare row after them */
} Side;

static Value *pick(Graph *g, Value *vector, Value *indices)
{
    return graph_index_select(g, vector, 0, indices);
}

static Value *count_tiles(Graph *g, const Ragged *x)
{
    Value *rounded = graph_add(g, differences(g, x->offsets, 0), graph_integer(g, TILE - 1));
    return graph_binary(g, SCALAR_FLOOR_DIV, rounded, graph_integer(g, TILE));
}

static Side side_of(Graph *g, const Ragged *x, Value *sequences, Value *tiles)
{
    sequences = graph_unsqueeze(g, sequences, 1);
    Value *positions =
        graph_add(g, graph_mul(g, graph_unsqueeze(g, tiles, 1), graph_integer(g, TILE)),
                  graph_arange(g, dim_of(TILE)));
    Value *is_inside = graph_less(g, positions, pick(g, differences(g, x->offsets, 0), sequences));
    Value *rows = graph_add(g, pick(g, x->offsets, sequences), positions);
    return (Side){positions, is_inside,
                  graph_where(g, is_inside, rows, graph_size(g, value_dim(x->values, 1)))};
}

static void list_tiles(Arguments *a, const Ragged *q, const Ragged *k, Side *queries, Side *keys)
{
    Graph *g = a->g;
    Value *across = count_tiles(g, k), *counts = graph_mul(g, count_tiles(g, q), across);
    Dim total = size_held(a, graph_sum(g, counts, (Ints){0}, DROP_DIMS));
    Value *offsets = offsets_of(g, counts), *sequences = segment_owners(g, offsets, total);
    Value *numbers = graph_sub(g, graph_arange(g, total), pick(g, offsets, sequences));
    across = pick(g, across, sequences);
    *queries = side_of(g, q, sequences, graph_binary(g, SCALAR_FLOOR_DIV, numbers, across));
    *keys = side_of(g, k, sequences, graph_binary(g, SCALAR_REMAINDER, numbers, across));
}

/* [heads, tiles, TILE, features] */
static Value *tiles_of(Graph *g, const Ragged *x, const Side *side)
{
    Value *spared = graph_pad(g, graph_widen(g, x->values), 1, dim_of(0), dim_of(1), 0);
    return graph_index_select(g, spared, 1, side->rows);
}

/* Reduces what the tiles have for each query, to [heads, queries + 1, features]. */
static Value *join_tiles(Graph *g, Value *x, Scalar function, const Side *queries, Dim count)
{
    Shape shape = SHAPE(value_dim(x, 0), dim_add(count, dim_of(1)), value_dim(x, 3));
    Value *start = graph_full(g, shape, x->type.dtype, function == SCALAR_ADD ? 0 : -FLT_MAX);
    if (function == SCALAR_ADD)
        return graph_index_add(g, start, 1, queries->rows, x);
    return graph_apply(g, &op_index_reduce, &(IndexReduceAttributes){1, function},
                       VALUES(start, queries->rows, x));
}

static Value *score_tiles(Arguments *a, const Ragged *q, const Ragged *k, const Side *queries,
                          const Side *keys)
{
    Graph *g = a->g;
    Value *features = graph_cast(g, graph_size(g, value_dim(q->values, 2)), DTYPE_FLOAT64);
    Value *x = tiles_of(g, q, queries);
    x = arg_given(a, "scale")
            ? graph_scale(g, x, arg_real(a, "scale"))
            : graph_mul(g, x, graph_cast(g, graph_unary(g, SCALAR_RSQRT, features), x->type.dtype));
    Value *scores = graph_matmul(g, x, graph_transpose(g, tiles_of(g, k, keys), 2, 3));
    scores = fill_unless(g, scores, graph_unsqueeze(g, keys->is_inside, 1), -INFINITY);
    if (!arg_bool(a, "is_causal"))
        return scores;
    Value *is_later = graph_less(g, graph_unsqueeze(g, queries->positions, 2),
                                 graph_unsqueeze(g, keys->positions, 1));
    return fill_where(g, scores, is_later, -INFINITY);
}

Value *attend_ragged(Arguments *a, const Ragged *q, const Ragged *k, const Ragged *v)
{
    Graph *g = a->g;
    Dim count = value_dim(q->values, 1);
    Side queries, keys;
    list_tiles(a, q, k, &queries, &keys);
    Value *scores = score_tiles(a, q, k, &queries, &keys);
    Value *peaks = graph_reduce(g, SCALAR_MAXIMUM, graph_detach(g, scores), INTS(3), KEEP_DIMS);
    peaks = graph_index_select(g, join_tiles(g, peaks, SCALAR_MAXIMUM, &queries, count), 1,
                               queries.rows);
    Value *weights = graph_unary(g, SCALAR_EXP, graph_sub(g, scores, peaks));
    Value *totals =
        join_tiles(g, graph_sum(g, weights, INTS(3), KEEP_DIMS), SCALAR_ADD, &queries, count);
    double p = arg_real_in(a, "dropout_p", 0, 1);
    if (p > 0)
        weights =
            graph_mul(g, weights, dropout_mask(a, weights->type.shape, weights->type.dtype, p));
    Value *y =
        join_tiles(g, graph_matmul(g, weights, tiles_of(g, v, &keys)), SCALAR_ADD, &queries, count);
    y = graph_div(g, y, fill_where(g, totals, compare(g, totals, SCALAR_EQUAL, 0), 1));
    return graph_cast(g, graph_narrow(g, y, 1, dim_of(0), count), q->values->type.dtype);
}
