/* Making complex tensors, and reading their parts. */
#include "graph/complex.h"

#include "nn/family.h"
#include "nn/formulas.h"

static Object from_parts(Arguments *a)
{
    Value *real = arg_floats(a, "real");
    return give(a, graph_complex(a->g, real, arg_floats(a, "imag")));
}

static Object polar(Arguments *a)
{
    Graph *g = a->g;
    Value *size = arg_floats(a, "abs"), *angle = arg_floats(a, "angle");
    Value *real = graph_mul(g, size, graph_unary(g, SCALAR_COS, angle));
    return give(a, graph_complex(g, real, graph_mul(g, size, graph_unary(g, SCALAR_SIN, angle))));
}

static Object real_part(Arguments *a)
{
    Value *z = arg_tensor(a, "input");
    return value_is_complex(z) ? give(a, graph_real(a->g, z)) : arg(a, "input");
}

static Object imaginary_part(Arguments *a)
{
    Value *z = arg_tensor(a, "input");
    if (!value_is_complex(z))
        return refuse(a, "a real tensor has no imag; convert it with .cfloat()");
    return give(a, graph_imag(a->g, z));
}

static Object conjugate(Arguments *a)
{
    Value *z = arg_tensor(a, "input");
    return value_is_complex(z) ? give(a, graph_conj(a->g, z)) : arg(a, "input");
}

static Object view_as_real(Arguments *a)
{
    return give(a, graph_view_as_real(a->g, arg_tensor(a, "input")));
}

static Object view_as_complex(Arguments *a)
{
    return give(a, graph_view_as_complex(a->g, arg_tensor(a, "input")));
}

static Object is_complex(Arguments *a)
{
    return object_bool(value_is_complex(arg_tensor(a, "input")));
}

static const Native functions[] = {
    {"is_complex(input)", is_complex},
    {"conj(input)", conjugate},
    {"conj_physical(input)", conjugate},
    {0},
};

static const Native torch_functions[] = {
    {"complex(real, imag)", from_parts},
    {"polar(abs, angle)", polar},
    {"real(input) -> view", real_part},
    {"imag(input) -> view", imaginary_part},
    {"view_as_real(input) -> view", view_as_real},
    {"view_as_complex(input) -> view", view_as_complex},
    {0},
};

static const Native methods[] = {
    {"real -> view", real_part}, {"imag -> view", imaginary_part}, {0}};

const Table complex_tables[] = {
    {IN_TORCH_AND_TENSOR, functions}, {IN_TORCH, torch_functions}, {IN_TENSOR, methods}, {0}};
