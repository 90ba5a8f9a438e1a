/* Matrices that compare every row with every other: distances, covariances and correlations. */
#include "graph/complex.h"
#include "nn/reductions/along.h"

/* ---- Distances ---- */

/* Up to this many rows on both sides, PyTorch subtracts rather than multiplies. */
enum { FEW_ROWS = 25 };

typedef struct {
    Value *others;
    double p;
} Distances;

/* (points [..., c]) -> their distances [..., m] to the others [..., m, c] */
static Values measure_points(Graph *g, Value *const *points, void *context)
{
    const Distances *distances = context;
    Value *offsets = graph_sub(g, graph_unsqueeze(g, points[0], -2), distances->others);
    if (dim_is(value_dim(offsets, -1), 0))
        return value_list(g, VALUES(graph_sum(g, offsets, INTS(-1), DROP_DIMS)));
    return value_list(g, VALUES(vector_norm(g, offsets, distances->p, INTS(-1), DROP_DIMS)));
}

static Value *distances_by_subtraction(Graph *g, Value *x, Value *y, double p)
{
    Dim rows = value_dim(x, -2);
    if (dim_at_most(rows, dim_of(FEW_ROWS)))
        return measure_points(g, &x, &(Distances){graph_unsqueeze(g, y, -3), p}).items[0];
    /* A row at a time, so that the differences of all pairs are never held at once. */
    Scan scan = {rows, .sequences = value_list(g, VALUES(graph_move_axis(g, x, -2, 0)))};
    Value *stacked = graph_scan(g, scan, measure_points, &(Distances){y, p}).items[0];
    return graph_move_axis(g, stacked, 0, -2);
}

/* |x - y|^2 = |x|^2 + |y|^2 - 2 x.y */
static Value *distances_by_product(Graph *g, Value *x, Value *y)
{
    y = graph_transpose(g, y, -2, -1);
    Value *lengths = graph_add(g, graph_sum(g, graph_mul(g, x, x), INTS(-1), KEEP_DIMS),
                               graph_sum(g, graph_mul(g, y, y), INTS(-2), KEEP_DIMS));
    Value *squares = graph_add(g, lengths, graph_scale(g, graph_matmul(g, x, y), -2));
    return root(g, graph_unary(g, SCALAR_RELU, squares), 2);
}

static Object cdist(Arguments *a)
{
    enum { IF_NECESSARY, ALWAYS };
    static const char *const modes[] = {"use_mm_for_euclid_dist_if_necessary",
                                        "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist",
                                        NULL};
    Graph *g = a->g;
    Value *x = arg_floats(a, "x1"), *y = arg_floats(a, "x2");
    double p = arg_real(a, "p");
    if (!(p >= 0))
        return refuse(a, "p must be at least 0, not %g", p);
    if (value_rank(x) < 2 || value_rank(y) < 2 || dims_differ(value_dim(x, -1), value_dim(y, -1)))
        return refuse(a, "cdist expects matrices of one width but gets %s and %s",
                      value_shape_text(g, x), value_shape_text(g, y));
    int mode = arg_choice(a, "compute_mode", modes);
    bool many = dim_at_most(dim_of(FEW_ROWS + 1), dim_max(value_dim(x, -2), value_dim(y, -2)));
    Value *distances = p == 2 && (mode == ALWAYS || (mode == IF_NECESSARY && many))
                           ? distances_by_product(g, graph_widen(g, x), graph_widen(g, y))
                           : distances_by_subtraction(g, graph_widen(g, x), graph_widen(g, y), p);
    return give(a, graph_cast(g, distances, x->type.dtype));
}

/* ---- Covariances ---- */

/* One weight an observation; all 1 if the argument is absent. */
static Value *arg_weights(Arguments *a, const char *name, const Value *x)
{
    Shape shape = SHAPE(value_dim(x, 1));
    if (!arg_given(a, name))
        return graph_full(a->g, shape, dtype_real(x->type.dtype), 1);
    Value *weights = arg_tensor(a, name);
    if (value_rank(weights) > 1 || dims_differ(value_dim(weights, 0), shape.dims[0]))
        refuse(a, "%s must hold a weight for each of the %s observations, not %s", name,
               dim_text(a, shape.dims[0]), value_shape_text(a->g, weights));
    return graph_reshape(a->g, graph_cast(a->g, weights, dtype_real(x->type.dtype)), shape);
}

/* The rows of the "input" are variables, and its columns observations. */
static Value *covariances(Arguments *a, double correction)
{
    Graph *g = a->g;
    Value *x = graph_widen(g, floated(g, arg_tensor(a, "input")));
    if (value_rank(x) > 2)
        return graph_fail(g, "%s expects at most 2 dimensions but gets %s", a->name,
                          value_shape_text(g, x));
    x = graph_reshape(g, x, SHAPE(value_dim(x, -2), value_dim(x, -1)));
    Value *importance = arg_weights(a, "aweights", x);
    Value *weights = graph_mul(g, arg_weights(a, "fweights", x), importance);
    Value *total = graph_sum(g, weights, INTS(0), DROP_DIMS);
    Value *mean = graph_div(g, graph_sum(g, graph_mul(g, x, weights), INTS(1), KEEP_DIMS), total);
    Value *lost = graph_scalar(g, correction);
    if (arg_given(a, "aweights") && correction != 0) {
        Value *weighted = graph_sum(g, graph_mul(g, weights, importance), INTS(0), DROP_DIMS);
        lost = graph_div(g, graph_mul(g, lost, weighted), total);
    }
    Value *freedom = graph_unary(g, SCALAR_RELU, graph_sub(g, total, lost));
    x = graph_sub(g, x, mean);
    return graph_div(g, graph_linear(g, x, graph_conj(g, graph_mul(g, x, weights)), NULL), freedom);
}

/* For one variable, a scalar. */
static Object give_matrix(Arguments *a, Value *y)
{
    Value *x = floated(a->g, arg_tensor(a, "input")), *weights = arg_optional_tensor(a, "aweights");
    y = graph_cast(a->g, y, graph_result_dtype(VALUES(x, weights ? weights : x)));
    return give(a, dim_is(value_dim(y, 0), 1) ? graph_reshape(a->g, y, (Shape){0}) : y);
}

static Object cov(Arguments *a)
{
    return give_matrix(a, covariances(a, (double)arg_int(a, "correction")));
}

static Object corrcoef(Arguments *a)
{
    Graph *g = a->g;
    Value *c = covariances(a, 1);
    Value *deviations = graph_unary(g, SCALAR_SQRT, diagonal_of_square(g, c, 0, 1));
    c = graph_div(g, graph_div(g, c, graph_unsqueeze(g, deviations, 1)), deviations);
    Value *least = graph_scalar(g, -1), *most = graph_scalar(g, 1);
    Value *real = clamp(g, graph_real(g, c), least, most);
    return give_matrix(a, value_is_complex(c)
                              ? graph_complex(g, real, clamp(g, graph_imag(g, c), least, most))
                              : real);
}

static const Native functions[] = {
    {"cdist(x1, x2, p=2.0, compute_mode='use_mm_for_euclid_dist_if_necessary')", cdist},
    {0},
};

static const Native methods[] = {
    {"cov(input, *, correction=1, fweights=None, aweights=None)", cov},
    {"corrcoef(input)", corrcoef},
    {0},
};

const Table pairwise_tables[] = {{IN_TORCH, functions}, {IN_TORCH_AND_TENSOR, methods}, {0}};
