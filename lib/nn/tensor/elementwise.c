/* Functions of each element: powers and logarithms, rounding, tests and choices. */
#include "nn/family.h"
#include "nn/formulas.h"

#include <float.h>
#include <math.h>

static Object unary(Arguments *a)
{
    return give(a, graph_unary(a->g, (Scalar)a->row->tag, arg_tensor(a, "input")));
}

/* ---- Powers, logarithms and angles ---- */

static Object square(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, graph_mul(a->g, x, x));
}

static Object reciprocal(Arguments *a)
{
    return give(a, graph_div(a->g, graph_integer(a->g, 1), arg_tensor(a, "input")));
}

static Object power_of_two(Arguments *a)
{
    return give(a, graph_binary(a->g, SCALAR_POW, graph_scalar(a->g, 2), arg_tensor(a, "input")));
}

/* The tag is the base. */
static Object logarithm(Arguments *a)
{
    Value *natural = graph_unary(a->g, SCALAR_LOG, arg_tensor(a, "input"));
    return give(a, graph_div(a->g, natural, graph_scalar(a->g, log(a->row->tag))));
}

static Object tangent(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    return give(a, graph_div(g, graph_unary(g, SCALAR_SIN, x), graph_unary(g, SCALAR_COS, x)));
}

/* expm1 keeps the digits that exp(x) - exp(-x) would lose near 0. */
static Object hyperbolic_sine(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    Value *falling = graph_unary(g, SCALAR_EXPM1, graph_scale(g, x, -1));
    return give(a, graph_scale(g, graph_sub(g, graph_unary(g, SCALAR_EXPM1, x), falling), 0.5));
}

static Object hyperbolic_cosine(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    Value *falling = graph_unary(g, SCALAR_EXP, graph_scale(g, x, -1));
    return give(a, graph_scale(g, graph_add(g, graph_unary(g, SCALAR_EXP, x), falling), 0.5));
}

/* ---- Rounding ---- */

static Value *ceiling(Graph *g, Value *x)
{
    return graph_unary(g, SCALAR_NEG, graph_unary(g, SCALAR_FLOOR, graph_unary(g, SCALAR_NEG, x)));
}

static Object round_upward(Arguments *a)
{
    return give(a, ceiling(a->g, arg_tensor(a, "input")));
}

static Object round_inward(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    return give(a, graph_where(g, compare(g, x, SCALAR_LESS, 0), ceiling(g, x),
                               graph_unary(g, SCALAR_FLOOR, x)));
}

static Object round_to_even(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    if (!dtype_is_float(x->type.dtype))
        return give(a, x);
    Value *below = graph_unary(g, SCALAR_FLOOR, x);
    Value *half = graph_scale(g, below, 0.5);
    Value *is_odd = graph_less(g, graph_unary(g, SCALAR_FLOOR, half), half);
    Value *excess = graph_sub(g, x, below), *tie = graph_scalar(g, 0.5);
    Value *goes_up = graph_binary(
        g, SCALAR_OR, graph_less(g, tie, excess),
        graph_binary(g, SCALAR_AND, is_odd, graph_binary(g, SCALAR_EQUAL, excess, tie)));
    return give(a, graph_add(g, below, graph_cast(g, goes_up, x->type.dtype)));
}

/* ---- Tests ---- */

static Object is_nan(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, graph_binary(a->g, SCALAR_NOT_EQUAL, x, x));
}

/* The tag compares |x| with infinity. */
static Object test_size(Arguments *a)
{
    Graph *g = a->g;
    Value *size = graph_unary(g, SCALAR_ABS, arg_tensor(a, "input"));
    return give(a, graph_binary(g, (Scalar)a->row->tag, size, graph_scalar(g, INFINITY)));
}

/* ---- Choices and blends ---- */

static Object nan_to_num(Arguments *a)
{
    static const double largest[DTYPE_COUNT] = {[DTYPE_FLOAT16] = 65504,
                                                [DTYPE_BFLOAT16] = 0x1.fep127,
                                                [DTYPE_FLOAT32] = FLT_MAX,
                                                [DTYPE_FLOAT64] = DBL_MAX};
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    if (!dtype_is_float(x->type.dtype))
        return give(a, x);
    double limit = largest[x->type.dtype];
    Value *y = fill_where(g, x, graph_binary(g, SCALAR_NOT_EQUAL, x, x), arg_real(a, "nan"));
    y = fill_where(g, y, compare(g, x, SCALAR_EQUAL, INFINITY),
                   arg_given(a, "posinf") ? arg_real(a, "posinf") : limit);
    y = fill_where(g, y, compare(g, x, SCALAR_EQUAL, -INFINITY),
                   arg_given(a, "neginf") ? arg_real(a, "neginf") : -limit);
    return give(a, y);
}

static Object limit_range(Arguments *a)
{
    Value *least = arg_given(a, "min") ? arg_operand(a, "min") : NULL;
    Value *most = arg_given(a, "max") ? arg_operand(a, "max") : NULL;
    if (!least && !most)
        return refuse(a, "%s needs a min, a max or both", a->name);
    return give(a, clamp(a->g, arg_tensor(a, "input"), least, most));
}

static Value *arg_mask(Arguments *a, const char *name)
{
    Value *mask = arg_tensor(a, name);
    if (mask->type.dtype != DTYPE_BOOL)
        refuse(a, "%s expects bools for its %s but gets %s; compare it with 0", a->name, name,
               type_text(a->arena, &mask->type));
    return mask;
}

static Object where(Arguments *a)
{
    Value *condition = arg_mask(a, "condition"), *x = arg_operand(a, "input");
    return give(a, graph_where(a->g, condition, x, arg_operand(a, "other")));
}

static Object masked_fill(Arguments *a)
{
    Value *x = arg_tensor(a, "input"), *mask = arg_mask(a, "mask");
    Value *value = graph_cast(a->g, arg_operand(a, "value"), x->type.dtype);
    return give(a, graph_where(a->g, mask, value, x));
}

static Object lerp(Arguments *a)
{
    Value *x = arg_floats(a, "input");
    Value *distance = graph_sub(a->g, arg_tensor(a, "end"), x);
    return give(a, graph_multiply_add(a->g, distance, arg_operand(a, "weight"), x));
}

/* input + value * (tensor1 TAG tensor2) */
static Object add_combined(Arguments *a)
{
    Value *x = arg_tensor(a, "input"), *first = arg_tensor(a, "tensor1");
    Value *combined = graph_binary(a->g, (Scalar)a->row->tag, first, arg_tensor(a, "tensor2"));
    return give(a, graph_multiply_add(a->g, combined, arg_operand(a, "value"), x));
}

static const Native functions[] = {
    {"sign(input)", unary, SCALAR_SIGN},
    {"sqrt(input)", unary, SCALAR_SQRT},
    {"rsqrt(input)", unary, SCALAR_RSQRT},
    {"square(input)", square},
    {"reciprocal(input)", reciprocal},
    {"exp(input)", unary, SCALAR_EXP},
    {"exp2(input)", power_of_two},
    {"expm1(input)", unary, SCALAR_EXPM1},
    {"log(input)", unary, SCALAR_LOG},
    {"log2(input)", logarithm, 2},
    {"log10(input)", logarithm, 10},
    {"log1p(input)", unary, SCALAR_LOG1P},
    {"sin(input)", unary, SCALAR_SIN},
    {"cos(input)", unary, SCALAR_COS},
    {"tan(input)", tangent},
    {"sinh(input)", hyperbolic_sine},
    {"cosh(input)", hyperbolic_cosine},
    {"tanh(input)", unary, SCALAR_TANH},
    {"erf(input)", unary, SCALAR_ERF},
    {"sigmoid(input)", unary, SCALAR_SIGMOID},
    {"relu(input)", unary, SCALAR_RELU},
    {"floor(input)", unary, SCALAR_FLOOR},
    {"ceil(input)", round_upward},
    {"trunc(input)", round_inward},
    {"round(input)", round_to_even},
    {"logical_not(input)", unary, SCALAR_NOT},
    {"isnan(input)", is_nan},
    {"isinf(input)", test_size, SCALAR_EQUAL},
    {"isfinite(input)", test_size, SCALAR_LESS},
    {"nan_to_num(input, nan=0.0, posinf=None, neginf=None)", nan_to_num},
    {"clamp(input, min=None, max=None)", limit_range},
    {"clip(input, min=None, max=None)", limit_range},
    {"clamp_min(input, min)", limit_range},
    {"clamp_max(input, max)", limit_range},
    {"masked_fill(input, mask, value)", masked_fill},
    {"lerp(input, end, weight)", lerp},
    {"addcmul(input, tensor1, tensor2, *, value=1)", add_combined, SCALAR_MUL},
    {"addcdiv(input, tensor1, tensor2, *, value=1)", add_combined, SCALAR_DIV},
    {0},
};

static const Native torch_functions[] = {{"where(condition, input, other)", where}, {0}};
static const Native methods[] = {{"where(input, condition, other)", where}, {0}};

const Table elementwise_tables[] = {
    {IN_TORCH_AND_TENSOR, functions}, {IN_TORCH, torch_functions}, {IN_TENSOR, methods}, {0}};
