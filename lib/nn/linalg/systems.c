/* Square systems, inverses and determinants. */
#include "nn/linalg/linalg.h"

#include <math.h>

/* The tag of a function that gives `info` in place of an error. */
enum { WITH_INFO = 1 };

static Lu factor_checked(Arguments *a, Matrix x)
{
    return matrix_lu(a->g, x, a->row->tag != WITH_INFO || arg_bool(a, "check_errors"));
}

static Object give_with_info(Arguments *a, const char *name, Matrix x, Lu lu)
{
    return a->row->tag == WITH_INFO
               ? give_named(a, NAMES(name, "info"), VALUES(value_of(a->g, x), lu.info))
               : give_matrix(a, x);
}

static Matrix identity_like(Graph *g, Matrix x)
{
    return matrix_identity(g, x, matrix_rows(x), matrix_columns(x));
}

/* ---- Solving ---- */

/* The solution of x y = b, or of y x = b, where x is the factored matrix or its adjoint. */
static Matrix solve_side(Arguments *a, Lu lu, Matrix b, bool left, bool adjoint)
{
    Graph *g = a->g;
    expect_fit(a, lu.factors, b, left ? -2 : -1, matrix_rows(lu.factors));
    return left ? lu_solve(g, lu, b, adjoint)
                : matrix_adjoint(g, lu_solve(g, lu, matrix_adjoint(g, b), !adjoint));
}

static Object solve(Arguments *a)
{
    Graph *g = a->g;
    Matrix x = arg_squares(a, "A"), b = arg_numbers_like(a, "B", 1, x);
    bool is_vector = holds_vectors(x, b), left = arg_bool(a, "left");
    if (is_vector && !left)
        return refuse(a, "%s takes no vector for B if left is False; write B.unsqueeze(-2)",
                      a->name);
    Lu lu = factor_checked(a, x);
    Matrix y = solve_side(a, lu, is_vector ? matrix_unsqueeze(g, b, -1) : b, left, false);
    Shape shape = y.real->type.shape;
    shape.rank -= is_vector && !refused(a);
    return give_with_info(a, "result", matrix_reshape(g, y, shape), lu);
}

/* The row's data name the factors, the pivots and the right-hand side. */
static Object solve_by_lu(Arguments *a)
{
    const char *const *names = a->row->data;
    Matrix factors = arg_squares(a, names[0]);
    Lu lu = {factors, arg_pivots(a, names[1])};
    expect_fit(a, factors, REAL(lu.pivots), -1, matrix_rows(factors));
    Matrix b = arg_numbers_like(a, names[2], 2, factors);
    bool left = !arg_given(a, "left") || arg_bool(a, "left");
    return give_matrix(a, solve_side(a, lu, b, left, arg_bool(a, "adjoint")));
}

static int arg_triangle(Arguments *a)
{
    return (arg_bool(a, "upper") ? IS_UPPER : IS_LOWER) |
           (arg_bool(a, "unitriangular") ? IS_UNIT : 0);
}

static Object solve_triangular(Arguments *a)
{
    Matrix x = arg_squares(a, "input"), b = arg_numbers_like(a, "B", 2, x);
    bool left = arg_bool(a, "left");
    expect_fit(a, x, b, left ? -2 : -1, matrix_rows(x));
    return give_matrix(a, left ? matrix_divide_left(a->g, x, arg_triangle(a), b)
                               : matrix_divide_right(a->g, b, x, arg_triangle(a)));
}

static Object triangular_solve(Arguments *a)
{
    Graph *g = a->g;
    Matrix x = arg_squares(a, "A"), b = arg_numbers_like(a, "input", 2, x);
    expect_fit(a, x, b, -2, matrix_rows(x));
    Matrix y = arg_bool(a, "transpose")
                   ? matrix_divide_left(g, matrix_transpose(g, x), arg_triangle(a) ^ IS_UPPER, b)
                   : matrix_divide_left(g, x, arg_triangle(a), b);
    if (refused(a))
        return NONE;
    Shape shape = y.real->type.shape;
    shape.dims[shape.rank - 1] = matrix_columns(x);
    Value *solution = value_of(g, y);
    return give_named(a, NAMES("solution", "cloned_coefficient"),
                      VALUES(solution, graph_expand(g, arg_tensor(a, "A"), shape)));
}

/* Solves with the matrix that has this Cholesky factor. */
static Object give_by_cholesky(Arguments *a, Matrix factor, Matrix b)
{
    Graph *g = a->g;
    expect_fit(a, factor, b, -2, matrix_rows(factor));
    Matrix lower = arg_bool(a, "upper") ? matrix_adjoint(g, factor) : factor;
    b = matrix_divide_left(g, lower, IS_LOWER, b);
    return give_matrix(a, matrix_divide_left(g, matrix_adjoint(g, lower), IS_UPPER, b));
}

static Object cholesky_solve(Arguments *a)
{
    Matrix factor = arg_squares(a, "input2");
    return give_by_cholesky(a, factor, arg_numbers_like(a, "input", 2, factor));
}

static Object ldl_solve(Arguments *a)
{
    Matrix factors = arg_squares(a, "LD"), b = arg_numbers_like(a, "B", 2, factors);
    expect_fit(a, factors, b, -2, matrix_rows(factors));
    LinalgAttributes options = {.hermitian = arg_bool(a, "hermitian")};
    Value *y = *matrix_apply(a->g, &op_ldl_solve, options, factors, b, arg_pivots(a, "pivots"));
    return give_matrix(a, matrix_unpack(a->g, y, b.imaginary));
}

/* Moves the axes that "dims" names to the end. */
static Value *with_dims_last(Arguments *a, Value *x)
{
    Ints last = arg_ints(a, "dims", 0), order = {0};
    bool is_last[MAX_RANK] = {0};
    for (int i = 0; i < last.count; i++) {
        last.items[i] = graph_axis(a->g, last.items[i], value_rank(x));
        is_last[last.items[i]] = true;
    }
    for (int axis = 0; axis < value_rank(x); axis++)
        if (!is_last[axis])
            order.items[order.count++] = axis;
    if (order.count + last.count != value_rank(x))
        return graph_fail(a->g, "%s expects each of its dims once", a->name);
    for (int i = 0; i < last.count; i++)
        order.items[order.count++] = last.items[i];
    return graph_permute(a->g, x, order);
}

/* The tensor as a matrix, with a row for each position along its first `count` axes. The sizes of
 * the others go to `rest`. */
static Matrix as_square(Arguments *a, Value *x, int64_t count, Shape *rest)
{
    const Shape *shape = &x->type.shape;
    int split = (int)min_i64(count, shape->rank);
    *rest = (Shape){0};
    for (int axis = split; axis < shape->rank; axis++)
        rest->dims[rest->rank++] = shape->dims[axis];
    Dim rows = shape_product(shape, 0, split);
    if (count > shape->rank || dims_differ(rows, shape_count(rest)))
        refuse(a,
               "%s expects as many elements in the first %" PRId64
               " dimensions of %s as in the rest",
               a->name, count, value_shape_text(a->g, x));
    return matrix_reshape(a->g, matrix_of(a->g, x), SHAPE(rows, rows));
}

static Object tensorsolve(Arguments *a)
{
    Graph *g = a->g;
    Matrix b = arg_numbers_like(a, "other", 0, arg_numbers(a, "input", 0));
    Shape shape;
    Matrix x = as_square(a, with_dims_last(a, arg_tensor(a, "input")), value_rank(b.real), &shape);
    b = matrix_reshape(g, b, SHAPE(matrix_rows(x), dim_of(1)));
    return give_matrix(a, matrix_reshape(g, lu_solve(g, matrix_lu(g, x, true), b, false), shape));
}

/* ---- Inverses ---- */

Matrix matrix_inverse(Graph *g, Matrix x, bool checked)
{
    Lu lu = matrix_lu(g, x, checked);
    return lu_solve(g, lu, identity_like(g, x), false);
}

static Object inverse(Arguments *a)
{
    Matrix x = arg_squares(a, FIRST);
    Lu lu = factor_checked(a, x);
    return give_with_info(a, "inverse", lu_solve(a->g, lu, identity_like(a->g, x), false), lu);
}

static Object cholesky_inverse(Arguments *a)
{
    Matrix factor = arg_squares(a, "input");
    return give_by_cholesky(a, factor, identity_like(a->g, factor));
}

static Object tensorinv(Arguments *a)
{
    const Shape *before = &arg_numbers(a, "input", 1).real->type.shape;
    Shape shape;
    Matrix x = as_square(a, arg_tensor(a, "input"), arg_int_from(a, "ind", 1), &shape);
    for (int axis = 0; shape.rank < before->rank && !refused(a); axis++)
        shape.dims[shape.rank++] = before->dims[axis];
    return give_matrix(a, matrix_reshape(a->g, matrix_inverse(a->g, x, true), shape));
}

/* ---- Determinants ---- */

static Value *product_of_last(Graph *g, Value *x)
{
    return graph_reduce(g, SCALAR_MUL, x, INTS(-1), DROP_DIMS);
}

/* The diagonal of U, negated wherever rows were swapped. Its product is the determinant. */
static Matrix signed_diagonal(Graph *g, Matrix factors, Value *pivots)
{
    Value *own = graph_add(g, graph_arange(g, matrix_rows(factors)), graph_integer(g, 1));
    Value *stays =
        graph_cast(g, graph_binary(g, SCALAR_EQUAL, pivots, own), factors.real->type.dtype);
    Value *signs = graph_shift(g, graph_scale(g, stays, 2), -1);
    return matrix_times(g, matrix_diagonal(g, factors), REAL(signs));
}

/* The product of the terms over its magnitude; or 0. */
static Matrix sign_of_product(Graph *g, Matrix terms)
{
    if (!terms.imaginary)
        return REAL(product_of_last(g, graph_unary(g, SCALAR_SIGN, terms.real)));
    Value *angles = graph_binary(g, SCALAR_ATAN2, terms.imaginary, terms.real);
    Value *angle = graph_sum(g, angles, INTS(-1), DROP_DIMS);
    Value *cosine = graph_unary(g, SCALAR_COS, angle), *sine = graph_unary(g, SCALAR_SIN, angle);
    Value *size = product_of_last(g, graph_unary(g, SCALAR_SIGN, matrix_abs(g, terms)));
    return matrix_times(g, (Matrix){cosine, sine}, REAL(size));
}

static Matrix product_of(Graph *g, Matrix terms)
{
    if (!terms.imaginary)
        return REAL(product_of_last(g, terms.real));
    Value *size = product_of_last(g, matrix_abs(g, terms));
    return matrix_times(g, sign_of_product(g, terms), REAL(size));
}

static Object determinant(Arguments *a)
{
    Graph *g = a->g;
    Lu lu = matrix_lu(g, arg_squares(a, FIRST), false);
    Matrix exact = product_of(g, signed_diagonal(g, lu.factors, lu.pivots));
    Matrix nudged = product_of(g, signed_diagonal(g, lu_nudge(g, lu.factors), lu.pivots));
    return give_matrix(a, matrix_with_gradient_of(g, exact, nudged));
}

enum { SIGN_APART, SIGN_INSIDE };

static Object log_determinant(Arguments *a)
{
    Graph *g = a->g;
    Lu lu = matrix_lu(g, arg_squares(a, FIRST), false);
    Matrix terms = signed_diagonal(g, lu.factors, lu.pivots), sign = sign_of_product(g, terms);
    Value *size =
        graph_sum(g, graph_unary(g, SCALAR_LOG, matrix_abs(g, terms)), INTS(-1), DROP_DIMS);
    if (a->row->tag == SIGN_APART)
        return give_named(a, NAMES("sign", "logabsdet"), VALUES(value_of(g, sign), size));
    if (sign.imaginary)
        return give_matrix(
            a, (Matrix){size, graph_binary(g, SCALAR_ATAN2, sign.imaginary, sign.real)});
    return give(a, fill_where(g, size, compare(g, sign.real, SCALAR_LESS, 0), NAN));
}

static const Native functions[] = {
    {"solve(A, B, *, left=True)", solve},
    {"solve_ex(A, B, *, left=True, check_errors=False)", solve, WITH_INFO},
    {"solve_triangular(input, B, *, upper, left=True, unitriangular=False)", solve_triangular},
    {"lu_solve(LU, pivots, B, *, left=True, adjoint=False)", solve_by_lu,
     .data = NAMES("LU", "pivots", "B")},
    {"ldl_solve(LD, pivots, B, *, hermitian=False)", ldl_solve},
    {"tensorsolve(input, other, dims=None)", tensorsolve},
    {"inv(A)", inverse},
    {"inv_ex(A, *, check_errors=False)", inverse, WITH_INFO},
    {"tensorinv(input, ind=2)", tensorinv},
    {"det(A)", determinant},
    {"slogdet(A)", log_determinant, SIGN_APART},
    {0},
};

static const Native older_names[] = {
    {"triangular_solve(input, A, upper=True, transpose=False, unitriangular=False)",
     triangular_solve},
    {"lu_solve(input, LU_data, LU_pivots)", solve_by_lu,
     .data = NAMES("LU_data", "LU_pivots", "input")},
    {"cholesky_solve(input, input2, upper=False)", cholesky_solve},
    {"cholesky_inverse(input, upper=False)", cholesky_inverse},
    {"inverse(input)", inverse},
    {"det(input)", determinant},
    {"slogdet(input)", log_determinant, SIGN_APART},
    {"logdet(input)", log_determinant, SIGN_INSIDE},
    {0},
};

const Table systems_tables[] = {{IN_LINALG, functions}, {IN_TORCH_AND_TENSOR, older_names}, {0}};
