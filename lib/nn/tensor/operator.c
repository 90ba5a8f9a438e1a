/* Arithmetic, comparisons and logic between tensors, as operators and by name. */
#include "nn/family.h"

static Object binary(Arguments *a)
{
    Value *x = arg_operand(a, "input");
    return give(a, graph_binary(a->g, (Scalar)a->row->tag, x, arg_operand(a, "other")));
}

/* a > b is b < a. */
static Object mirrored(Arguments *a)
{
    Value *x = arg_operand(a, "input");
    return give(a, graph_binary(a->g, (Scalar)a->row->tag, arg_operand(a, "other"), x));
}

static Object add_or_subtract(Arguments *a)
{
    Value *x = arg_operand(a, "input"), *other = arg_operand(a, "other");
    if (arg_real(a, "alpha") != 1)
        other = graph_mul(a->g, other, arg_operand(a, "alpha"));
    return give(a, graph_binary(a->g, (Scalar)a->row->tag, x, other));
}

static Object divide(Arguments *a)
{
    static const char *const modes[] = {"floor", "trunc", NULL};
    Graph *g = a->g;
    Value *x = arg_operand(a, "input"), *other = arg_operand(a, "other");
    if (!arg_given(a, "rounding_mode"))
        return give(a, graph_div(g, x, other));
    if (arg_choice(a, "rounding_mode", modes) == 0)
        return give(a, graph_binary(g, SCALAR_FLOOR_DIV, x, other));
    Value *size = graph_binary(g, SCALAR_FLOOR_DIV, graph_unary(g, SCALAR_ABS, x),
                               graph_unary(g, SCALAR_ABS, other));
    Value *sign = graph_mul(g, graph_unary(g, SCALAR_SIGN, x), graph_unary(g, SCALAR_SIGN, other));
    return give(a, graph_mul(g, size, sign));
}

/* Like PyTorch, it spares the commonest exponents the general function. */
static Object raise_to(Arguments *a, const char *name)
{
    Graph *g = a->g;
    Object given = arg(a, name);
    Value *x = arg_operand(a, "input"), *exponent = arg_operand(a, name);
    bool is_plain =
        given.kind == OBJECT_FLOAT || (given.kind == OBJECT_INT && dim_is_known(given.integer));
    double number = is_plain && dtype_is_float(x->type.dtype) ? arg_real(a, name) : 0;
    if (number == 2)
        return give(a, graph_mul(g, x, x));
    if (number == 3)
        return give(a, graph_mul(g, graph_mul(g, x, x), x));
    if (number == 0.5 || number == -0.5)
        return give(a, graph_unary(g, number > 0 ? SCALAR_SQRT : SCALAR_RSQRT, x));
    return give(a, graph_binary(g, SCALAR_POW, x, exponent));
}

static Object power(Arguments *a)
{
    return raise_to(a, "exponent");
}

static Object power_operator(Arguments *a)
{
    return raise_to(a, "other");
}

static Object negate(Arguments *a)
{
    return give(a, graph_unary(a->g, SCALAR_NEG, arg_tensor(a, "input")));
}

static Object absolute(Arguments *a)
{
    return give(a, graph_unary(a->g, SCALAR_ABS, arg_tensor(a, "input")));
}

static Value *arg_bools(Arguments *a, const char *name)
{
    Value *x = arg_operand(a, name);
    if (arg(a, name).kind != OBJECT_BOOL && x->type.dtype != DTYPE_BOOL)
        refuse(a, "&, |, ^ and ~ take bool tensors, not %s; convert it with .bool()",
               object_describe(a->in, arg(a, name)));
    return graph_cast(a->g, x, DTYPE_BOOL);
}

static Object logic_operator(Arguments *a)
{
    Value *x = arg_bools(a, "input");
    return give(a, graph_binary(a->g, (Scalar)a->row->tag, x, arg_bools(a, "other")));
}

static Object invert(Arguments *a)
{
    return give(a, graph_unary(a->g, SCALAR_NOT, arg_bools(a, "input")));
}

static Object logic(Arguments *a)
{
    Value *x = graph_cast(a->g, arg_tensor(a, "input"), DTYPE_BOOL);
    Value *other = graph_cast(a->g, arg_tensor(a, "other"), DTYPE_BOOL);
    return give(a, graph_binary(a->g, (Scalar)a->row->tag, x, other));
}

static const Native operators[] = {
    {"__add__(input, other)", binary, SCALAR_ADD},
    {"__sub__(input, other)", binary, SCALAR_SUB},
    {"__mul__(input, other)", binary, SCALAR_MUL},
    {"__truediv__(input, other)", binary, SCALAR_DIV},
    {"__floordiv__(input, other)", binary, SCALAR_FLOOR_DIV},
    {"__mod__(input, other)", binary, SCALAR_REMAINDER},
    {"__pow__(input, other)", power_operator},
    {"__eq__(input, other)", binary, SCALAR_EQUAL},
    {"__ne__(input, other)", binary, SCALAR_NOT_EQUAL},
    {"__lt__(input, other)", binary, SCALAR_LESS},
    {"__le__(input, other)", binary, SCALAR_LESS_EQUAL},
    {"__gt__(input, other)", mirrored, SCALAR_LESS},
    {"__ge__(input, other)", mirrored, SCALAR_LESS_EQUAL},
    {"__and__(input, other)", logic_operator, SCALAR_AND},
    {"__or__(input, other)", logic_operator, SCALAR_OR},
    {"__xor__(input, other)", logic_operator, SCALAR_NOT_EQUAL},
    {"__neg__(input)", negate},
    {"__abs__(input)", absolute},
    {"__invert__(input)", invert},
    {0},
};

static const Native functions[] = {
    {"add(input, other, *, alpha=1)", add_or_subtract, SCALAR_ADD},
    {"sub(input, other, *, alpha=1)", add_or_subtract, SCALAR_SUB},
    {"mul(input, other)", binary, SCALAR_MUL},
    {"div(input, other, *, rounding_mode=None)", divide},
    {"floor_divide(input, other)", binary, SCALAR_FLOOR_DIV},
    {"remainder(input, other)", binary, SCALAR_REMAINDER},
    {"pow(input, exponent)", power},
    {"neg(input)", negate},
    {"abs(input)", absolute},
    {"maximum(input, other)", binary, SCALAR_MAXIMUM},
    {"minimum(input, other)", binary, SCALAR_MINIMUM},
    {"eq(input, other)", binary, SCALAR_EQUAL},
    {"ne(input, other)", binary, SCALAR_NOT_EQUAL},
    {"lt(input, other)", binary, SCALAR_LESS},
    {"le(input, other)", binary, SCALAR_LESS_EQUAL},
    {"gt(input, other)", mirrored, SCALAR_LESS},
    {"ge(input, other)", mirrored, SCALAR_LESS_EQUAL},
    {"logical_and(input, other)", logic, SCALAR_AND},
    {"logical_or(input, other)", logic, SCALAR_OR},
    {"logical_xor(input, other)", logic, SCALAR_NOT_EQUAL},
    {0},
};

const Table operator_tables[] = {{IN_TENSOR, operators}, {IN_TORCH_AND_TENSOR, functions}, {0}};
