/* Linear algebra as the textbooks have it, for real matrices. Eigenvectors and singular vectors
 * have any sign, so tests/cli/linalg.bats tries those. LDL does not pivot, so its cases are
 * dominant. */
#include "support/reference.h"
#include "support/unit.h"
#include "tensor/ops/linalg.h"

#include <math.h>
#include <string.h>

/* One matrix of a batch. A vector is a row. */
typedef struct {
    double *at;
    int64_t m, n;
} Grid;

#define AT(grid, i, j) (grid).at[(i) * (grid).n + (j)]
#define METHOD(name) \
    static void name(const LinalgAttributes *options, const Grid *in, const Grid *out)

static Grid grid_new(int64_t m, int64_t n)
{
    return (Grid){NEW_ARRAY(arena, double, m *n + 1), m, n};
}

static Grid copied(Grid target, Grid source)
{
    memcpy(target.at, source.at, (size_t)(source.m * source.n) * sizeof(double));
    return target;
}

static Grid identity(int64_t n)
{
    Grid y = grid_new(n, n);
    for (int64_t i = 0; i < n; i++)
        AT(y, i, i) = 1;
    return y;
}

static Grid transposed(Grid a)
{
    Grid y = grid_new(a.n, a.m);
    for (int64_t i = 0; i < a.m; i++)
        for (int64_t j = 0; j < a.n; j++)
            AT(y, j, i) = AT(a, i, j);
    return y;
}

static Grid product(Grid a, Grid b)
{
    Grid y = grid_new(a.m, b.n);
    for (int64_t i = 0; i < a.m; i++)
        for (int64_t j = 0; j < b.n; j++)
            for (int64_t k = 0; k < a.n; k++)
                AT(y, i, j) += AT(a, i, k) * AT(b, k, j);
    return y;
}

static void swap(Grid a, int64_t row, int64_t other)
{
    for (int64_t j = 0; j < a.n; j++) {
        double kept = AT(a, row, j);
        AT(a, row, j) = AT(a, other, j);
        AT(a, other, j) = kept;
    }
}

METHOD(lu)
{
    Grid a = copied(out[0], in[0]);
    for (int64_t k = 0; k < out[1].n; k++) {
        int64_t best = k;
        for (int64_t i = k; i < a.m; i++)
            best = fabs(AT(a, i, k)) > fabs(AT(a, best, k)) ? i : best;
        swap(a, k, best);
        out[1].at[k] = (double)best + 1;
        for (int64_t i = k + 1; i < a.m; i++) {
            AT(a, i, k) /= AT(a, k, k);
            for (int64_t j = k + 1; j < a.n; j++)
                AT(a, i, j) -= AT(a, i, k) * AT(a, k, j);
        }
    }
}

METHOD(swap_rows)
{
    copied(out[0], in[0]);
    for (int64_t step = 0; step < in[1].n; step++) {
        int64_t i = options->reverse ? in[1].n - 1 - step : step;
        swap(out[0], i, (int64_t)in[1].at[i] - 1);
    }
}

METHOD(solve_triangular)
{
    Grid a = in[0], x = copied(out[0], in[1]);
    for (int64_t step = 0; step < a.m; step++)
        for (int64_t j = 0; j < x.n; j++) {
            int64_t i = options->upper ? a.m - 1 - step : step;
            for (int64_t k = options->upper ? i + 1 : 0; k < (options->upper ? a.m : i); k++)
                AT(x, i, j) -= AT(a, i, k) * AT(x, k, j);
            AT(x, i, j) /= options->unit ? 1 : AT(a, i, i);
        }
}

METHOD(cholesky)
{
    Grid l = out[0];
    for (int64_t i = 0; i < l.m; i++)
        for (int64_t j = 0; j < i + 1; j++) {
            double rest = AT(in[0], i, j);
            for (int64_t k = 0; k < j; k++)
                rest -= AT(l, i, k) * AT(l, j, k);
            AT(l, i, j) = i == j ? sqrt(rest) : rest / AT(l, j, j);
        }
}

METHOD(ldl)
{
    Grid l = out[0];
    for (int64_t i = 0; i < l.m; i++)
        for (int64_t j = 0; j < i + 1; j++) {
            double rest = AT(in[0], i, j);
            for (int64_t k = 0; k < j; k++)
                rest -= AT(l, i, k) * AT(l, k, k) * AT(l, j, k);
            AT(l, i, j) = i == j ? rest : rest / AT(l, j, j);
            out[1].at[i] = (double)i + 1;
        }
}

METHOD(ldl_solve)
{
    Grid y = grid_new(in[1].m, in[1].n);
    solve_triangular(&(LinalgAttributes){.unit = true}, in, &y);
    for (int64_t i = 0; i < y.m; i++)
        for (int64_t j = 0; j < y.n; j++)
            AT(y, i, j) /= AT(in[0], i, i);
    solve_triangular(&(LinalgAttributes){.upper = true, .unit = true},
                     (Grid[]){transposed(in[0]), y}, out);
}

/* Leaves R in `a`, and gives the whole of Q. */
static Grid triangulate(Grid a, Grid vectors, double *factors)
{
    Grid q = identity(a.m);
    for (int64_t k = 0; k < min_i64(a.m - 1, a.n); k++) {
        double length = 0;
        for (int64_t i = k; i < a.m; i++)
            length = hypot(length, AT(a, i, k));
        double top = -copysign(length, AT(a, k, k));
        factors[k] = (top - AT(a, k, k)) / top;
        for (int64_t i = k; i < a.m; i++)
            AT(vectors, i, k) = i == k ? 1 : AT(a, i, k) / (AT(a, k, k) - top);
        Grid mirror = identity(a.m);
        for (int64_t i = k; i < a.m; i++)
            for (int64_t j = k; j < a.m; j++)
                AT(mirror, i, j) -= factors[k] * AT(vectors, i, k) * AT(vectors, j, k);
        copied(a, product(mirror, a));
        q = product(q, mirror);
    }
    return q;
}

METHOD(geqrf)
{
    Grid a = copied(grid_new(in->m, in->n), *in);
    triangulate(a, out[0], out[1].at);
    for (int64_t i = 0; i < a.m; i++)
        for (int64_t j = i; j < a.n; j++)
            AT(out[0], i, j) = AT(a, i, j);
}

METHOD(qr)
{
    Grid a = copied(grid_new(in->m, in->n), *in);
    Grid q = triangulate(a, grid_new(a.m, a.n), grid_new(1, a.n).at);
    for (int64_t i = 0; i < a.m; i++)
        for (int64_t j = 0; j < out[0].n; j++)
            AT(out[0], i, j) = AT(q, i, j);
    for (int64_t i = 0; i < out[1].m; i++)
        for (int64_t j = i; j < a.n; j++)
            AT(out[1], i, j) = AT(a, i, j);
}

/* The eigenvalues of a symmetric matrix, ascending, by Jacobi's rotations. */
static void diagonalise(Grid a, double *values)
{
    enum { SWEEPS = 6 };
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        for (int64_t i = 0; i < a.n; i++)
            for (int64_t j = 0; j < i; j++) {
                double angle = atan(2 * AT(a, i, j) / (AT(a, i, i) - AT(a, j, j))) / 2;
                Grid turn = identity(a.n);
                AT(turn, i, i) = AT(turn, j, j) = cos(angle);
                AT(turn, i, j) = sin(angle);
                AT(turn, j, i) = -sin(angle);
                a = product(product(turn, a), transposed(turn));
            }
    for (int64_t i = 0; i < a.n; i++) {
        values[i] = AT(a, i, i);
        for (int64_t j = i; j > 0 && values[j] < values[j - 1]; j--)
            swap((Grid){values, a.n, 1}, j, j - 1);
    }
}

/* For a matrix that is symmetric in full. */
METHOD(eigh)
{
    diagonalise(*in, out->at);
}

/* Only the values of a 2 x 2 matrix, as the roots of its polynomial. */
METHOD(eig)
{
    const double *a = in->at;
    double middle = (a[0] + a[3]) / 2, square = middle * middle - a[0] * a[3] + a[1] * a[2];
    for (int64_t i = 0; i < 2; i++) {
        AT(out[0], i, 0) = middle;
        AT(out[0], i, square < 0) += (i ? -1 : 1) * sqrt(fabs(square));
    }
}

METHOD(svd)
{
    Grid a = in->m < in->n ? transposed(*in) : *in, squares = grid_new(1, a.n);
    diagonalise(product(transposed(a), a), squares.at);
    for (int64_t j = 0; j < a.n; j++)
        out->at[j] = sqrt(squares.at[a.n - 1 - j]);
}

static Grid item_of(const Array *array, int batch_rank, int64_t item)
{
    int core = array->rank - batch_rank;
    int64_t m = core > 1 ? array->sizes[batch_rank] : 1;
    int64_t n = core > 0 ? array->sizes[array->rank - 1] : 1;
    return (Grid){array->at + item * m * n, m, n};
}

static void each_item(const Node *node, const Array *in, const Array *out,
                      void (*method)(const LinalgAttributes *, const Grid *, const Grid *))
{
    int batch_rank = in->rank - 2;
    int64_t items = 1;
    for (int64_t axis = 0; axis < batch_rank; axis++)
        items *= in->sizes[axis];
    for (int64_t item = 0; item < items; item++) {
        Grid *inputs = NEW_ARRAY(arena, Grid, node->input_count);
        Grid *outputs = NEW_ARRAY(arena, Grid, node->output_count);
        for (int64_t i = 0; i < node->input_count; i++)
            inputs[i] = item_of(&in[i], batch_rank, item);
        for (int64_t i = 0; i < node->output_count; i++)
            outputs[i] = item_of(&out[i], batch_rank, item);
        method(node->attributes, inputs, outputs);
    }
}

#define METHODS(X) \
    X(lu)          \
    X(swap_rows)   \
    X(solve_triangular) X(cholesky) X(ldl) X(ldl_solve) X(geqrf) X(qr) X(eigh) X(eig) X(svd)

#define X(name)                           \
    REFERENCE(each_##name)                \
    {                                     \
        each_item(node, in, out, (name)); \
    }
METHODS(X)
#undef X

#define X(name) {&op_##name, each_##name},
const Reference linalg_references[] = {METHODS(X){0}};
#undef X
