/* Applies the primitives of linear algebra, and solves systems with their results. */
#include "graph/matrix.h"

/* An input of a primitive, and the number of axes that each item of its batch has. */
typedef struct {
    Value *value;
    int core;
} Operand;

static Shape batch_of(Operand operand)
{
    Shape batch = operand.value->type.shape;
    batch.rank = (int)max_i64(batch.rank - operand.core, 0);
    return batch;
}

static Shape broadcast(Graph *g, Shape a, Shape b)
{
    Shape all = a.rank < b.rank ? b : a;
    for (int back = 1; back <= a.rank && back <= b.rank; back++) {
        Dim one = a.dims[a.rank - back], other = b.dims[b.rank - back];
        all.dims[all.rank - back] = dim_is(one, 1) ? other : one;
        if (dim_is_known(one) && dim_is_known(other) && !dim_is(other, 1) &&
            !dim_equal(all.dims[all.rank - back], other))
            graph_fail(g, "batches of %s and %s matrices do not go together; make them equal, or 1",
                       shape_text(g->arena, &a), shape_text(g->arena, &b));
    }
    return all;
}

static Value *with_batch(Graph *g, Operand operand, Shape shape)
{
    if (shape.rank + operand.core > MAX_RANK)
        return graph_fail(g, "the batch %s has too many dimensions; flatten it",
                          shape_text(g->arena, &shape));
    for (int axis = -operand.core; axis < 0; axis++)
        shape.dims[shape.rank++] = value_dim(operand.value, axis);
    return graph_expand(g, operand.value, shape);
}

static Operand operand_of(Graph *g, Matrix a, bool is_complex)
{
    if (is_complex && !a.imaginary)
        a.imaginary = graph_full_like(g, a.real, 0);
    return (Operand){matrix_pack(g, a), 2 + is_complex};
}

Value *const *matrix_apply(Graph *g, const Op *op, LinalgAttributes options, Matrix a, Matrix b,
                           Value *pivots)
{
    options.is_complex = a.imaginary || b.imaginary;
    Operand operands[3] = {operand_of(g, a, options.is_complex)};
    int count = 1;
    if (b.real)
        operands[count++] = operand_of(g, b, options.is_complex);
    if (pivots)
        operands[count++] = (Operand){pivots, 1};
    Shape batch = {0};
    for (int i = 0; i < count; i++)
        batch = broadcast(g, batch, batch_of(operands[i]));
    Value *inputs[COUNT_OF(operands)];
    for (int i = 0; i < count; i++)
        inputs[i] = with_batch(g, operands[i], batch);
    return graph_node(g, op, &options, count, inputs)->outputs;
}

Value *const *matrix_factor(Graph *g, const Op *op, LinalgAttributes options, Matrix a)
{
    return matrix_apply(g, op, options, a, REAL(NULL), NULL);
}

/* ---- Triangles ---- */

Matrix matrix_divide_left(Graph *g, Matrix a, int triangle, Matrix b)
{
    LinalgAttributes options = {.upper = triangle & IS_UPPER, .unit = triangle & IS_UNIT};
    return matrix_unpack(g, *matrix_apply(g, &op_solve_triangular, options, a, b, NULL),
                         a.imaginary || b.imaginary);
}

Matrix matrix_divide_right(Graph *g, Matrix b, Matrix a, int triangle)
{
    a = matrix_transpose(g, a);
    b = matrix_transpose(g, b);
    return matrix_transpose(g, matrix_divide_left(g, a, triangle ^ IS_UPPER, b));
}

/* ---- LU ---- */

Lu matrix_lu(Graph *g, Matrix a, bool checked)
{
    Value *const *results = matrix_factor(g, &op_lu, (LinalgAttributes){.checked = checked}, a);
    return (Lu){matrix_unpack(g, results[0], a.imaginary), results[1], results[2]};
}

Matrix lu_lower(Graph *g, Matrix factors)
{
    Dim m = matrix_rows(factors), k = dim_min(m, matrix_columns(factors));
    Matrix below = matrix_keep(g, matrix_corner(g, factors, m, k), BELOW);
    return matrix_add(g, below, matrix_identity(g, factors, m, k));
}

Matrix lu_upper(Graph *g, Matrix factors)
{
    Dim n = matrix_columns(factors), k = dim_min(matrix_rows(factors), n);
    return matrix_keep(g, matrix_corner(g, factors, k, n), UPPER);
}

static Matrix swap_rows(Graph *g, Value *pivots, Matrix b, bool reverse)
{
    LinalgAttributes options = {.reverse = reverse};
    return matrix_unpack(g, *matrix_apply(g, &op_swap_rows, options, b, REAL(NULL), pivots),
                         b.imaginary);
}

Matrix lu_permute(Graph *g, Value *pivots, Matrix b)
{
    return swap_rows(g, pivots, b, true);
}

Matrix lu_solve(Graph *g, Lu lu, Matrix b, bool adjoint)
{
    if (!adjoint) {
        b = matrix_divide_left(g, lu.factors, IS_UNIT, swap_rows(g, lu.pivots, b, false));
        return matrix_divide_left(g, lu.factors, IS_UPPER, b);
    }
    Matrix turned = matrix_adjoint(g, lu.factors);
    b = matrix_divide_left(g, turned, IS_LOWER, b);
    return lu_permute(g, lu.pivots, matrix_divide_left(g, turned, IS_UPPER | IS_UNIT, b));
}

Matrix lu_nudge(Graph *g, Matrix factors)
{
    Value *is_zero = graph_unary(g, SCALAR_NOT, matrix_abs(g, factors));
    Matrix zeros = matrix_keep(g, REAL(graph_cast(g, is_zero, factors.real->type.dtype)), DIAGONAL);
    return matrix_add(g, factors, matrix_scale(g, zeros, matrix_epsilon(factors)));
}

/* ---- Singular values ---- */

Svd matrix_svd(Graph *g, Matrix a, bool full)
{
    LinalgAttributes options = {.vectors = true, .full = full};
    Value *const *results = matrix_factor(g, &op_svd, options, a);
    Matrix u = matrix_unpack(g, results[1], a.imaginary);
    return (Svd){u, matrix_unpack(g, results[2], a.imaginary), results[0]};
}

Value *matrix_singular_values(Graph *g, Matrix a)
{
    return *matrix_factor(g, &op_svd, (LinalgAttributes){0}, a);
}
