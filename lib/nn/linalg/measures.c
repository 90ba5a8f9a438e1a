/* Norms of vectors and matrices, and condition numbers. */
#include "nn/linalg/linalg.h"
#include "nn/reductions/along.h"

#include <math.h>

static Value *arg_measured(Arguments *a)
{
    Value *x = arg_tensor(a, FIRST);
    DType dtype = arg_dtype(a, "dtype", x->type.dtype);
    if (!dtype_is_inexact(x->type.dtype) || !dtype_is_inexact(dtype))
        refuse(a, "%s expects floats or complex numbers but gets %s; convert it with .float()",
               a->name, dtype_names[dtype_is_inexact(dtype) ? x->type.dtype : dtype]);
    return graph_cast(a->g, x, dtype);
}

/* Real numbers of the same sizes, in float32 at least. */
static Value *magnitudes(Graph *g, Matrix x)
{
    return x.imaginary ? root(g, matrix_abs_squared(g, x), 2) : graph_widen(g, x.real);
}

static Object give_vector_norm(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_measured(a);
    double p = arg_given(a, "ord") ? arg_real(a, "ord") : 2;
    Value *y =
        vector_norm(g, magnitudes(g, matrix_of(g, x)), p, arg_ints(a, "dim", 0), arg_keep(a));
    return give(a, graph_cast(g, y, dtype_real(x->type.dtype)));
}

/* The largest along the last axis if `sign` is positive, and else the smallest. */
static Value *extreme_size(Graph *g, Value *sizes, double sign)
{
    if (sign > 0 && !dim_at_most(dim_of(1), value_dim(sizes, -1)))
        sizes = graph_pad(g, sizes, -1, dim_of(0), dim_of(1), 0);
    return graph_reduce(g, sign > 0 ? SCALAR_MAXIMUM : SCALAR_MINIMUM, sizes, INTS(-1), DROP_DIMS);
}

static Value *norm_of_matrices(Arguments *a, Matrix x, const char *order)
{
    enum { FROBENIUS, NUCLEAR };
    static const char *const names[] = {"fro", "nuc", NULL};
    Graph *g = a->g;
    if (arg(a, order).kind == OBJECT_STRING)
        return arg_choice(a, order, names) == FROBENIUS
                   ? vector_norm(g, magnitudes(g, x), 2, INTS(-2, -1), DROP_DIMS)
                   : graph_sum(g, matrix_singular_values(g, x), INTS(-1), DROP_DIMS);
    double p = arg_real(a, order);
    if (fabs(p) == 2)
        return extreme_size(g, matrix_singular_values(g, x), p);
    if (fabs(p) != 1 && !isinf(p))
        return graph_fail(g,
                          "a matrix has no norm of order %g; use 'fro', 'nuc', or 1, 2 or inf "
                          "with either sign",
                          p);
    return extreme_size(g, vector_norm(g, magnitudes(g, x), 1, INTS(isinf(p) ? -1 : -2), DROP_DIMS),
                        p);
}

Object give_matrix_norm(Arguments *a, Value *x, const char *order)
{
    Graph *g = a->g;
    Ints axes = arg_given(a, "dim") ? arg_ints(a, "dim", 0) : INTS(0, 1);
    if (axes.count != 2 || value_rank(x) < 2 || (!arg_given(a, "dim") && value_rank(x) != 2))
        return refuse(a, "%s needs a matrix, or two dimensions of %s in dim", a->name,
                      value_shape_text(g, x));
    int row = graph_axis(g, axes.items[0], value_rank(x));
    int column = graph_axis(g, axes.items[1], value_rank(x));
    if (row == column)
        return refuse(a, "%s needs two different dimensions in dim", a->name);
    Value *moved = graph_move_axis(g, graph_move_axis(g, x, row, -1), column - (column > row), -1);
    Value *y = norm_of_matrices(a, matrix_of(g, moved), order);
    Shape kept = x->type.shape;
    kept.dims[row] = kept.dims[column] = dim_of(1);
    y = arg_keep(a) == KEEP_DIMS ? graph_reshape(g, y, kept) : y;
    return give(a, graph_cast(g, y, dtype_real(x->type.dtype)));
}

static Object matrix_norm(Arguments *a)
{
    return give_matrix_norm(a, arg_measured(a), "ord");
}

static Object norm(Arguments *a)
{
    int axes = arg_given(a, "dim") ? arg_ints(a, "dim", 0).count : value_rank(arg_tensor(a, FIRST));
    bool of_vectors = !arg_given(a, "ord") || (axes < 2 && arg(a, "ord").kind != OBJECT_STRING);
    return of_vectors ? give_vector_norm(a) : matrix_norm(a);
}

static Object condition_number(Arguments *a)
{
    Graph *g = a->g;
    Matrix x = arg_matrices(a, "input");
    double p = !arg_given(a, "p") ? 2 : arg(a, "p").kind == OBJECT_STRING ? 0 : arg_real(a, "p");
    if (dim_is(dim_min(matrix_rows(x), matrix_columns(x)), 0))
        return give(a, graph_sum(g, x.real, INTS(-2, -1), DROP_DIMS));
    if (fabs(p) == 2) {
        Value *s = matrix_singular_values(g, x), *largest = graph_select(g, s, -1, dim_of(0));
        Value *smallest = graph_select(g, s, -1, dim_sub(value_dim(s, -1), dim_of(1)));
        return give(a, p > 0 ? graph_div(g, largest, smallest) : graph_div(g, smallest, largest));
    }
    Value *size = norm_of_matrices(a, arg_squares(a, "input"), "p");
    Value *y = graph_mul(g, size, norm_of_matrices(a, matrix_inverse(g, x, false), "p"));
    return give(a, fill_where(g, y, test_nan(g, y), INFINITY));
}

static const Native functions[] = {
    {"norm(input, ord=None, dim=None, keepdim=False, *, dtype=None)", norm},
    {"vector_norm(x, ord=2, dim=None, keepdim=False, *, dtype=None)", give_vector_norm},
    {"matrix_norm(input, ord='fro', dim=(-2, -1), keepdim=False, *, dtype=None)", matrix_norm},
    {"cond(input, p=None)", condition_number},
    {0},
};

const Table measures_tables[] = {{IN_LINALG, functions}, {0}};
