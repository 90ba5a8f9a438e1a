/* Reads and promotes the arguments of elementwise functions. */
#include "nn/elementwise/operands.h"

#include "nn/formulas.h"

#include <float.h>
#include <math.h>

const FloatFormat float_formats[DTYPE_COUNT] = {
    [DTYPE_FLOAT16] = {10, -14, 65504, 1e-3},
    [DTYPE_BFLOAT16] = {7, -126, 0x1.fep127, 1e-2},
    [DTYPE_FLOAT32] = {23, -126, FLT_MAX, 1e-6},
    [DTYPE_FLOAT64] = {52, -1022, DBL_MAX, 1e-15},
};

int64_t largest_integer(DType dtype)
{
    if (dtype_is_inexact(dtype))
        return (int64_t)2 << float_formats[dtype_real(dtype)].fraction_bits;
    return dtype == DTYPE_BOOL    ? 1
           : dtype == DTYPE_UINT8 ? UINT8_MAX
                                  : INT64_MAX >> (64 - 8 * dtype_size(dtype));
}

Operands arg_operands(Arguments *a, int count, Domain domain)
{
    Value *x[MAX_ARITY] = {0};
    for (int i = 0; i < count; i++)
        x[i] = count == 1 ? arg_tensor(a, "input") : arg_operand(a, a->names[i]);
    DType dtype = graph_result_dtype(count, x);
    if (domain == DOMAIN_INTEGER && dtype_is_inexact(dtype))
        refuse(a, "%s takes integers, not %s; convert with .long() or .bool()",
               text_starts_with(a->name, "__") ? "a bitwise operator" : a->name,
               dtype_names[dtype]);
    if (domain == DOMAIN_FLOAT && !dtype_is_inexact(dtype))
        dtype = DTYPE_FLOAT32;
    DType working = dtype_widened(dtype);
    for (int i = 0; i < count; i++)
        x[i] = graph_cast(a->g, x[i], working);
    return (Operands){x[0], x[1], x[2], dtype};
}

Object give_as(Arguments *a, DType dtype, Value *result)
{
    return give(a, graph_cast(a->g, result, dtype));
}

static Object give_scalar(Arguments *a, Value *first, Value *second)
{
    Scalar function = (Scalar)a->row->tag;
    Value *y = graph_map(a->g, function, scalar_arity(function), (Value *[]){first, second});
    if (y->type.dtype == DTYPE_BOOL && (function == SCALAR_SUB || function == SCALAR_NEG))
        return refuse(a, "bools cannot be subtracted or negated; use ^ or ~, or convert them");
    /* Of numbers alone, too, the result is a tensor. */
    return y->weak ? give_as(a, graph_result_dtype(VALUES(y)), y) : give(a, y);
}

Object apply_scalar(Arguments *a)
{
    if (scalar_arity((Scalar)a->row->tag) == 1)
        return give_scalar(a, arg_tensor(a, "input"), NULL);
    Value *first = arg_operand(a, a->names[0]);
    return give_scalar(a, first, arg_operand(a, a->names[1]));
}

Object apply_scalar_mirrored(Arguments *a)
{
    Value *second = arg_operand(a, a->names[0]);
    return give_scalar(a, arg_operand(a, a->names[1]), second);
}

Value *negated(Graph *g, Value *x)
{
    return graph_unary(g, SCALAR_NEG, x);
}

Value *magnitude(Graph *g, Value *x)
{
    return graph_unary(g, SCALAR_ABS, x);
}

Value *test_both(Graph *g, Value *p, Value *q)
{
    return graph_binary(g, SCALAR_AND, p, q);
}

Value *test_either(Graph *g, Value *p, Value *q)
{
    return graph_binary(g, SCALAR_OR, p, q);
}

Value *round_towards_zero(Graph *g, Value *x)
{
    if (!dtype_is_float(x->type.dtype))
        return x;
    return graph_binary(g, SCALAR_COPYSIGN, graph_unary(g, SCALAR_FLOOR, magnitude(g, x)), x);
}
