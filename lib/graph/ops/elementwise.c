/* Scalar functions of tensors, with PyTorch's type promotion. */
#include "graph/ops.h"

#include <math.h>

Value *graph_cast(Graph *g, Value *x, DType dtype)
{
    if (x->type.dtype == dtype && !x->weak)
        return x;
    bool drops_a_part = dtype_is_complex(x->type.dtype) && !dtype_is_complex(dtype);
    if (x->kind != VALUE_CONSTANT || tensor_count(x->constant) != 1 || drops_a_part)
        return graph_apply(g, &op_cast, &(CastAttributes){dtype}, VALUES(x));
    double bits[2] = {0};
    Tensor number = tensor_wrap(dtype, x->constant->rank, x->constant->sizes, bits);
    tensor_copy(&number, x->constant);
    return graph_constant(g, &number);
}

Value *graph_widen(Graph *g, Value *x)
{
    return x ? graph_cast(g, x, dtype_widened(x->type.dtype)) : NULL;
}

Value *graph_detach(Graph *g, Value *x)
{
    return x->kind == VALUE_CONSTANT ? x : graph_apply(g, &op_detach, NULL, VALUES(x));
}

Value *graph_with_gradient_of(Graph *g, Value *value, Value *x)
{
    value = graph_detach(g, value);
    Value *nothing = graph_sub(g, x, graph_detach(g, x)); /* NaN where x is not finite */
    Value *is_finite = graph_binary(g, SCALAR_EQUAL, nothing, nothing);
    Value *otherwise = graph_where(g, graph_binary(g, SCALAR_EQUAL, value, x), x, value);
    return graph_where(g, is_finite, graph_add(g, value, nothing), otherwise);
}

/* Bool, then integer, then floating point, then complex. */
static int category(DType dtype)
{
    return (dtype != DTYPE_BOOL) + dtype_is_inexact(dtype) + dtype_is_complex(dtype);
}

DType graph_result_dtype(int count, Value *const *operands)
{
    /* Tensors with dimensions decide; then those without, and last Python numbers, but each only
     * by bringing a higher category. */
    enum { DIMENSIONED, ZERO_DIMENSIONAL, NUMBER, TIER_COUNT };
    DType tiers[TIER_COUNT] = {DTYPE_BOOL, DTYPE_BOOL, DTYPE_BOOL}, result = DTYPE_BOOL;
    for (int i = 0; i < count; i++) {
        const Value *x = operands[i];
        int tier = x->weak ? NUMBER : value_rank(x) ? DIMENSIONED : ZERO_DIMENSIONAL;
        DType dtype = x->weak && dtype_is_float(x->type.dtype) ? DTYPE_FLOAT32 : x->type.dtype;
        dtype = x->weak && dtype_is_complex(dtype) ? DTYPE_COMPLEX64 : dtype;
        tiers[tier] = dtype_promote(tiers[tier], dtype);
    }
    for (int tier = 0; tier < TIER_COUNT; tier++)
        if (category(tiers[tier]) > category(result))
            result = dtype_is_float(result) ? dtype_complex(result) : tiers[tier];
    return result;
}

/* PyTorch's arithmetic on 16-bit floats takes a lone number as a float32, without rounding it to
 * 16 bits first. Its comparisons, powers and remainders do round it. */
static bool needs_float32(Scalar function, const Value *operand, DType dtype)
{
    bool is_arithmetic = function == SCALAR_ADD || function == SCALAR_SUB ||
                         function == SCALAR_MUL || function == SCALAR_DIV ||
                         function == SCALAR_FLOOR_DIV || function == SCALAR_MULTIPLY_ADD;
    if (!is_arithmetic || !dtype_is_half(dtype) || operand->type.dtype == dtype ||
        value_rank(operand))
        return false;
    if (operand->kind != VALUE_CONSTANT)
        return true;
    double bits = 0, number = tensor_get(operand->constant, 0);
    Tensor rounded = tensor_wrap(dtype, 0, NULL, &bits);
    tensor_set(&rounded, 0, number);
    return tensor_get(&rounded, 0) != number;
}

Value *graph_map(Graph *g, Scalar function, int count, Value *const *operands)
{
    if (count != scalar_arity(function))
        return graph_fail(g, "%s takes %d operands, not %d", scalar_names[function],
                          scalar_arity(function), count);
    int conditions = function == SCALAR_WHERE;
    DType dtype = graph_result_dtype(count - conditions, operands + conditions);
    if (scalar_domain(function) == DOMAIN_FLOAT && !dtype_is_inexact(dtype))
        dtype = DTYPE_FLOAT32;
    /* Arithmetic on Python numbers alone gives another, in Python's precision. */
    bool weak = true;
    for (int i = 0; i < count; i++)
        weak = weak && operands[i]->weak;
    if (weak && dtype_is_float(dtype))
        dtype = DTYPE_FLOAT64;
    DType working = dtype;
    for (int i = 0; i < count; i++)
        if (needs_float32(function, operands[i], dtype))
            working = DTYPE_FLOAT32;
    Value *inputs[MAX_ARITY];
    for (int i = 0; i < count; i++) {
        bool ready = i < conditions || operands[i]->type.dtype == working;
        inputs[i] = ready ? operands[i] : graph_cast(g, operands[i], working);
    }
    Value *result =
        graph_apply(g, &op_elementwise, &(ElementwiseAttributes){function}, count, inputs);
    result->weak = weak;
    return working == dtype ? result : graph_cast(g, result, dtype);
}

Value *graph_unary(Graph *g, Scalar function, Value *x)
{
    return graph_map(g, function, VALUES(x));
}

Value *graph_binary(Graph *g, Scalar function, Value *a, Value *b)
{
    return graph_map(g, function, VALUES(a, b));
}

Value *graph_add(Graph *g, Value *a, Value *b)
{
    return graph_binary(g, SCALAR_ADD, a, b);
}

Value *graph_sub(Graph *g, Value *a, Value *b)
{
    return graph_binary(g, SCALAR_SUB, a, b);
}

Value *graph_mul(Graph *g, Value *a, Value *b)
{
    return graph_binary(g, SCALAR_MUL, a, b);
}

Value *graph_div(Graph *g, Value *a, Value *b)
{
    return graph_binary(g, SCALAR_DIV, a, b);
}

Value *graph_multiply_add(Graph *g, Value *a, Value *b, Value *c)
{
    return graph_map(g, SCALAR_MULTIPLY_ADD, VALUES(a, b, c));
}

Value *graph_where(Graph *g, Value *condition, Value *a, Value *b)
{
    return graph_map(g, SCALAR_WHERE, VALUES(condition, a, b));
}

Value *graph_less(Graph *g, Value *a, Value *b)
{
    return graph_binary(g, SCALAR_LESS, a, b);
}

Value *graph_is_finite(Graph *g, Value *x)
{
    return graph_less(g, graph_unary(g, SCALAR_ABS, x), graph_scalar(g, INFINITY));
}

Value *graph_scale(Graph *g, Value *x, double factor)
{
    return graph_mul(g, x, graph_scalar(g, factor));
}

Value *graph_shift(Graph *g, Value *x, double term)
{
    return graph_add(g, x, graph_scalar(g, term));
}
