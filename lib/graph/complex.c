/* Makes complex values, and takes them apart. */
#include "graph/complex.h"

#include "tensor/ops/complex.h"

Value *graph_view_as_real(Graph *g, Value *z)
{
    return graph_apply(g, &op_view_as_real, NULL, VALUES(z));
}

Value *graph_view_as_complex(Graph *g, Value *pairs)
{
    return graph_apply(g, &op_view_as_complex, NULL, VALUES(pairs));
}

Value *graph_complex(Graph *g, Value *real, Value *imaginary)
{
    DType dtype = dtype_real(dtype_complex(dtype_promote(real->type.dtype, imaginary->type.dtype)));
    if (real->weak != imaginary->weak)
        dtype = dtype_real(dtype_complex(graph_result_dtype(VALUES(real, imaginary))));
    Value *parts[] = {graph_cast(g, real, dtype), graph_cast(g, imaginary, dtype)};
    if (!shape_equal(&real->type.shape, &imaginary->type.shape)) {
        Shape shape = graph_add(g, parts[0], parts[1])->type.shape;
        for (int i = 0; i < 2; i++)
            parts[i] = graph_expand(g, parts[i], shape);
    }
    return graph_view_as_complex(g, graph_stack(g, -1, 2, parts));
}

Value *graph_complex_scalar(Graph *g, double real, double imaginary)
{
    Tensor number = tensor_wrap(DTYPE_COMPLEX128, 0, NULL, (double[]){real, imaginary});
    Value *z = graph_constant(g, &number);
    z->weak = true;
    return z;
}

static Value *part_of(Graph *g, Value *z, int part)
{
    if (z->kind != VALUE_CONSTANT || tensor_count(z->constant) != 1)
        return graph_select(g, graph_view_as_real(g, z), -1, dim_of(part));
    Tensor number = *z->constant;
    number.dtype = dtype_real(number.dtype);
    number.data = tensor_at(&number, part);
    return graph_constant(g, &number);
}

Value *graph_real(Graph *g, Value *z)
{
    return value_is_complex(z) ? part_of(g, z, 0) : z;
}

Value *graph_imag(Graph *g, Value *z)
{
    return value_is_complex(z) ? part_of(g, z, 1) : graph_full_like(g, z, 0);
}

Value *graph_conj(Graph *g, Value *z)
{
    if (!value_is_complex(z))
        return z;
    return graph_complex(g, graph_real(g, z), graph_unary(g, SCALAR_NEG, graph_imag(g, z)));
}

ComplexParts complex_product(Graph *g, Value *(*by)(Graph *, Value *, Value *), ComplexParts a,
                             ComplexParts b)
{
    ComplexParts y = {by(g, a.real, b.real)};
    if (a.imaginary)
        y.imaginary = by(g, a.imaginary, b.real);
    if (!b.imaginary)
        return y;
    Value *crossed = by(g, a.real, b.imaginary);
    if (!a.imaginary)
        return (ComplexParts){y.real, crossed};
    Value *real = graph_sub(g, y.real, by(g, a.imaginary, b.imaginary));
    return (ComplexParts){real, graph_add(g, y.imaginary, crossed)};
}
