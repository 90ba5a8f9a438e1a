/* Distances and similarities between vectors. */
#include "graph/control.h"
#include "nn/layers/loss.h"

#include <math.h>

Value *raise_quietly(Graph *g, Value *x, double least)
{
    Value *raised = graph_shift(g, graph_sub(g, x, graph_detach(g, x)), least);
    return graph_where(g, compare(g, x, SCALAR_LESS, least), raised, x);
}

Value *distance_between(Graph *g, Value *x, Value *y, double p, double eps, KeepDims keep)
{
    Value *difference = graph_add(g, graph_sub(g, x, y), graph_scalar(g, eps));
    return vector_norm(g, difference, p, INTS(-1), keep);
}

static Object pairwise_distance(Arguments *a)
{
    Value *x = arg_tensor(a, "x1"), *y = arg_tensor(a, "x2");
    KeepDims keep = arg_bool(a, "keepdim") ? KEEP_DIMS : DROP_DIMS;
    return give(a, distance_between(a->g, x, y, arg_real(a, "p"), arg_real(a, "eps"), keep));
}

static Object cosine_similarity(Arguments *a)
{
    Graph *g = a->g;
    Value *units[] = {arg_floats(a, "x1"), arg_floats(a, "x2")};
    Shape both = graph_mul(g, units[0], units[1])->type.shape;
    int axis = graph_axis(g, arg_int(a, "dim"), both.rank);
    for (int i = 0; i < COUNT_OF(units); i++) {
        /* A length is that of the vector once broadcast, but no other axis need grow yet. */
        Shape shape = both;
        for (int other = 0; other < both.rank; other++)
            if (other != axis)
                shape.dims[other] = value_dim(units[i], other - both.rank);
        Value *x = graph_expand(g, units[i], shape);
        Value *length = vector_norm(g, x, 2, INTS(axis), KEEP_DIMS);
        units[i] = graph_div(g, x, raise_quietly(g, length, arg_real_in(a, "eps", 0, INFINITY)));
    }
    return give(a, graph_sum(g, graph_mul(g, units[0], units[1]), INTS(axis), DROP_DIMS));
}

typedef struct {
    Value *rows;
    double p;
} Points;

static Values distances_from_row(Graph *g, Value *const *row, void *context)
{
    const Points *points = context;
    Value *difference = graph_sub(g, points->rows, row[0]);
    /* This keeps out the infinite gradient that a power below 1 has at 0. */
    difference = fill_where(g, difference, compare(g, difference, SCALAR_EQUAL, 0), 0);
    return value_list(g, VALUES(vector_norm(g, difference, points->p, INTS(1), DROP_DIMS)));
}

/* A row at a time, so that the differences of all pairs are never held at once. */
static Object distances_of_pairs(Arguments *a)
{
    Graph *g = a->g;
    Points points = {arg_floats(a, "input"), arg_real(a, "p")};
    if (value_rank(points.rows) != 2 || !(points.p >= 0))
        return refuse(a, "pdist expects a matrix and a p of at least 0, but gets %s and %g",
                      value_shape_text(g, points.rows), points.p);
    Dim n = value_dim(points.rows, 0);
    Scan scan = {.length = n};
    LIST_PUSH(g->arena, &scan.sequences, points.rows);
    Values all = graph_scan(g, scan, distances_from_row, &points);
    if (refused(a))
        return NONE;
    Value *is_above = graph_less(g, graph_unsqueeze(g, graph_arange(g, n), 1), graph_arange(g, n));
    Value *order =
        graph_argsort(g, graph_cast(g, graph_flatten(g, is_above, 0, 1), DTYPE_INT64), 0, true);
    Dim pairs = dim_floor_div(dim_mul(n, dim_sub(n, dim_of(1))), dim_of(2));
    return give(a, graph_index_select(g, graph_flatten(g, all.items[0], 0, 1), 0,
                                      graph_narrow(g, order, 0, dim_of(0), pairs)));
}

static const Native functions[] = {
    {"pairwise_distance(x1, x2, p=2.0, eps=1e-6, keepdim=False)", pairwise_distance},
    {"cosine_similarity(x1, x2, dim=1, eps=1e-8)", cosine_similarity},
    {"pdist(input, p=2.0)", distances_of_pairs},
    {0},
};

static const Native layers[] = {
    {"PairwiseDistance(p=2.0, eps=1e-6, keepdim=False)", new_layer,
     .data = LOSS_OF("x1, x2", pairwise_distance)},
    {"CosineSimilarity(dim=1, eps=1e-8)", new_layer, .data = LOSS_OF("x1, x2", cosine_similarity)},
    {0},
};

const Table distance_tables[] = {{IN_F " " IN_TORCH, functions}, {IN_NN, layers}, {0}};
