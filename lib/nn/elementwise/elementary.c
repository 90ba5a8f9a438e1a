/* The elementary functions: powers, logarithms and angles. */
#include "graph/complex.h"
#include "nn/elementwise/operands.h"
#include "nn/formulas.h"

#include <math.h>

/* ---- Powers and logarithms ---- */

static Object square(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    if (x->type.dtype == DTYPE_BOOL)
        return give_as(a, DTYPE_INT64, x);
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

/* The tag is the base, or 0 for e. */
static Object log_add_exp(Arguments *a)
{
    Graph *g = a->g;
    Operands o = arg_operands(a, 2, DOMAIN_FLOAT);
    double unit = a->row->tag ? log(a->row->tag) : 1;
    Value *rises = graph_less(g, graph_real(g, o.x), graph_real(g, o.y));
    Value *high = graph_where(g, rises, o.y, o.x), *low = graph_where(g, rises, o.x, o.y);
    /* Equal infinities have no difference. */
    Value *same_infinity = test_both(g, graph_binary(g, SCALAR_EQUAL, high, low),
                                     compare(g, magnitude(g, high), SCALAR_EQUAL, INFINITY));
    Value *gap = fill_where(g, graph_sub(g, low, high), same_infinity, 0);
    Value *rest =
        graph_unary(g, SCALAR_LOG1P, graph_unary(g, SCALAR_EXP, graph_scale(g, gap, unit)));
    return give_as(a, o.dtype, graph_multiply_add(g, rest, graph_scalar(g, 1 / unit), high));
}

/* x log y, which is 0 where x is, unless y is NaN. */
static Object x_log_y(Arguments *a)
{
    Graph *g = a->g;
    Operands o = arg_operands(a, 2, DOMAIN_FLOAT);
    Value *unbounded = test_either(g, compare(g, o.y, SCALAR_LESS_EQUAL, 0),
                                   compare(g, o.y, SCALAR_EQUAL, INFINITY));
    Value *y = fill_where(g, o.y, test_both(g, compare(g, o.x, SCALAR_EQUAL, 0), unbounded), 1);
    return give_as(a, o.dtype, graph_mul(g, o.x, graph_unary(g, SCALAR_LOG, y)));
}

static Object logit(Arguments *a)
{
    Graph *g = a->g;
    Operands o = arg_operands(a, 1, DOMAIN_FLOAT);
    double eps = arg_given(a, "eps") ? arg_real(a, "eps") : -1;
    Value *x = o.x;
    if (eps >= 0) {
        x = fill_where(g, x, graph_less(g, graph_scalar(g, 1 - eps), o.x), 1 - eps);
        x = fill_where(g, x, compare(g, o.x, SCALAR_LESS, eps), eps);
    }
    Value *y =
        graph_sub(g, graph_unary(g, SCALAR_LOG, x), graph_unary(g, SCALAR_LOG1P, negated(g, x)));
    /* Where there is no value there is no gradient either. */
    Value *defined = graph_where(g, test_nan(g, y), graph_scalar(g, NAN), graph_scalar(g, 1));
    return give_as(a, o.dtype, graph_mul(g, y, defined));
}

/* ---- Angles ---- */

static Object rescale(Arguments *a)
{
    return give(a, graph_scale(a->g, arg_tensor(a, "input"), *(const double *)a->row->data));
}

static Object tangent(Arguments *a)
{
    Graph *g = a->g;
    Operands o = arg_operands(a, 1, DOMAIN_FLOAT);
    Value *sine = graph_unary(g, SCALAR_SIN, o.x);
    return give_as(a, o.dtype, graph_div(g, sine, graph_unary(g, SCALAR_COS, o.x)));
}

static Object arc_tangent(Arguments *a)
{
    Operands o = arg_operands(a, 1, DOMAIN_FLOAT);
    Graph *g = a->g;
    if (!value_is_complex(o.x))
        return give_as(a, o.dtype, graph_binary(g, SCALAR_ATAN2, o.x, graph_scalar(g, 1)));
    /* atanh(x i) / i */
    Value *across = negated(g, graph_imag(g, o.x));
    Value *turned = graph_complex(g, across, graph_real(g, o.x));
    Value *rising = graph_unary(g, SCALAR_LOG1P, turned);
    Value *twice = graph_sub(g, rising, graph_unary(g, SCALAR_LOG1P, negated(g, turned)));
    Value *real = graph_scale(g, graph_imag(g, twice), 0.5);
    return give(a, graph_complex(g, real, graph_scale(g, graph_real(g, twice), -0.5)));
}

static Object cardinal_sine(Arguments *a)
{
    Graph *g = a->g;
    Operands o = arg_operands(a, 1, DOMAIN_FLOAT);
    Value *zero = compare(g, o.x, SCALAR_EQUAL, 0);
    Value *angle = graph_scale(g, fill_where(g, o.x, zero, 1), M_PI);
    Value *ratio = graph_div(g, graph_unary(g, SCALAR_SIN, angle), angle);
    return give_as(a, o.dtype, fill_where(g, ratio, zero, 1));
}

/* As in PyTorch, its gradient at 0 is 0. */
static Value *complex_phase(Graph *g, Value *z)
{
    z = graph_where(g, graph_unary(g, SCALAR_NOT, z), graph_detach(g, z), z);
    Value *imag = graph_imag(g, z);
    return graph_binary(g, SCALAR_ATAN2, imag, graph_real(g, z));
}

static Object phase(Arguments *a)
{
    Graph *g = a->g;
    Operands o = arg_operands(a, 1, DOMAIN_FLOAT);
    if (value_is_complex(o.x))
        return give(a, complex_phase(g, o.x));
    Value *zero_or_nan = fill_unless(g, o.x, test_nan(g, o.x), 0);
    return give_as(a, o.dtype, fill_where(g, zero_or_nan, compare(g, o.x, SCALAR_LESS, 0), M_PI));
}

/* (f(x) - f(-x)) / 2 for the tag f. Near 0, expm1 and log1p keep digits that exp and log lose. */
static Object odd_part(Arguments *a)
{
    Graph *g = a->g;
    Operands o = arg_operands(a, 1, DOMAIN_FLOAT);
    Value *rising = graph_unary(g, (Scalar)a->row->tag, o.x);
    Value *falling = graph_unary(g, (Scalar)a->row->tag, negated(g, o.x));
    return give_as(a, o.dtype, graph_scale(g, graph_sub(g, rising, falling), 0.5));
}

static Object hyperbolic_cosine(Arguments *a)
{
    Graph *g = a->g;
    Operands o = arg_operands(a, 1, DOMAIN_FLOAT);
    Value *rising = graph_unary(g, SCALAR_EXP, o.x);
    Value *falling = graph_unary(g, SCALAR_EXP, negated(g, o.x));
    return give_as(a, o.dtype, graph_scale(g, graph_add(g, rising, falling), 0.5));
}

/* ---- Special functions ---- */

/* The tag is a scalar function of an order, which is "n" or else 0, and of the input. */
static Object of_order(Arguments *a)
{
    Value *order = graph_integer(a->g, arg_given(a, "n") ? arg_int_from(a, "n", 0) : 0);
    return give(a, graph_binary(a->g, (Scalar)a->row->tag, order, arg_tensor(a, "input")));
}

/* At the first order's negative poles PyTorch gives (pi / sin(pi x)) ** 2. As pi is rounded, that
 * is vast but finite. */
static Object polygamma(Arguments *a)
{
    Graph *g = a->g;
    if (arg_int(a, "n") != 1)
        return of_order(a);
    Operands o = arg_operands(a, 1, DOMAIN_FLOAT);
    Value *y = graph_binary(g, SCALAR_POLYGAMMA, graph_integer(g, 1), o.x);
    Value *is_pole =
        test_both(g, compare(g, o.x, SCALAR_LESS, 0), compare(g, y, SCALAR_EQUAL, INFINITY));
    Value *sine = graph_unary(g, SCALAR_SIN, graph_scale(g, graph_detach(g, o.x), M_PI));
    Value *ratio = graph_div(g, graph_scalar(g, M_PI), sine);
    return give_as(a, o.dtype, graph_where(g, is_pole, graph_mul(g, ratio, ratio), y));
}

/* The sum of lgamma(x - j / 2) for j below p, and p (p - 1) / 4 log pi. */
static Object multivariate_log_gamma(Arguments *a)
{
    Graph *g = a->g;
    Operands o = arg_operands(a, 1, DOMAIN_FLOAT);
    int64_t p = arg_int_from(a, "p", 1);
    Value *halves = graph_scale(g, graph_arange(g, dim_of(p)), 0.5);
    Value *terms = graph_unary(g, SCALAR_LGAMMA, graph_sub(g, graph_unsqueeze(g, o.x, -1), halves));
    Value *sum = graph_sum(g, terms, INTS(-1), DROP_DIMS);
    return give_as(a, o.dtype, graph_shift(g, sum, (double)p * (double)(p - 1) / 4 * log(M_PI)));
}

static const Native functions[] = {
    {"sqrt(input)", apply_scalar, SCALAR_SQRT},
    {"rsqrt(input)", apply_scalar, SCALAR_RSQRT},
    {"square(input)", square},
    {"reciprocal(input)", reciprocal},
    {"hypot(input, other)", apply_scalar, SCALAR_HYPOT},
    {"exp(input)", apply_scalar, SCALAR_EXP},
    {"exp2(input)", power_of_two},
    {"expm1(input)", apply_scalar, SCALAR_EXPM1},
    {"log(input)", apply_scalar, SCALAR_LOG},
    {"log2(input)", apply_scalar, SCALAR_LOG2},
    {"log10(input)", apply_scalar, SCALAR_LOG10},
    {"log1p(input)", apply_scalar, SCALAR_LOG1P},
    {"logaddexp(input, other)", log_add_exp},
    {"logaddexp2(input, other)", log_add_exp, 2},
    {"xlogy(input, other)", x_log_y},
    {"logit(input, eps=None)", logit},
    {"sigmoid(input)", apply_scalar, SCALAR_SIGMOID},
    {"relu(input)", apply_scalar, SCALAR_RELU},
    {"deg2rad(input)", rescale, .data = &(const double){M_PI / 180}},
    {"rad2deg(input)", rescale, .data = &(const double){180 / M_PI}},
    {"angle(input)", phase},
    {"sin(input)", apply_scalar, SCALAR_SIN},
    {"cos(input)", apply_scalar, SCALAR_COS},
    {"tan(input)", tangent},
    {"sinc(input)", cardinal_sine},
    {"asin(input)", apply_scalar, SCALAR_ASIN},
    {"arcsin(input)", apply_scalar, SCALAR_ASIN},
    {"acos(input)", apply_scalar, SCALAR_ACOS},
    {"arccos(input)", apply_scalar, SCALAR_ACOS},
    {"atan(input)", arc_tangent},
    {"arctan(input)", arc_tangent},
    {"atan2(input, other)", apply_scalar, SCALAR_ATAN2},
    {"arctan2(input, other)", apply_scalar, SCALAR_ATAN2},
    {"sinh(input)", odd_part, SCALAR_EXPM1},
    {"cosh(input)", hyperbolic_cosine},
    {"tanh(input)", apply_scalar, SCALAR_TANH},
    {"asinh(input)", apply_scalar, SCALAR_ASINH},
    {"arcsinh(input)", apply_scalar, SCALAR_ASINH},
    {"acosh(input)", apply_scalar, SCALAR_ACOSH},
    {"arccosh(input)", apply_scalar, SCALAR_ACOSH},
    {"atanh(input)", odd_part, SCALAR_LOG1P},
    {"arctanh(input)", odd_part, SCALAR_LOG1P},
    {"erf(input)", apply_scalar, SCALAR_ERF},
    {"erfc(input)", apply_scalar, SCALAR_ERFC},
    {"erfinv(input)", apply_scalar, SCALAR_ERFINV},
    {"lgamma(input)", apply_scalar, SCALAR_LGAMMA},
    {"mvlgamma(input, p)", multivariate_log_gamma},
    {"digamma(input)", of_order, SCALAR_POLYGAMMA},
    {"igamma(input, other)", apply_scalar, SCALAR_IGAMMA},
    {"igammac(input, other)", apply_scalar, SCALAR_IGAMMAC},
    {"i0(input)", of_order, SCALAR_BESSEL_I},
    {0},
};

static const Native torch_functions[] = {
    {"polygamma(n, input)", polygamma, SCALAR_POLYGAMMA},
    {"_bessel_i(n, input)", of_order, SCALAR_BESSEL_I},
    {0},
};
static const Native methods[] = {{"polygamma(input, n)", polygamma, SCALAR_POLYGAMMA}, {0}};

const Table elementary_tables[] = {
    {IN_TORCH_AND_TENSOR, functions}, {IN_TORCH, torch_functions}, {IN_TENSOR, methods}, {0}};
