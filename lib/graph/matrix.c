/* The arithmetic and the shapes of real and complex matrices. */
#include "graph/matrix.h"

#include <float.h>

/* Applies a function of the builder to each part. */
#define EACH_PART(function, g, a, ...)            \
    ((Matrix){function(g, (a).real, __VA_ARGS__), \
              (a).imaginary ? function(g, (a).imaginary, __VA_ARGS__) : NULL})

Value *matrix_pack(Graph *g, Matrix a)
{
    return a.imaginary ? graph_stack(g, -1, VALUES(a.real, a.imaginary)) : a.real;
}

Matrix matrix_unpack(Graph *g, Value *packed, bool is_complex)
{
    if (!is_complex)
        return REAL(packed);
    Value *real = graph_select(g, packed, -1, dim_of(0));
    return (Matrix){real, graph_select(g, packed, -1, dim_of(1))};
}

/* ---- Arithmetic ---- */

Matrix matrix_add(Graph *g, Matrix a, Matrix b)
{
    Value *real = graph_add(g, a.real, b.real), *lone = a.imaginary ? a.imaginary : b.imaginary;
    if (a.imaginary && b.imaginary)
        return (Matrix){real, graph_add(g, a.imaginary, b.imaginary)};
    return (Matrix){real, lone ? graph_expand(g, lone, real->type.shape) : NULL};
}

Matrix matrix_sub(Graph *g, Matrix a, Matrix b)
{
    return matrix_add(g, a, matrix_scale(g, b, -1));
}

Matrix matrix_times(Graph *g, Matrix a, Matrix b)
{
    return complex_product(g, graph_mul, a, b);
}

Matrix matrix_product(Graph *g, Matrix a, Matrix b)
{
    return complex_product(g, graph_matmul, a, b);
}

Matrix matrix_scale(Graph *g, Matrix a, double factor)
{
    return EACH_PART(graph_scale, g, a, factor);
}

Matrix matrix_conjugate(Graph *g, Matrix a)
{
    return (Matrix){a.real, a.imaginary ? graph_unary(g, SCALAR_NEG, a.imaginary) : NULL};
}

Matrix matrix_detach(Graph *g, Matrix a)
{
    Value *real = graph_detach(g, a.real);
    return (Matrix){real, a.imaginary ? graph_detach(g, a.imaginary) : NULL};
}

Matrix matrix_with_gradient_of(Graph *g, Matrix value, Matrix a)
{
    value.real = graph_with_gradient_of(g, value.real, a.real);
    if (a.imaginary)
        value.imaginary = graph_with_gradient_of(g, value.imaginary, a.imaginary);
    return value;
}

Value *matrix_abs(Graph *g, Matrix a)
{
    return a.imaginary ? graph_binary(g, SCALAR_HYPOT, a.real, a.imaginary)
                       : graph_unary(g, SCALAR_ABS, a.real);
}

Value *matrix_abs_squared(Graph *g, Matrix a)
{
    Value *square = graph_mul(g, a.real, a.real);
    return a.imaginary ? graph_multiply_add(g, a.imaginary, a.imaginary, square) : square;
}

double matrix_epsilon(Matrix a)
{
    return a.real->type.dtype == DTYPE_FLOAT64 ? DBL_EPSILON : FLT_EPSILON;
}

/* ---- Shapes ---- */

Matrix matrix_transpose(Graph *g, Matrix a)
{
    return EACH_PART(graph_transpose, g, a, -2, -1);
}

Matrix matrix_adjoint(Graph *g, Matrix a)
{
    return matrix_transpose(g, matrix_conjugate(g, a));
}

Matrix matrix_unsqueeze(Graph *g, Matrix a, int axis)
{
    return EACH_PART(graph_unsqueeze, g, a, axis);
}

Matrix matrix_reshape(Graph *g, Matrix a, Shape shape)
{
    return EACH_PART(graph_reshape, g, a, shape);
}

Matrix matrix_span(Graph *g, Matrix a, int axis, Dim start, Dim end)
{
    return EACH_PART(graph_narrow, g, a, axis, start, dim_sub(end, start));
}

Matrix matrix_corner(Graph *g, Matrix a, Dim rows, Dim columns)
{
    return matrix_span(g, matrix_span(g, a, -2, dim_of(0), rows), -1, dim_of(0), columns);
}

Matrix matrix_join(Graph *g, int axis, Matrix a, Matrix b)
{
    Value *real = graph_concat(g, axis, VALUES(a.real, b.real));
    return (Matrix){real,
                    a.imaginary ? graph_concat(g, axis, VALUES(a.imaginary, b.imaginary)) : NULL};
}

/* ---- Triangles and diagonals ---- */

static Value *mask_of(Graph *g, Dim rows, Dim columns, Region region)
{
    static const Scalar tests[] = {[BELOW] = SCALAR_LESS,     [LOWER] = SCALAR_LESS_EQUAL,
                                   [DIAGONAL] = SCALAR_EQUAL, [UPPER] = SCALAR_LESS_EQUAL,
                                   [ABOVE] = SCALAR_LESS,     [OFF_DIAGONAL] = SCALAR_NOT_EQUAL};
    Value *row = graph_unsqueeze(g, graph_arange(g, rows), 1), *column = graph_arange(g, columns);
    return region < DIAGONAL ? graph_binary(g, tests[region], column, row)
                             : graph_binary(g, tests[region], row, column);
}

static Value *masked(Graph *g, Value *x, Value *mask)
{
    return graph_where(g, mask, x, graph_scalar(g, 0));
}

Matrix matrix_identity(Graph *g, Matrix like, Dim rows, Dim columns)
{
    return REAL(graph_cast(g, mask_of(g, rows, columns, DIAGONAL), like.real->type.dtype));
}

Matrix matrix_keep(Graph *g, Matrix a, Region region)
{
    Value *mask = mask_of(g, matrix_rows(a), matrix_columns(a), region);
    return EACH_PART(masked, g, a, mask);
}

Matrix matrix_diagonal(Graph *g, Matrix a)
{
    a = matrix_keep(g, a, DIAGONAL);
    return EACH_PART(graph_sum, g, a, INTS(-1), DROP_DIMS);
}

Matrix matrix_from_diagonal(Graph *g, Matrix vector)
{
    Value *mask = mask_of(g, matrix_columns(vector), matrix_columns(vector), DIAGONAL);
    Matrix row = matrix_unsqueeze(g, vector, -2);
    return EACH_PART(masked, g, row, mask);
}

Matrix matrix_mirror(Graph *g, Matrix a)
{
    Matrix below = matrix_keep(g, a, BELOW);
    Matrix sides = matrix_add(g, below, matrix_adjoint(g, below));
    return matrix_add(g, sides, matrix_keep(g, REAL(a.real), DIAGONAL));
}
