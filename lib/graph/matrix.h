/* Linear algebra in the builder, written once for real and complex numbers. It makes only real
 * values, so derivative rules may use it. Matrices lie in the last two axes, and batches broadcast.
 */
#pragma once

#include "graph/complex.h"
#include "tensor/ops/linalg.h"

/* It serves for vectors too. */
typedef ComplexParts Matrix;

#define REAL(value) ((Matrix){(value), NULL})

static inline Dim matrix_rows(Matrix a)
{
    return value_dim(a.real, -2);
}

static inline Dim matrix_columns(Matrix a)
{
    return value_dim(a.real, -1);
}

/* ---- matrix.c ---- */

/* To and from the form that the primitives take. */
Value *matrix_pack(Graph *g, Matrix a);
Matrix matrix_unpack(Graph *g, Value *packed, bool is_complex);

/* Element by element. */
Matrix matrix_add(Graph *g, Matrix a, Matrix b);
Matrix matrix_sub(Graph *g, Matrix a, Matrix b);
Matrix matrix_times(Graph *g, Matrix a, Matrix b);
Matrix matrix_scale(Graph *g, Matrix a, double factor);
Matrix matrix_conjugate(Graph *g, Matrix a);
Matrix matrix_detach(Graph *g, Matrix a);
Matrix matrix_with_gradient_of(Graph *g, Matrix value, Matrix a);
Value *matrix_abs(Graph *g, Matrix a);
Value *matrix_abs_squared(Graph *g, Matrix a);

Matrix matrix_product(Graph *g, Matrix a, Matrix b);
Matrix matrix_transpose(Graph *g, Matrix a);
Matrix matrix_adjoint(Graph *g, Matrix a);
Matrix matrix_unsqueeze(Graph *g, Matrix a, int axis);
Matrix matrix_reshape(Graph *g, Matrix a, Shape shape);
/* The positions from `start` to `end` along an axis. */
Matrix matrix_span(Graph *g, Matrix a, int axis, Dim start, Dim end);
/* The top left corner. */
Matrix matrix_corner(Graph *g, Matrix a, Dim rows, Dim columns);
Matrix matrix_join(Graph *g, int axis, Matrix a, Matrix b);

/* Ones on the diagonal, in the dtype of `like`, with no batch. */
Matrix matrix_identity(Graph *g, Matrix like, Dim rows, Dim columns);

typedef enum { BELOW, LOWER, DIAGONAL, UPPER, ABOVE, OFF_DIAGONAL } Region;

/* Zeros outside the region. LOWER and UPPER take in the diagonal. */
Matrix matrix_keep(Graph *g, Matrix a, Region region);
/* The diagonals of square matrices, as vectors; and the reverse. */
Matrix matrix_diagonal(Graph *g, Matrix a);
Matrix matrix_from_diagonal(Graph *g, Matrix vector);
/* The Hermitian matrix that has this lower triangle. */
Matrix matrix_mirror(Graph *g, Matrix a);
/* The gap between 1 and the next number of its dtype. */
double matrix_epsilon(Matrix a);

/* ---- solvers.c ---- */

/* Applies a primitive to one matrix or two, and to pivots. `b.real` and `pivots` are optional. */
Value *const *matrix_apply(Graph *g, const Op *op, LinalgAttributes options, Matrix a, Matrix b,
                           Value *pivots);
/* The same for a factorisation. */
Value *const *matrix_factor(Graph *g, const Op *op, LinalgAttributes options, Matrix a);

typedef enum { IS_LOWER = 0, IS_UPPER = 1, IS_UNIT = 2 } Triangle;

/* a^-1 b and b a^-1, where `triangle` is a set of Triangle. */
Matrix matrix_divide_left(Graph *g, Matrix a, int triangle, Matrix b);
Matrix matrix_divide_right(Graph *g, Matrix b, Matrix a, int triangle);

/* a = P L U */
typedef struct {
    Matrix factors;
    Value *pivots, *info;
} Lu;

/* If it is `checked`, a singular matrix is an error of the run. */
Lu matrix_lu(Graph *g, Matrix a, bool checked);
Matrix lu_lower(Graph *g, Matrix factors);
Matrix lu_upper(Graph *g, Matrix factors);
/* P b */
Matrix lu_permute(Graph *g, Value *pivots, Matrix b);
/* a^-1 b, or a^-H b */
Matrix lu_solve(Graph *g, Lu lu, Matrix b, bool adjoint);
/* With a tiny number for each zero on the diagonal. A determinant's gradient, which is finite at a
 * singular matrix, is found from these. */
Matrix lu_nudge(Graph *g, Matrix factors);

/* a = u diag(s) vh */
typedef struct {
    Matrix u, vh;
    Value *s;
} Svd;

Svd matrix_svd(Graph *g, Matrix a, bool full);
Value *matrix_singular_values(Graph *g, Matrix a);
