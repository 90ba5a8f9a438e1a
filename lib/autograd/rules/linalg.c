/* The derivative rules of linear algebra. The gradients of a complex number's two parts, taken as
 * one number, are PyTorch's gradient, so each formula serves both kinds. */
#include "autograd/rules.h"
#include "graph/matrix.h"

static LinalgAttributes options_of(const Backward *b)
{
    return *(const LinalgAttributes *)b->node->attributes;
}

static Matrix unpack(const Backward *b, Value *packed)
{
    return matrix_unpack(b->g, packed, options_of(b).is_complex);
}

/* a^H b */
static Matrix inner(Graph *g, Matrix a, Matrix b)
{
    return matrix_product(g, matrix_adjoint(g, a), b);
}

/* a b^H */
static Matrix outer(Graph *g, Matrix a, Matrix b)
{
    return matrix_product(g, a, matrix_adjoint(g, b));
}

/* ---- Solvers and triangular factors ---- */

static void backward_swap_rows(const Backward *b)
{
    LinalgAttributes options = options_of(b);
    options.reverse = !options.reverse;
    b->dx[0] = graph_apply(b->g, &op_swap_rows, &options, VALUES(b->dy[0], b->in[1]));
}

/* db = a^-H dx, and da = -db x^H */
static void backward_solve_triangular(const Backward *b)
{
    Graph *g = b->g;
    bool upper = options_of(b).upper, unit = options_of(b).unit;
    Matrix turned = matrix_adjoint(g, unpack(b, b->in[0]));
    Matrix db = matrix_divide_left(g, turned, (upper ? IS_LOWER : IS_UPPER) | (unit ? IS_UNIT : 0),
                                   unpack(b, b->dy[0]));
    Matrix da = matrix_scale(g, outer(g, db, unpack(b, b->node->outputs[0])), -1);
    Region read = upper ? (unit ? ABOVE : UPPER) : (unit ? BELOW : LOWER);
    b->dx[0] = matrix_pack(g, matrix_keep(g, da, read));
    b->dx[1] = matrix_pack(g, db);
}

/* da = L^-H mirror(L^H dL) L^-1 / 2 */
static void backward_cholesky(const Backward *b)
{
    Graph *g = b->g;
    Matrix l = unpack(b, b->node->outputs[0]);
    Matrix half = matrix_keep(g, inner(g, l, unpack(b, b->dy[0])), LOWER);
    Matrix core = matrix_add(g, half, matrix_adjoint(g, matrix_keep(g, half, BELOW)));
    core = matrix_divide_left(g, matrix_adjoint(g, l), IS_UPPER, matrix_scale(g, core, 0.5));
    b->dx[0] = matrix_pack(g, matrix_divide_right(g, core, l, IS_LOWER));
}

/* For a square, da = P L^-H (below(L^H dL) + upper(dU U^H)) U^-H. The rest of a wide U is L^-1
 * times the rest of P^T a, and that of a tall L is the rest times U^-1. One of these is empty. */
static void backward_lu(const Backward *b)
{
    Graph *g = b->g;
    Matrix all = lu_nudge(g, unpack(b, b->node->outputs[0])), dall = unpack(b, b->dy[0]);
    Dim m = matrix_rows(all), n = matrix_columns(all), k = dim_min(m, n);
    Matrix square = matrix_corner(g, all, k, k), turned = matrix_adjoint(g, square);
    Matrix dsquare = matrix_corner(g, dall, k, k);
    Matrix dright = matrix_span(g, matrix_corner(g, dall, k, n), -1, k, n);
    Matrix dbottom = matrix_span(g, matrix_corner(g, dall, m, k), -2, k, m);
    dright = matrix_divide_left(g, turned, IS_UPPER | IS_UNIT, dright);
    dbottom = matrix_divide_right(g, dbottom, turned, IS_LOWER);
    Matrix right = matrix_span(g, matrix_corner(g, all, k, n), -1, k, n);
    Matrix bottom = matrix_span(g, matrix_corner(g, all, m, k), -2, k, m);
    Matrix dl = matrix_keep(g, matrix_sub(g, dsquare, outer(g, dright, right)), BELOW);
    Matrix du = matrix_keep(g, matrix_sub(g, dsquare, inner(g, bottom, dbottom)), UPPER);
    Matrix core = matrix_keep(g, inner(g, lu_lower(g, square), dl), BELOW);
    core = matrix_add(g, core, matrix_keep(g, outer(g, du, lu_upper(g, square)), UPPER));
    core = matrix_divide_left(g, turned, IS_UPPER | IS_UNIT, core);
    core = matrix_divide_right(g, core, turned, IS_LOWER);
    Matrix top = matrix_join(g, -1, core, dright);
    Matrix rest = matrix_span(g, matrix_span(g, dall, -2, k, m), -1, k, n); /* it has no elements */
    Matrix da = matrix_join(g, -2, top, matrix_join(g, -1, dbottom, rest));
    b->dx[0] = matrix_pack(g, lu_permute(g, b->node->outputs[1], da));
}

/* For the first k columns, da = (dQ + Q mirror(R dR^H - dQ^H Q)) R^-H. The rest of a wide R is Q^H
 * times the rest of a. */
static void backward_qr(const Backward *b)
{
    Graph *g = b->g;
    Matrix a = unpack(b, b->in[0]), q = unpack(b, b->node->outputs[0]);
    Dim n = matrix_columns(a), k = matrix_columns(q);
    if (options_of(b).full && !dim_at_most(k, n))
        graph_fail(g, "the complete QR of a tall matrix has no derivative; use mode='reduced'");
    Matrix r = matrix_corner(g, unpack(b, b->node->outputs[1]), k, k), dall = unpack(b, b->dy[1]);
    Matrix dr = matrix_corner(g, dall, k, k), drest = matrix_span(g, dall, -1, k, n);
    Matrix dq = unpack(b, b->dy[0]);
    dq = matrix_add(g, dq, outer(g, matrix_span(g, a, -1, k, n), drest));
    Matrix core = outer(g, r, dr);
    core = matrix_mirror(g, matrix_sub(g, core, inner(g, dq, q)));
    Matrix da = matrix_add(g, dq, matrix_product(g, q, core));
    da = matrix_divide_right(g, da, matrix_adjoint(g, r), IS_LOWER);
    b->dx[0] = matrix_pack(g, matrix_join(g, -1, da, matrix_product(g, q, drest)));
}

/* ---- Spectra ---- */

/* a / divisor, where 0 / 0 is 0, so that equal values do no harm while their vectors are unused. */
static Matrix over(Graph *g, Matrix a, Value *divisor)
{
    Value *matters = graph_binary(g, SCALAR_OR, matrix_abs(g, a), divisor);
    divisor = graph_where(g, matters, divisor, graph_scalar(g, 1));
    return matrix_times(g, a, REAL(graph_div(g, graph_scalar(g, 1), divisor)));
}

/* At [i, j], values[j] - values[i]. */
static Matrix gaps(Graph *g, Matrix values)
{
    Matrix row = matrix_unsqueeze(g, values, -2);
    return matrix_sub(g, row, matrix_unsqueeze(g, values, -1));
}

/* x - x^H */
static Matrix skew(Graph *g, Matrix x)
{
    return matrix_sub(g, x, matrix_adjoint(g, x));
}

/* The node's outputs, found again with the vectors if it went without. */
static Value *const *with_vectors(const Backward *b)
{
    LinalgAttributes options = {.is_complex = options_of(b).is_complex, .vectors = true};
    return options_of(b).vectors ? b->node->outputs
                                 : graph_node(b->g, b->node->op, &options, 1, b->in)->outputs;
}

/* da = V (diag(dw) + skew(V^H dV) / (2 gaps)) V^H */
static void backward_eigh(const Backward *b)
{
    Graph *g = b->g;
    Value *const *out = with_vectors(b);
    Matrix v = unpack(b, out[1]), core = matrix_from_diagonal(g, REAL(b->dy[0]));
    if (options_of(b).vectors) {
        Matrix turn = matrix_keep(g, skew(g, inner(g, v, unpack(b, b->dy[1]))), OFF_DIAGONAL);
        core = matrix_add(g, core, over(g, turn, graph_scale(g, gaps(g, REAL(out[0])).real, 2)));
    }
    b->dx[0] = matrix_pack(g, outer(g, matrix_product(g, v, core), v));
}

/* da = V^-H (diag(dw) + (V^H dV - V^H V diag(Re V^H dV)) / conj(gaps)) V^H */
static void backward_eig(const Backward *b)
{
    Graph *g = b->g;
    Value *const *out = with_vectors(b);
    Matrix v = matrix_unpack(g, out[1], true);
    Matrix core = matrix_from_diagonal(g, matrix_unpack(g, b->dy[0], true));
    if (options_of(b).vectors) {
        Matrix turn = inner(g, v, matrix_unpack(g, b->dy[1], true));
        Matrix stretch = matrix_unsqueeze(g, matrix_diagonal(g, REAL(turn.real)), -2);
        turn = matrix_sub(g, turn, matrix_times(g, inner(g, v, v), stretch));
        Matrix apart = gaps(g, matrix_unpack(g, out[0], true));
        turn = matrix_times(g, matrix_keep(g, turn, OFF_DIAGONAL), apart);
        core = matrix_add(g, core, over(g, turn, matrix_abs_squared(g, apart)));
    }
    Lu lu = matrix_lu(g, v, false);
    Matrix da = lu_solve(g, lu, outer(g, core, v), true);
    b->dx[0] = options_of(b).is_complex ? matrix_pack(g, da) : da.real;
}

/* (I - u u^H) du / s: what du has outside the span of u. */
static Matrix outside(Graph *g, Matrix u, Matrix du, Value *s)
{
    return over(g, matrix_sub(g, du, matrix_product(g, u, inner(g, u, du))), s);
}

/* da = U (diag(ds) + (skew(U^H dU) S + S skew(V^H dV)) / gaps of s^2) V^H, with terms for complex
 * phases and for the longer side. As in PyTorch, vectors past the kth pass nothing back. */
static void backward_svd(const Backward *b)
{
    Graph *g = b->g;
    Value *const *out = with_vectors(b);
    Matrix u = unpack(b, out[1]), v = matrix_adjoint(g, unpack(b, out[2]));
    Matrix core = matrix_from_diagonal(g, REAL(b->dy[0]));
    Dim m = matrix_rows(u), n = matrix_rows(v), k = value_dim(out[0], -1);
    u = matrix_corner(g, u, m, k);
    v = matrix_corner(g, v, n, k);
    if (!options_of(b).vectors) {
        b->dx[0] = matrix_pack(g, outer(g, matrix_product(g, u, core), v));
        return;
    }
    Matrix du = matrix_corner(g, unpack(b, b->dy[1]), m, k);
    Matrix dv = matrix_corner(g, matrix_adjoint(g, unpack(b, b->dy[2])), n, k);
    Matrix left = skew(g, inner(g, u, du)), right = skew(g, inner(g, v, dv));
    Value *row = graph_unsqueeze(g, out[0], -2), *column = graph_unsqueeze(g, out[0], -1);
    Matrix turn = matrix_times(g, left, REAL(row));
    turn = matrix_keep(g, matrix_add(g, turn, matrix_times(g, right, REAL(column))), OFF_DIAGONAL);
    core = matrix_add(g, core, over(g, turn, gaps(g, REAL(graph_mul(g, out[0], out[0]))).real));
    if (options_of(b).is_complex)
        core = matrix_add(g, core, over(g, matrix_keep(g, left, DIAGONAL), graph_scale(g, row, 2)));
    Matrix da = matrix_product(g, u, core);
    da = outer(g, dim_equal(m, k) ? da : matrix_add(g, da, outside(g, u, du, row)), v);
    if (!dim_equal(n, k))
        da = matrix_add(g, da, outer(g, u, outside(g, v, dv, row)));
    b->dx[0] = matrix_pack(g, da);
}

const Rule linalg_rules[] = {
    {&op_lu, backward_lu, 1},
    {&op_swap_rows, backward_swap_rows, 1},
    {&op_solve_triangular, backward_solve_triangular, 1},
    {&op_cholesky, backward_cholesky, 1},
    {&op_qr, backward_qr, 2},
    {&op_eigh, backward_eigh, 2},
    {&op_eig, backward_eig, 2},
    {&op_svd, backward_svd, 3},
    {0},
};
