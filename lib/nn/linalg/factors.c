/* The triangular and orthogonal factorisations: Cholesky, LDL, LU and QR. */
#include "nn/linalg/linalg.h"

/* What becomes of `info`. */
enum { INFO_CHECKED, INFO_GIVEN, INFO_IGNORED };

static bool is_checked(Arguments *a)
{
    return a->row->tag == INFO_CHECKED || arg_bool(a, "check_errors");
}

/* ---- Cholesky and LDL ---- */

static Object cholesky(Arguments *a)
{
    Graph *g = a->g;
    Matrix x = arg_squares(a, "input");
    bool upper = arg_bool(a, "upper");
    /* As in PyTorch, the gradient takes x to be its own adjoint. */
    x = upper ? matrix_with_gradient_of(g, matrix_adjoint(g, x), x) : x;
    LinalgAttributes options = {.checked = is_checked(a)};
    Value *const *results = matrix_factor(g, &op_cholesky, options, x);
    Matrix lower = matrix_unpack(g, results[0], x.imaginary);
    Value *factor = value_of(g, upper ? matrix_adjoint(g, lower) : lower);
    return a->row->tag == INFO_GIVEN ? give_named(a, NAMES("L", "info"), VALUES(factor, results[1]))
                                     : give(a, factor);
}

static Object give_pivoted(Arguments *a, const char *name, Lu lu)
{
    Value *values[] = {value_of(a->g, lu.factors), lu.pivots, lu.info};
    bool has_info = a->row->tag == INFO_GIVEN || arg_bool(a, "get_infos");
    return give_named(a, NAMES(name, "pivots", "info"), 2 + has_info, values);
}

static Object ldl_factor(Arguments *a)
{
    Matrix x = arg_squares(a, "input");
    LinalgAttributes options = {.checked = is_checked(a), .hermitian = arg_bool(a, "hermitian")};
    Value *const *results = matrix_factor(a->g, &op_ldl, options, x);
    return give_pivoted(a, "LD",
                        (Lu){matrix_unpack(a->g, results[0], x.imaginary), results[1], results[2]});
}

/* ---- LU ---- */

static Lu arg_factored(Arguments *a)
{
    if (!arg_bool(a, "pivot"))
        refuse(a, "%s always pivots; leave pivot out", a->name);
    return matrix_lu(a->g, arg_matrices(a, FIRST), is_checked(a));
}

static Object lu_factor(Arguments *a)
{
    return give_pivoted(a, "LU", arg_factored(a));
}

static Object give_unpacked(Arguments *a, Lu lu, bool triangles, bool permutation)
{
    Graph *g = a->g;
    DType dtype = arg_tensor(a, FIRST)->type.dtype;
    Value *none = no_result(g, dtype), *values[] = {none, none, none};
    Dim m = matrix_rows(lu.factors);
    if (permutation)
        values[0] = graph_cast(
            g, lu_permute(g, lu.pivots, matrix_identity(g, lu.factors, m, m)).real, dtype);
    if (triangles) {
        values[1] = value_of(g, lu_lower(g, lu.factors));
        values[2] = value_of(g, lu_upper(g, lu.factors));
    }
    return give_named(a, NAMES("P", "L", "U"), COUNT_OF(values), values);
}

static Object lu_whole(Arguments *a)
{
    return give_unpacked(a, arg_factored(a), true, true);
}

static Object lu_unpack(Arguments *a)
{
    Matrix factors = arg_matrices(a, "LU_data");
    return give_unpacked(a, (Lu){factors, arg_pivots(a, "LU_pivots")}, arg_bool(a, "unpack_data"),
                         arg_bool(a, "unpack_pivots"));
}

/* ---- QR ---- */

static Object qr(Arguments *a)
{
    enum { REDUCED, COMPLETE, R_ALONE };
    static const char *const modes[] = {"reduced", "complete", "r", NULL};
    Graph *g = a->g;
    Matrix x = arg_matrices(a, FIRST);
    int mode = arg_given(a, "mode") ? arg_choice(a, "mode", modes)
                                    : (arg_bool(a, "some") ? REDUCED : COMPLETE);
    Value *const *results =
        matrix_factor(g, &op_qr, (LinalgAttributes){.full = mode == COMPLETE}, x);
    Value *r = value_of(g, matrix_unpack(g, results[1], x.imaginary));
    Value *q = mode == R_ALONE ? no_result(g, r->type.dtype)
                               : value_of(g, matrix_unpack(g, results[0], x.imaginary));
    return give_named(a, NAMES("Q", "R"), VALUES(q, r));
}

static Object geqrf(Arguments *a)
{
    Graph *g = a->g;
    Matrix x = arg_matrices(a, "input");
    Value *const *results = matrix_factor(g, &op_geqrf, (LinalgAttributes){0}, x);
    Value *vectors = value_of(g, matrix_unpack(g, results[0], x.imaginary));
    return give_named(a, NAMES("a", "tau"),
                      VALUES(vectors, value_of(g, matrix_unpack(g, results[1], x.imaginary))));
}

/* Q c or Q^H c. The product of the reflections is Q = I - V (I + D above(V^H V))^-1 D V^H, where D
 * has the factors, the second argument, on its diagonal. */
static Matrix reflect(Arguments *a, Matrix x, Matrix c, bool adjoint)
{
    Graph *g = a->g;
    Matrix d = matrix_unsqueeze(g, arg_numbers_like(a, a->names[1], 1, x), -1);
    Dim m = matrix_rows(x), k = matrix_rows(d);
    if (dim_at_most(dim_add(dim_min(m, matrix_columns(x)), dim_of(1)), k))
        refuse(a, "%s has %s factors, which are too many for the matrix %s", a->name,
               dim_text(a, k), value_shape_text(g, x.real));
    Matrix v = lu_lower(g, matrix_corner(g, x, m, k)), vh = matrix_adjoint(g, v);
    Matrix core = matrix_times(g, d, matrix_product(g, vh, v)), y = matrix_product(g, vh, c);
    if (adjoint) {
        y = matrix_divide_left(g, matrix_adjoint(g, core), IS_UNIT, y);
        y = matrix_times(g, matrix_conjugate(g, d), y);
    } else {
        y = matrix_divide_left(g, core, IS_UPPER | IS_UNIT, matrix_times(g, d, y));
    }
    return matrix_sub(g, c, matrix_product(g, v, y));
}

static Object householder_product(Arguments *a)
{
    Matrix x = arg_matrices(a, "input");
    Dim m = matrix_rows(x), n = matrix_columns(x);
    if (dim_at_most(dim_add(m, dim_of(1)), n))
        return refuse(a, "%s expects no more columns than rows but gets %s", a->name,
                      value_shape_text(a->g, x.real));
    return give_matrix(a, reflect(a, x, matrix_identity(a->g, x, m, n), false));
}

static Object ormqr(Arguments *a)
{
    Graph *g = a->g;
    Matrix x = arg_matrices(a, "input"), c = arg_numbers_like(a, "input3", 2, x);
    bool left = arg_bool(a, "left"), adjoint = arg_bool(a, "transpose");
    expect_fit(a, x, c, left ? -2 : -1, matrix_rows(x));
    return give_matrix(a, left ? reflect(a, x, c, adjoint)
                               : matrix_adjoint(g, reflect(a, x, matrix_adjoint(g, c), !adjoint)));
}

static const Native functions[] = {
    {"cholesky(input, *, upper=False)", cholesky},
    {"cholesky_ex(input, *, upper=False, check_errors=False)", cholesky, INFO_GIVEN},
    {"ldl_factor(input, *, hermitian=False)", ldl_factor},
    {"ldl_factor_ex(input, *, hermitian=False, check_errors=False)", ldl_factor, INFO_GIVEN},
    {"lu(A, *, pivot=True)", lu_whole, INFO_IGNORED},
    {"lu_factor(A, *, pivot=True)", lu_factor},
    {"lu_factor_ex(A, *, pivot=True, check_errors=False)", lu_factor, INFO_GIVEN},
    {"qr(A, mode='reduced')", qr},
    {"householder_product(input, tau)", householder_product},
    {0},
};

static const Native older_names[] = {
    {"cholesky(input, upper=False)", cholesky},
    {"lu(A, pivot=True, get_infos=False)", lu_factor, INFO_IGNORED},
    {"qr(input, some=True)", qr},
    {"geqrf(input)", geqrf},
    {"orgqr(input, input2)", householder_product},
    {"ormqr(input, input2, input3, left=True, transpose=False)", ormqr},
    {0},
};

static const Native torch_functions[] = {
    {"lu_unpack(LU_data, LU_pivots, unpack_data=True, unpack_pivots=True)", lu_unpack},
    {0},
};

const Table factors_tables[] = {
    {IN_LINALG, functions}, {IN_TORCH_AND_TENSOR, older_names}, {IN_TORCH, torch_functions}, {0}};
