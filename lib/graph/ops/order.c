/* Sorting, running sums, and finding what is not zero. */
#include "graph/control.h"
#include "graph/ops.h"

/* Applies an op that works along the last axis. A scalar passes for a vector. */
static Value *along(Graph *g, const Op *op, const void *attributes, Value *x, int64_t axis)
{
    Value *rows = graph_move_axis(g, value_rank(x) ? x : graph_unsqueeze(g, x, 0), axis, -1);
    Value *y = graph_move_axis(g, graph_apply(g, op, attributes, VALUES(rows)), -1, axis);
    return graph_reshape(g, y, x->type.shape);
}

Value *graph_argsort(Graph *g, Value *x, int64_t axis, bool descending)
{
    return along(g, &op_argsort, &(SortAttributes){descending}, x, axis);
}

Value *graph_cumsum(Graph *g, Value *x, int64_t axis)
{
    return along(g, &op_cumsum, NULL,
                 dtype_is_inexact(x->type.dtype) ? x : graph_cast(g, x, DTYPE_INT64), axis);
}

/* Each position is sent to its rank among the chosen, from 1; the others all land on 0. */
Value *graph_nonzero(Graph *g, Value *vector)
{
    Value *chosen = graph_cast(g, vector, DTYPE_BOOL);
    Value *ranks = graph_mul(g, graph_cumsum(g, chosen, 0), chosen);
    Dim count = graph_measure(g, graph_sum(g, chosen, INTS(0), DROP_DIMS));
    Value *room = graph_full(g, SHAPE(dim_add(count, dim_of(1))), DTYPE_INT64, 0);
    Value *positions = graph_index_put(g, room, 0, ranks, graph_arange(g, value_dim(vector, 0)));
    return graph_narrow(g, positions, 0, dim_of(1), count);
}
