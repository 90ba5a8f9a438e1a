/* The derivatives of the scalar functions, with PyTorch's choices where there is a corner. */
#include "autograd/rules.h"

#include <math.h>

/* Sets dx for each operand of y = f(a, b, c), before broadcasting is undone. */
typedef void Derivative(Graph *g, Value *dy, Value *const *x, Value *y, Value **dx);
#define DERIVATIVE(name) \
    static void name(Graph *g, Value *dy, Value *const *x, Value *y, Value **dx)

static Value *negate(Graph *g, Value *x)
{
    return graph_unary(g, SCALAR_NEG, x);
}

static Value *one_less(Graph *g, Value *x)
{
    return graph_sub(g, graph_scalar(g, 1), x);
}

static Value *is_zero(Graph *g, Value *x)
{
    return graph_unary(g, SCALAR_NOT, x);
}

static Value *zero_where(Graph *g, Value *condition, Value *x)
{
    return graph_where(g, condition, graph_scalar(g, 0), x);
}

/* factor * exp(rate * x * x) */
static Value *bell(Graph *g, Value *x, double rate, double factor)
{
    return graph_scale(g, graph_unary(g, SCALAR_EXP, graph_scale(g, graph_mul(g, x, x), rate)),
                       factor);
}

/* 1 / sqrt(sign * x * x + term) */
static Value *inverse_root(Graph *g, Value *x, int sign, double term)
{
    Value *factor = sign < 0 ? negate(g, x) : x;
    return graph_unary(g, SCALAR_RSQRT, graph_multiply_add(g, factor, x, graph_scalar(g, term)));
}

/* function(order + step, x), where the order and x are the operands. */
static Value *neighbour(Graph *g, Scalar function, Value *const *x, int step)
{
    return graph_binary(g, function, graph_shift(g, x[0], step), x[1]);
}

DERIVATIVE(d_add)
{
    dx[0] = dx[1] = dy;
}

DERIVATIVE(d_sub)
{
    dx[0] = dy;
    dx[1] = negate(g, dy);
}

DERIVATIVE(d_mul)
{
    dx[0] = graph_mul(g, dy, x[1]);
    dx[1] = graph_mul(g, dy, x[0]);
}

DERIVATIVE(d_div)
{
    dx[0] = graph_div(g, dy, x[1]);
    dx[1] = negate(g, graph_mul(g, dx[0], y));
}

DERIVATIVE(d_step)
{
    dx[0] = graph_full_like(g, dy, 0);
}

DERIVATIVE(d_remainder)
{
    dx[0] = dy;
    dx[1] = negate(g, graph_mul(g, dy, graph_binary(g, SCALAR_FLOOR_DIV, x[0], x[1])));
}

DERIVATIVE(d_fmod)
{
    Value *quotient = graph_unary(g, SCALAR_ROUND, graph_div(g, graph_sub(g, y, x[0]), x[1]));
    dx[0] = dy;
    dx[1] = graph_mul(g, dy, quotient);
}

DERIVATIVE(d_copysign)
{
    dx[0] = graph_mul(g, dy, zero_where(g, is_zero(g, x[0]), graph_div(g, y, x[0])));
    dx[1] = graph_full_like(g, dy, 0);
}

DERIVATIVE(d_hypot)
{
    dx[0] = graph_mul(g, dy, graph_div(g, x[0], y));
    dx[1] = graph_mul(g, dy, graph_div(g, x[1], y));
}

DERIVATIVE(d_atan2)
{
    Value *square = graph_multiply_add(g, x[0], x[0], graph_mul(g, x[1], x[1]));
    Value *scale = zero_where(g, is_zero(g, square), graph_div(g, dy, square));
    dx[0] = graph_mul(g, scale, x[1]);
    dx[1] = negate(g, graph_mul(g, scale, x[0]));
}

DERIVATIVE(d_polygamma)
{
    dx[1] = graph_mul(g, dy, neighbour(g, SCALAR_POLYGAMMA, x, 1));
}

DERIVATIVE(d_bessel_i)
{
    Value *below = neighbour(g, SCALAR_BESSEL_I, x, -1);
    Value *sum = graph_add(g, below, neighbour(g, SCALAR_BESSEL_I, x, 1));
    dx[1] = graph_mul(g, dy, graph_scale(g, sum, 0.5));
}

DERIVATIVE(d_igamma)
{
    Value *power = graph_mul(g, graph_shift(g, x[0], -1), graph_unary(g, SCALAR_LOG, x[1]));
    Value *log_density =
        graph_sub(g, graph_sub(g, power, x[1]), graph_unary(g, SCALAR_LGAMMA, x[0]));
    dx[1] = graph_mul(g, dy, graph_unary(g, SCALAR_EXP, log_density));
}

DERIVATIVE(d_igammac)
{
    d_igamma(g, negate(g, dy), x, y, dx);
}

DERIVATIVE(d_pow)
{
    /* A plain exponent stays one, so that passes can see squares and roots. */
    bool plain = x[1]->kind == VALUE_CONSTANT && !value_rank(x[1]);
    Value *lowered =
        plain ? graph_scalar(g, tensor_get(x[1]->constant, 0) - 1) : graph_shift(g, x[1], -1);
    Value *slope = graph_mul(g, x[1], graph_binary(g, SCALAR_POW, x[0], lowered));
    dx[0] = graph_mul(g, dy, zero_where(g, is_zero(g, x[1]), slope));
    Value *flat = graph_binary(g, SCALAR_AND, is_zero(g, x[0]),
                               graph_binary(g, SCALAR_LESS_EQUAL, graph_scalar(g, 0), x[1]));
    dx[1] =
        graph_mul(g, dy, zero_where(g, flat, graph_mul(g, y, graph_unary(g, SCALAR_LOG, x[0]))));
}

DERIVATIVE(d_multiply_add)
{
    d_mul(g, dy, x, y, dx);
    dx[2] = dy;
}

/* Operands that tie share the gradient. */
DERIVATIVE(d_maximum)
{
    Value *share =
        graph_where(g, graph_binary(g, SCALAR_EQUAL, x[0], x[1]), graph_scale(g, dy, 0.5), dy);
    dx[0] = zero_where(g, graph_less(g, x[0], x[1]), share);
    dx[1] = zero_where(g, graph_less(g, x[1], x[0]), share);
}

DERIVATIVE(d_minimum)
{
    d_maximum(g, dy, (Value *[]){x[1], x[0]}, y, dx);
}

DERIVATIVE(d_where)
{
    dx[1] = graph_where(g, x[0], dy, graph_scalar(g, 0));
    dx[2] = zero_where(g, x[0], dy);
}

DERIVATIVE(d_relu_gradient)
{
    dx[0] = graph_binary(g, SCALAR_RELU_GRADIENT, dy, x[1]);
}

DERIVATIVE(d_gelu_gradient)
{
    Value *curvature = graph_mul(g, bell(g, x[1], -0.5, M_2_SQRTPI * M_SQRT1_2 / 2),
                                 graph_sub(g, graph_scalar(g, 2), graph_mul(g, x[1], x[1])));
    dx[0] = graph_binary(g, SCALAR_GELU_GRADIENT, dy, x[1]);
    dx[1] = graph_mul(g, graph_mul(g, dy, x[0]), curvature);
}

/* X(function, the gradient of its one operand) */
/* clang-format off */
#define UNARY_DERIVATIVES(X) \
    X(NEG,     negate(g, dy)) \
    X(ABS,     graph_mul(g, dy, graph_unary(g, SCALAR_SIGN, x[0]))) \
    X(SQRT,    graph_div(g, dy, graph_scale(g, y, 2))) \
    X(RSQRT,   graph_mul(g, graph_scale(g, dy, -0.5), graph_mul(g, graph_mul(g, y, y), y))) \
    X(EXP,     graph_mul(g, dy, y)) \
    X(EXPM1,   graph_mul(g, dy, graph_shift(g, y, 1))) \
    X(LOG,     graph_div(g, dy, x[0])) \
    X(LOG1P,   graph_div(g, dy, graph_shift(g, x[0], 1))) \
    X(LOG2,    graph_div(g, dy, graph_scale(g, x[0], M_LN2))) \
    X(LOG10,   graph_div(g, dy, graph_scale(g, x[0], M_LN10))) \
    X(SIN,     graph_mul(g, dy, graph_unary(g, SCALAR_COS, x[0]))) \
    X(COS,     graph_mul(g, dy, negate(g, graph_unary(g, SCALAR_SIN, x[0])))) \
    X(ASIN,    graph_mul(g, dy, inverse_root(g, x[0], -1, 1))) \
    X(ACOS,    graph_mul(g, dy, negate(g, inverse_root(g, x[0], -1, 1)))) \
    X(ASINH,   graph_mul(g, dy, inverse_root(g, x[0], 1, 1))) \
    X(ACOSH,   graph_mul(g, dy, inverse_root(g, x[0], 1, -1))) \
    X(TANH,    graph_mul(g, dy, one_less(g, graph_mul(g, y, y)))) \
    X(ERF,     graph_mul(g, dy, bell(g, x[0], -1, M_2_SQRTPI))) \
    X(ERFC,    graph_mul(g, dy, bell(g, x[0], -1, -M_2_SQRTPI))) \
    X(ERFINV,  graph_mul(g, dy, bell(g, y, 1, 1 / M_2_SQRTPI))) \
    X(LGAMMA,  graph_mul(g, dy, graph_binary(g, SCALAR_POLYGAMMA, graph_scalar(g, 0), x[0]))) \
    X(SIGMOID, graph_mul(g, graph_mul(g, dy, one_less(g, y)), y)) \
    X(RELU,    graph_binary(g, SCALAR_RELU_GRADIENT, dy, y)) \
    X(GELU,    graph_binary(g, SCALAR_GELU_GRADIENT, dy, x[0]))

#define X(function, gradient) DERIVATIVE(d_##function) { dx[0] = (gradient); }
UNARY_DERIVATIVES(X)
#undef X

/* The tests and the functions of integers have no row, since their results are not floats. */
#define X(function, gradient) [SCALAR_##function] = d_##function,
static Derivative *const derivatives[SCALAR_COUNT] = {
    UNARY_DERIVATIVES(X)
    [SCALAR_ADD] = d_add,
    [SCALAR_SUB] = d_sub,
    [SCALAR_MUL] = d_mul,
    [SCALAR_DIV] = d_div,
    [SCALAR_FLOOR_DIV] = d_step,
    [SCALAR_REMAINDER] = d_remainder,
    [SCALAR_FMOD] = d_fmod,
    [SCALAR_POW] = d_pow,
    [SCALAR_MULTIPLY_ADD] = d_multiply_add,
    [SCALAR_MAXIMUM] = d_maximum,
    [SCALAR_MINIMUM] = d_minimum,
    [SCALAR_WHERE] = d_where,
    [SCALAR_SIGN] = d_step,
    [SCALAR_FLOOR] = d_step,
    [SCALAR_ROUND] = d_step,
    [SCALAR_ROUND_TF32] = d_step,
    [SCALAR_COPYSIGN] = d_copysign,
    [SCALAR_HYPOT] = d_hypot,
    [SCALAR_ATAN2] = d_atan2,
    [SCALAR_POLYGAMMA] = d_polygamma,
    [SCALAR_IGAMMA] = d_igamma,
    [SCALAR_IGAMMAC] = d_igammac,
    [SCALAR_BESSEL_I] = d_bessel_i,
    [SCALAR_RELU_GRADIENT] = d_relu_gradient,
    [SCALAR_GELU_GRADIENT] = d_gelu_gradient,
};
#undef X
/* clang-format on */

static void backward_elementwise(const Backward *b)
{
    Scalar function = ((const ElementwiseAttributes *)b->node->attributes)->function;
    if ((function == SCALAR_IGAMMA || function == SCALAR_IGAMMAC) && b->wanted[0])
        graph_fail(b->g, "%s has no derivative for its first argument; detach() that",
                   scalar_names[function]);
    derivatives[function](b->g, b->dy[0], b->in, b->node->outputs[0], b->dx);
    for (int i = 0; i < b->node->input_count; i++)
        if (b->dx[i])
            b->dx[i] = graph_sum_to(b->g, b->dx[i], &b->in[i]->type.shape);
}

const Rule scalars_rules[] = {
    {&op_elementwise, backward_elementwise, 1},
    {0},
};
