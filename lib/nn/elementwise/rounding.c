/* Rounding, and the parts of a float: its sign, its exponent and its last place. */
#include "nn/elementwise/operands.h"
#include "nn/formulas.h"

#include <math.h>

static Object round_upward(Arguments *a)
{
    Graph *g = a->g;
    return give(a, negated(g, graph_unary(g, SCALAR_FLOOR, negated(g, arg_tensor(a, "input")))));
}

static Object round_inward(Arguments *a)
{
    return give(a, round_towards_zero(a->g, arg_tensor(a, "input")));
}

static Object fraction(Arguments *a)
{
    Value *x = arg_floats(a, "input");
    return give(a, graph_sub(a->g, x, round_towards_zero(a->g, x)));
}

static Object round_to_even(Arguments *a)
{
    Graph *g = a->g;
    double decimals = (double)arg_int(a, "decimals");
    if (decimals == 0)
        return apply_scalar(a);
    arg_floats(a, "input");
    Operands o = arg_operands(a, 1, DOMAIN_FLOAT);
    /* A negative power of ten is not exact, so it divides by the positive one. */
    Value *power = graph_scalar(g, pow(10, fabs(decimals)));
    Scalar there = decimals > 0 ? SCALAR_MUL : SCALAR_DIV;
    Scalar back = decimals > 0 ? SCALAR_DIV : SCALAR_MUL;
    Value *whole = graph_unary(g, SCALAR_ROUND, graph_binary(g, there, o.x, power));
    return give_as(a, o.dtype, graph_binary(g, back, whole, power));
}

static Object sign_bit(Arguments *a)
{
    Graph *g = a->g;
    Value *unit = graph_binary(g, SCALAR_COPYSIGN, graph_scalar(g, 1), arg_tensor(a, "input"));
    return give(a, compare(g, unit, SCALAR_LESS, 0));
}

static Value *two_to(Graph *g, Value *exponent)
{
    return graph_binary(g, SCALAR_POW, graph_scalar(g, 2), exponent);
}

static Object load_exponent(Arguments *a)
{
    Operands o = arg_operands(a, 2, DOMAIN_FLOAT);
    return give_as(a, o.dtype, graph_mul(a->g, o.x, two_to(a->g, o.y)));
}

/* The exponent of the greatest power of two that |x| reaches. A logarithm may round up to it. */
static Value *binade(Graph *g, Value *x)
{
    Value *size = magnitude(g, graph_detach(g, x));
    Value *guess = graph_unary(g, SCALAR_ROUND, graph_unary(g, SCALAR_LOG2, size));
    return graph_sub(g, guess, graph_less(g, size, two_to(g, guess)));
}

static Object split_exponent(Arguments *a)
{
    static const char *const fields[] = {"mantissa", "exponent", NULL};
    Graph *g = a->g;
    Value *given = arg_floats(a, "input"), *x = graph_cast(g, given, DTYPE_FLOAT64);
    Value *below = binade(g, x);
    below = fill_unless(g, below, graph_is_finite(g, below), -1);
    Value *mantissa = graph_scale(g, graph_div(g, x, two_to(g, below)), 0.5);
    return object_named_tuple(a->in, fields,
                              OBJECTS(give_as(a, given->type.dtype, mantissa),
                                      give_as(a, DTYPE_INT32, graph_shift(g, below, 1))));
}

static Object next_after(Arguments *a)
{
    Graph *g = a->g;
    Operands o = arg_operands(a, 2, DOMAIN_FLOAT);
    const FloatFormat *format = &float_formats[o.dtype];
    Value *x = graph_cast(g, o.x, DTYPE_FLOAT64), *y = graph_cast(g, o.y, DTYPE_FLOAT64);
    Value *direction = graph_detach(g, graph_sub(g, y, x));
    /* Floats lie twice as close below a power of two, so the gap is that of a point just ahead. */
    Value *nudge = graph_binary(g, SCALAR_COPYSIGN, graph_scale(g, x, 0x1p-53), direction);
    Value *inwards =
        compare(g, graph_mul(g, graph_unary(g, SCALAR_SIGN, x), direction), SCALAR_LESS, 0);
    Value *exponent = binade(g, graph_where(g, inwards, graph_add(g, x, nudge), x));
    exponent = graph_binary(g, SCALAR_MAXIMUM, exponent, graph_scalar(g, format->least_exponent));
    Value *gap = two_to(g, graph_shift(g, exponent, -format->fraction_bits));
    Value *next = graph_add(g, x, graph_binary(g, SCALAR_COPYSIGN, gap, direction));
    Value *largest = graph_binary(g, SCALAR_COPYSIGN, graph_scalar(g, format->largest), x);
    next = graph_where(g, graph_is_finite(g, x), next, largest);
    next = fill_where(g, next, test_nan(g, direction), NAN);
    return give_as(a, o.dtype, graph_where(g, graph_binary(g, SCALAR_EQUAL, x, y), y, next));
}

static const Native functions[] = {
    {"floor(input)", apply_scalar, SCALAR_FLOOR},
    {"ceil(input)", round_upward},
    {"trunc(input)", round_inward},
    {"fix(input)", round_inward},
    {"frac(input)", fraction},
    {"round(input, *, decimals=0)", round_to_even, SCALAR_ROUND},
    {"sign(input)", apply_scalar, SCALAR_SIGN},
    {"sgn(input)", apply_scalar, SCALAR_SIGN},
    {"signbit(input)", sign_bit},
    {"copysign(input, other)", apply_scalar, SCALAR_COPYSIGN},
    {"ldexp(input, other)", load_exponent},
    {"frexp(input)", split_exponent},
    {"nextafter(input, other)", next_after},
    {0},
};

const Table rounding_tables[] = {{IN_TORCH_AND_TENSOR, functions}, {0}};
