/* Eigenvalues and singular values, and what follows from them: ranks, pseudoinverses and least
 * squares. */
#include "nn/linalg/linalg.h"

enum { VALUES_ALONE, WITH_VECTORS };

static Object give_eigenpairs(Arguments *a, Value *values, Matrix vectors)
{
    return give_named(a, NAMES("eigenvalues", "eigenvectors"),
                      VALUES(values, value_of(a->g, vectors)));
}

static Object eigh(Arguments *a)
{
    static const char *const triangles[] = {"L", "l", "U", "u", NULL};
    Graph *g = a->g;
    Matrix x = arg_squares(a, "input");
    x = arg_choice(a, "UPLO", triangles) < 2 ? x : matrix_adjoint(g, x);
    Value *const *results =
        matrix_factor(g, &op_eigh, (LinalgAttributes){.vectors = a->row->tag}, x);
    return a->row->tag ? give_eigenpairs(a, results[0], matrix_unpack(g, results[1], x.imaginary))
                       : give(a, results[0]);
}

static Object eig(Arguments *a)
{
    Graph *g = a->g;
    LinalgAttributes options = {.vectors = a->row->tag};
    Value *const *results = matrix_factor(g, &op_eig, options, arg_squares(a, "input"));
    Value *values = graph_view_as_complex(g, results[0]);
    return options.vectors ? give_eigenpairs(a, values, matrix_unpack(g, results[1], true))
                           : give(a, values);
}

static Object svd(Arguments *a)
{
    arg_unsupported(a, "driver");
    Matrix x = arg_matrices(a, "A");
    if (a->row->tag == VALUES_ALONE)
        return give(a, matrix_singular_values(a->g, x));
    Svd parts = matrix_svd(a->g, x, arg_bool(a, "full_matrices"));
    Value *u = value_of(a->g, parts.u);
    return give_named(a, NAMES("U", "S", "Vh"), VALUES(u, parts.s, value_of(a->g, parts.vh)));
}

/* torch.svd gives V, not its adjoint, and zeros for vectors that are not wanted. */
static Object older_svd(Arguments *a)
{
    Graph *g = a->g;
    Matrix x = arg_matrices(a, "input");
    bool has_vectors = arg_bool(a, "compute_uv");
    Svd parts = matrix_svd(g, x, !arg_bool(a, "some") || !has_vectors);
    Value *u = value_of(g, parts.u), *v = value_of(g, matrix_adjoint(g, parts.vh));
    if (!has_vectors) {
        u = graph_full_like(g, u, 0);
        v = graph_full_like(g, v, 0);
        parts.s = matrix_singular_values(g, x);
    }
    return give_named(a, NAMES("U", "S", "V"), VALUES(u, parts.s, v));
}

/* ---- Ranks ---- */

/* A number, or one for each matrix, shaped to broadcast against the singular values. */
static Value *arg_tolerance(Arguments *a, const char *name)
{
    return graph_unsqueeze(a->g, graph_cast(a->g, arg_operand(a, name), DTYPE_FLOAT64), -1);
}

/* Which of the singular values exceed the tolerances, under either of their names. */
static Value *significant(Arguments *a, Matrix x, Value *s)
{
    Graph *g = a->g;
    const char *absolute = arg_given(a, "tol") ? "tol" : "atol";
    const char *relative = arg_given(a, "rcond") ? "rcond" : "rtol";
    Value *zero = graph_full(g, (Shape){0}, DTYPE_FLOAT64, 0);
    Value *atol = arg_given(a, absolute) ? arg_tolerance(a, absolute) : zero;
    Value *longer = graph_size(g, dim_max(matrix_rows(x), matrix_columns(x)));
    Value *usual = graph_scale(g, graph_cast(g, longer, DTYPE_FLOAT64), matrix_epsilon(x));
    Value *rtol = arg_given(a, relative) ? arg_tolerance(a, relative)
                  : arg_given(a, "tol")  ? zero
                                         : graph_where(g, graph_less(g, zero, atol), zero, usual);
    s = graph_cast(g, s, DTYPE_FLOAT64);
    Value *largest = graph_narrow(g, s, -1, dim_of(0), dim_min(value_dim(s, -1), dim_of(1)));
    return graph_less(g, graph_binary(g, SCALAR_MAXIMUM, atol, graph_mul(g, rtol, largest)), s);
}

/* The "input" with no gradient, as a Hermitian matrix if "hermitian" says so. */
static Matrix arg_constant_matrices(Arguments *a)
{
    return matrix_detach(a->g, arg_bool(a, "hermitian")
                                   ? matrix_mirror(a->g, arg_squares(a, "input"))
                                   : arg_matrices(a, "input"));
}

static Object matrix_rank(Arguments *a)
{
    Matrix x = arg_constant_matrices(a);
    Value *kept = significant(a, x, matrix_singular_values(a->g, x));
    return give(a, graph_sum(a->g, kept, INTS(-1), DROP_DIMS));
}

/* ---- Pseudoinverses ---- */

/* (c^H c)^-1 c^H, for a matrix whose columns are zero where `dropped` has a 1 on its diagonal. */
static Matrix left_inverse(Graph *g, Matrix c, Matrix dropped)
{
    Matrix turned = matrix_adjoint(g, c);
    Lu gram = matrix_lu(g, matrix_add(g, matrix_product(g, turned, c), dropped), false);
    return lu_solve(g, gram, turned, false);
}

/* The value is V S^-1 U^H. But singular vectors have no derivative where two values meet, and the
 * pseudoinverse has. So they are held constant, and the change e of x, which is zero, enters by
 *
 *     pinv(x + e) = pinv(V^H + S^-1 U^H e) (S^-1 + S^-1 U^H e V S^-1) pinv(U + e V S^-1),
 *
 * which holds while the rank stays, and so gives derivatives of every order. */
static Matrix pseudoinverse(Graph *g, Matrix x, Svd parts, Value *kept)
{
    Value *ones = graph_cast(g, kept, parts.s->type.dtype);
    Matrix inverses = REAL(graph_div(g, ones, fill_unless(g, parts.s, kept, 1)));
    Matrix mask = matrix_unsqueeze(g, REAL(ones), -2), scales = matrix_unsqueeze(g, inverses, -2);
    Matrix dropped = matrix_from_diagonal(g, REAL(graph_sub(g, graph_scalar(g, 1), ones)));
    Matrix u = matrix_times(g, parts.u, mask),
           v = matrix_times(g, matrix_adjoint(g, parts.vh), mask);
    Matrix e = matrix_sub(g, x, matrix_detach(g, x)), scaled_u = matrix_times(g, u, scales);
    Matrix moved_u = matrix_product(g, e, matrix_times(g, v, scales));
    Matrix moved_v = matrix_product(g, matrix_adjoint(g, e), scaled_u);
    Matrix core = matrix_product(g, matrix_adjoint(g, scaled_u), moved_u);
    core = matrix_add(g, core, matrix_from_diagonal(g, inverses));
    Matrix left = matrix_adjoint(g, left_inverse(g, matrix_add(g, v, moved_v), dropped));
    left = matrix_product(g, left, core);
    return matrix_product(g, left, left_inverse(g, matrix_add(g, u, moved_u), dropped));
}

static Object pinv(Arguments *a)
{
    Matrix x = arg_matrices(a, "input");
    Svd parts = matrix_svd(a->g, arg_constant_matrices(a), false);
    return give_matrix(a, pseudoinverse(a->g, x, parts, significant(a, x, parts.s)));
}

/* Every driver finds the solution of least norm. They differ in what else they give. */
static Object lstsq(Arguments *a)
{
    enum { GELSY, GELS, GELSD, GELSS };
    static const char *const drivers[] = {"gelsy", "gels", "gelsd", "gelss", NULL};
    Graph *g = a->g;
    int driver = arg_given(a, "driver") ? arg_choice(a, "driver", drivers) : GELSY;
    Matrix x = arg_matrices(a, "input"), b = arg_numbers_like(a, "b", 1, x);
    bool is_vector = holds_vectors(x, b);
    b = is_vector ? matrix_unsqueeze(g, b, -1) : b;
    expect_fit(a, x, b, -2, matrix_rows(x));
    Svd parts = matrix_svd(g, matrix_detach(g, x), false);
    Value *kept = significant(a, x, parts.s), *none = no_result(g, parts.s->type.dtype);
    Matrix y = matrix_product(g, pseudoinverse(g, x, parts, kept), b);
    Value *errors = matrix_abs_squared(g, matrix_sub(g, matrix_product(g, x, y), b));
    bool has_residuals = driver != GELSY && !dim_at_most(matrix_rows(x), matrix_columns(x));
    Value *residuals = has_residuals ? graph_sum(g, errors, INTS(-2), DROP_DIMS) : none;
    Value *rank =
        driver == GELS ? no_result(g, DTYPE_INT64) : graph_sum(g, kept, INTS(-1), DROP_DIMS);
    Value *solution = is_vector ? graph_squeeze(g, value_of(g, y), -1) : value_of(g, y);
    return give_named(a, NAMES("solution", "residuals", "rank", "singular_values"),
                      VALUES(solution, residuals, rank, driver >= GELSD ? parts.s : none));
}

static const Native functions[] = {
    {"eigh(input, UPLO='L')", eigh, WITH_VECTORS},
    {"eigvalsh(input, UPLO='L')", eigh, VALUES_ALONE},
    {"eig(input)", eig, WITH_VECTORS},
    {"eigvals(input)", eig, VALUES_ALONE},
    {"svd(A, full_matrices=True, *, driver=None)", svd, WITH_VECTORS},
    {"svdvals(A, *, driver=None)", svd, VALUES_ALONE},
    {"matrix_rank(input, tol=None, hermitian=False, *, atol=None, rtol=None)", matrix_rank},
    {"pinv(input, rcond=None, hermitian=False, *, atol=None, rtol=None)", pinv},
    {"lstsq(input, b, rcond=None, *, driver=None)", lstsq},
    {0},
};

static const Native older_names[] = {
    {"svd(input, some=True, compute_uv=True)", older_svd},
    {"pinverse(input, rcond=1e-15)", pinv},
    {0},
};

const Table spectra_tables[] = {{IN_LINALG, functions}, {IN_TORCH_AND_TENSOR, older_names}, {0}};
