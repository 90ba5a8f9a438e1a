/* Reads the arguments of torch.linalg, and gives its results. */
#include "nn/linalg/linalg.h"

Matrix matrix_of(Graph *g, Value *x)
{
    Value *real = graph_real(g, x);
    return (Matrix){real, value_is_complex(x) ? graph_imag(g, x) : NULL};
}

Value *value_of(Graph *g, Matrix x)
{
    return x.imaginary ? graph_complex(g, x.real, x.imaginary) : x.real;
}

Matrix arg_numbers(Arguments *a, const char *name, int rank)
{
    Value *x = arg_tensor(a, name);
    if (!dtype_is_inexact(x->type.dtype) || dtype_is_half(x->type.dtype))
        refuse(a,
               "%s expects float32, float64 or complex numbers for its %s but gets %s; convert it "
               "with .float()",
               a->name, name, type_text(a->arena, &x->type));
    if (value_rank(x) < rank)
        refuse(a, "%s expects at least %d dimensions for its %s but gets %s; unsqueeze it", a->name,
               rank, name, value_shape_text(a->g, x));
    return matrix_of(a->g, x);
}

Matrix arg_matrices(Arguments *a, const char *name)
{
    return arg_numbers(a, name, 2);
}

Matrix arg_squares(Arguments *a, const char *name)
{
    Matrix x = arg_matrices(a, name);
    if (dims_differ(matrix_rows(x), matrix_columns(x)))
        refuse(a, "%s expects square matrices but gets %s", a->name,
               value_shape_text(a->g, x.real));
    return x;
}

Matrix arg_numbers_like(Arguments *a, const char *name, int rank, Matrix first)
{
    Matrix x = arg_numbers(a, name, rank);
    DType dtype = first.real->type.dtype, given = arg_tensor(a, name)->type.dtype;
    dtype = first.imaginary ? dtype_complex(dtype) : dtype;
    if (given != dtype)
        refuse(a, "%s expects %s for its %s but gets %s; convert it with .to(torch.%s)", a->name,
               dtype_names[dtype], name, dtype_names[given], dtype_names[dtype]);
    return x;
}

Value *arg_pivots(Arguments *a, const char *name)
{
    return graph_cast(a->g, arg_indices(a, name), DTYPE_INT32);
}

void expect_fit(Arguments *a, Matrix matrix, Matrix other, int axis, Dim size)
{
    if (dims_differ(value_dim(other.real, axis), size))
        refuse(a, "%s expects %s %s to go with the matrix %s but gets %s", a->name,
               dim_text(a, size), axis == -2 ? "rows" : "columns",
               value_shape_text(a->g, matrix.real), value_shape_text(a->g, other.real));
}

bool holds_vectors(Matrix matrix, Matrix b)
{
    Shape column = matrix.real->type.shape;
    column.rank--;
    return value_rank(b.real) == 1 || shape_equal(&column, &b.real->type.shape);
}

Object give_matrix(Arguments *a, Matrix x)
{
    return give(a, value_of(a->g, x));
}

Value *no_result(Graph *g, DType dtype)
{
    return graph_cast(g, graph_full(g, SHAPE(dim_of(0)), DTYPE_FLOAT32, 0), dtype);
}

Object give_named(Arguments *a, const char *const *names, int count, Value *const *values)
{
    const char **fields = NEW_ARRAY(a->arena, const char *, count + 1);
    Object tuple = object_named_tuple(a->in, fields, count, NULL);
    for (int i = 0; i < count; i++) {
        fields[i] = names[i];
        tuple.sequence->items[i] = give(a, values[i]);
    }
    return tuple;
}
