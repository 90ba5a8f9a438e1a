/* Arithmetic and comparisons between tensors, as operators and by name. */
#include "nn/elementwise/operands.h"
#include "nn/formulas.h"

#include <math.h>

/* NaN unless it is a Python number that is known now. */
static double arg_plain_number(Arguments *a, const char *name)
{
    Object given = arg(a, name);
    bool is_free = given.kind == OBJECT_INT && !dim_is_known(given.integer);
    return object_is_number(given) && !is_free ? arg_real(a, name) : NAN;
}

/* A number that multiplies an operand, and has no say in the result's dtype. */
static Value *arg_factor(Arguments *a, const char *name, const Value *operand)
{
    return graph_cast(a->g, arg_one_number(a, name), operand->type.dtype);
}

/* The tag is SCALAR_ADD or SCALAR_SUB. If the row has data, the operands change places. */
static Object add_multiple(Arguments *a)
{
    Graph *g = a->g;
    bool is_mirrored = a->row->data;
    if (arg_plain_number(a, "alpha") == 1)
        return is_mirrored ? apply_scalar_mirrored(a) : apply_scalar(a);
    Operands o = arg_operands(a, 2, DOMAIN_NUMBER);
    if (!dtype_is_inexact(o.dtype) && arg(a, "alpha").kind == OBJECT_FLOAT)
        return refuse(a, "%s of integers takes an int for alpha; convert them with .float()",
                      a->name);
    Value *term = graph_mul(g, is_mirrored ? o.x : o.y, arg_factor(a, "alpha", o.x));
    return give_as(a, o.dtype, graph_binary(g, (Scalar)a->row->tag, is_mirrored ? o.y : o.x, term));
}

/* input + value * tensor1 TAG tensor2 */
static Object add_combined(Arguments *a)
{
    Graph *g = a->g;
    Operands o = arg_operands(a, 3, scalar_domain((Scalar)a->row->tag));
    Value *scaled = graph_mul(g, o.y, arg_factor(a, "value", o.x));
    return give_as(a, o.dtype,
                   graph_add(g, o.x, graph_binary(g, (Scalar)a->row->tag, scaled, o.z)));
}

/* It starts from the nearer end, so that both ends are exact. */
static Object lerp(Arguments *a)
{
    Graph *g = a->g;
    Operands o = arg_operands(a, 3, DOMAIN_FLOAT);
    Value *is_early = compare(g, magnitude(g, o.z), SCALAR_LESS, 0.5);
    Value *weight = graph_where(g, is_early, o.z, graph_shift(g, o.z, -1));
    Value *start = graph_where(g, is_early, o.x, o.y);
    return give_as(a, o.dtype, graph_multiply_add(g, weight, graph_sub(g, o.y, o.x), start));
}

static Object divide(Arguments *a)
{
    static const char *const modes[] = {"floor", "trunc", NULL};
    Graph *g = a->g;
    if (!arg_given(a, "rounding_mode"))
        return apply_scalar(a);
    Value *x = arg_operand(a, "input"), *y = arg_operand(a, "other");
    DType dtype = graph_result_dtype(VALUES(x, y));
    if (arg_choice(a, "rounding_mode", modes) == 0)
        return give_as(a, dtype, graph_binary(g, SCALAR_FLOOR_DIV, x, y));
    if (dtype_is_float(dtype))
        return give_as(a, dtype, round_towards_zero(g, graph_div(g, x, y)));
    Value *multiple = graph_sub(g, x, graph_binary(g, SCALAR_FMOD, x, y));
    return give_as(a, dtype, graph_binary(g, SCALAR_FLOOR_DIV, multiple, y));
}

/* Like PyTorch, it spares the commonest exponents the general function, and rounds the others to
 * the result's dtype. */
static Value *raised(Graph *g, Value *x, double exponent, DType dtype)
{
    if (fabs(exponent) == 0.5)
        return graph_unary(g, exponent > 0 ? SCALAR_SQRT : SCALAR_RSQRT, x);
    if (exponent == 2 || exponent == 3)
        return graph_mul(g, exponent == 2 ? x : graph_mul(g, x, x), x);
    if (exponent == 0 && dtype_is_complex(dtype))
        return fill_unless(g, x, graph_full(g, (Shape){0}, DTYPE_BOOL, 0), 1);
    if (exponent == -1)
        return graph_div(g, graph_scalar(g, 1), x);
    return graph_binary(g, SCALAR_POW, x, graph_full(g, (Shape){0}, dtype, exponent));
}

static Object power(Arguments *a)
{
    double exponent = arg_plain_number(a, a->names[1]);
    if (isnan(exponent))
        return apply_scalar(a);
    Operands o = arg_operands(a, 2, DOMAIN_NUMBER);
    if (dtype_is_inexact(o.dtype))
        return give_as(a, o.dtype, raised(a->g, o.x, exponent, o.dtype));
    if (exponent < 0)
        return refuse(a, "integers have no negative powers; convert them with .float()");
    return apply_scalar(a);
}

static Object float_power(Arguments *a)
{
    Graph *g = a->g;
    DType dtype = dtype_promote(arg_operands(a, 2, DOMAIN_FLOAT).dtype, DTYPE_FLOAT64);
    Value *x = graph_cast(g, arg_operand(a, "input"), dtype);
    double exponent = arg_plain_number(a, "exponent");
    return give(a, isnan(exponent) ? graph_binary(g, SCALAR_POW, x, arg_operand(a, "exponent"))
                                   : raised(g, x, exponent, dtype));
}

static const Native operators[] = {
    {"__add__(input, other)", apply_scalar, SCALAR_ADD},
    {"__sub__(input, other)", apply_scalar, SCALAR_SUB},
    {"__mul__(input, other)", apply_scalar, SCALAR_MUL},
    {"__truediv__(input, other)", apply_scalar, SCALAR_DIV},
    {"__floordiv__(input, other)", apply_scalar, SCALAR_FLOOR_DIV},
    {"__mod__(input, other)", apply_scalar, SCALAR_REMAINDER},
    {"__pow__(input, other)", power, SCALAR_POW},
    {"__eq__(input, other)", apply_scalar, SCALAR_EQUAL},
    {"__ne__(input, other)", apply_scalar, SCALAR_NOT_EQUAL},
    {"__lt__(input, other)", apply_scalar, SCALAR_LESS},
    {"__le__(input, other)", apply_scalar, SCALAR_LESS_EQUAL},
    {"__gt__(input, other)", apply_scalar_mirrored, SCALAR_LESS},
    {"__ge__(input, other)", apply_scalar_mirrored, SCALAR_LESS_EQUAL},
    {"__neg__(input)", apply_scalar, SCALAR_NEG},
    {"__abs__(input)", apply_scalar, SCALAR_ABS},
    {0},
};

#define ADDENDS "(input, other, *, alpha=1)"

static const Native functions[] = {
    {"add" ADDENDS, add_multiple, SCALAR_ADD},
    {"sub" ADDENDS, add_multiple, SCALAR_SUB},
    {"subtract" ADDENDS, add_multiple, SCALAR_SUB},
    {"mul(input, other)", apply_scalar, SCALAR_MUL},
    {"multiply(input, other)", apply_scalar, SCALAR_MUL},
    {"div(input, other, *, rounding_mode=None)", divide, SCALAR_DIV},
    {"divide(input, other, *, rounding_mode=None)", divide, SCALAR_DIV},
    {"true_divide(input, other)", apply_scalar, SCALAR_DIV},
    {"floor_divide(input, other)", apply_scalar, SCALAR_FLOOR_DIV},
    {"remainder(input, other)", apply_scalar, SCALAR_REMAINDER},
    {"fmod(input, other)", apply_scalar, SCALAR_FMOD},
    {"pow(input, exponent)", power, SCALAR_POW},
    {"float_power(input, exponent)", float_power},
    {"neg(input)", apply_scalar, SCALAR_NEG},
    {"negative(input)", apply_scalar, SCALAR_NEG},
    {"abs(input)", apply_scalar, SCALAR_ABS},
    {"absolute(input)", apply_scalar, SCALAR_ABS},
    {"lerp(input, end, weight)", lerp},
    {"addcmul(input, tensor1, tensor2, *, value=1)", add_combined, SCALAR_MUL},
    {"addcdiv(input, tensor1, tensor2, *, value=1)", add_combined, SCALAR_DIV},
    {"eq(input, other)", apply_scalar, SCALAR_EQUAL},
    {"ne(input, other)", apply_scalar, SCALAR_NOT_EQUAL},
    {"not_equal(input, other)", apply_scalar, SCALAR_NOT_EQUAL},
    {"lt(input, other)", apply_scalar, SCALAR_LESS},
    {"less(input, other)", apply_scalar, SCALAR_LESS},
    {"le(input, other)", apply_scalar, SCALAR_LESS_EQUAL},
    {"less_equal(input, other)", apply_scalar, SCALAR_LESS_EQUAL},
    {"gt(input, other)", apply_scalar_mirrored, SCALAR_LESS},
    {"greater(input, other)", apply_scalar_mirrored, SCALAR_LESS},
    {"ge(input, other)", apply_scalar_mirrored, SCALAR_LESS_EQUAL},
    {"greater_equal(input, other)", apply_scalar_mirrored, SCALAR_LESS_EQUAL},
    {0},
};

static const Native torch_functions[] = {
    {"rsub" ADDENDS, add_multiple, SCALAR_SUB, "mirrored"},
    {0},
};

const Table operator_tables[] = {
    {IN_TENSOR, operators}, {IN_TORCH_AND_TENSOR, functions}, {IN_TORCH, torch_functions}, {0}};
