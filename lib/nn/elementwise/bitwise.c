/* Logic, the bits of integers, and their common divisors. */
#include "nn/elementwise/operands.h"
#include "nn/formulas.h"

/* Here and in `bitwise` the tag is SCALAR_AND, SCALAR_OR, or SCALAR_NOT_EQUAL for xor. */
static Object logic(Arguments *a)
{
    Value *x = graph_cast(a->g, arg_tensor(a, "input"), DTYPE_BOOL);
    Value *y = graph_cast(a->g, arg_tensor(a, "other"), DTYPE_BOOL);
    return give(a, graph_binary(a->g, (Scalar)a->row->tag, x, y));
}

/* A sum counts twice the bits that both have; `or` counts them once, and `xor` not at all. */
static Object bitwise(Arguments *a)
{
    Graph *g = a->g;
    Scalar function = (Scalar)a->row->tag;
    Operands o = arg_operands(a, 2, DOMAIN_INTEGER);
    if (o.dtype == DTYPE_BOOL)
        return give(a, graph_binary(g, function, o.x, o.y));
    Value *both = graph_binary(g, SCALAR_BITWISE_AND, o.x, o.y);
    if (function == SCALAR_AND)
        return give(a, both);
    Value *either = graph_sub(g, graph_add(g, o.x, o.y), both);
    return give(a, function == SCALAR_OR ? either : graph_sub(g, either, both));
}

static Object invert(Arguments *a)
{
    Graph *g = a->g;
    Operands o = arg_operands(a, 1, DOMAIN_INTEGER);
    return give(a, o.dtype == DTYPE_BOOL ? graph_unary(g, SCALAR_NOT, o.x)
                                         : graph_sub(g, graph_integer(g, -1), o.x));
}

/* The tag is SCALAR_MUL for the left and SCALAR_FLOOR_DIV for the right. A count that is negative
 * or too great shifts every bit out. */
static Object shift(Arguments *a)
{
    Graph *g = a->g;
    Operands o = arg_operands(a, 2, DOMAIN_INTEGER);
    bool is_left = a->row->tag == SCALAR_MUL;
    Value *x = graph_cast(g, o.x, DTYPE_INT64), *count = graph_cast(g, o.y, DTYPE_INT64);
    Value *is_far = test_either(g, compare(g, count, SCALAR_LESS, 0),
                                graph_less(g, graph_integer(g, is_left ? 63 : 62), count));
    Value *power =
        graph_binary(g, SCALAR_POW, graph_integer(g, 2), fill_where(g, count, is_far, 0));
    Value *left_over =
        is_left ? graph_integer(g, 0) : clamp(g, x, graph_integer(g, -1), graph_integer(g, 0));
    Value *shifted = graph_binary(g, (Scalar)a->row->tag, x, power);
    return give_as(a, o.dtype, graph_where(g, is_far, left_over, shifted));
}

static Object least_common_multiple(Arguments *a)
{
    Graph *g = a->g;
    Operands o = arg_operands(a, 2, DOMAIN_INTEGER);
    Value *share = graph_binary(g, SCALAR_FLOOR_DIV, o.x, graph_binary(g, SCALAR_GCD, o.x, o.y));
    return give(a, magnitude(g, graph_mul(g, share, o.y)));
}

static const Native operators[] = {
    {"__and__(input, other)", bitwise, SCALAR_AND},
    {"__or__(input, other)", bitwise, SCALAR_OR},
    {"__xor__(input, other)", bitwise, SCALAR_NOT_EQUAL},
    {"__invert__(input)", invert},
    {"__lshift__(input, other)", shift, SCALAR_MUL},
    {"__rshift__(input, other)", shift, SCALAR_FLOOR_DIV},
    {0},
};

static const Native functions[] = {
    {"logical_and(input, other)", logic, SCALAR_AND},
    {"logical_or(input, other)", logic, SCALAR_OR},
    {"logical_xor(input, other)", logic, SCALAR_NOT_EQUAL},
    {"logical_not(input)", apply_scalar, SCALAR_NOT},
    {"bitwise_and(input, other)", bitwise, SCALAR_AND},
    {"bitwise_or(input, other)", bitwise, SCALAR_OR},
    {"bitwise_xor(input, other)", bitwise, SCALAR_NOT_EQUAL},
    {"bitwise_not(input)", invert},
    {"bitwise_left_shift(input, other)", shift, SCALAR_MUL},
    {"bitwise_right_shift(input, other)", shift, SCALAR_FLOOR_DIV},
    {"gcd(input, other)", apply_scalar, SCALAR_GCD},
    {"lcm(input, other)", least_common_multiple},
    {0},
};

const Table bitwise_tables[] = {{IN_TENSOR, operators}, {IN_TORCH_AND_TENSOR, functions}, {0}};
