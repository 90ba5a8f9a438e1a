/* The scalar functions of complex numbers, on their principal branches.
 *
 * They are differentiated as they are written. So a choice between formulas is made by a sign that
 * has no gradient, and the formula that is not chosen is given a harmless operand. */
#include "graph/complex_rules.h"

#include <math.h>

static ComplexParts parts_of(Graph *g, Value *z)
{
    Value *real = graph_real(g, z);
    return (ComplexParts){real, graph_imag(g, z)};
}

static Value *joined(Graph *g, ComplexParts z)
{
    return graph_complex(g, z.real, z.imaginary);
}

static Value *equals(Graph *g, Value *x, double number)
{
    return graph_binary(g, SCALAR_EQUAL, x, graph_scalar(g, number));
}

static Value *replaced(Graph *g, Value *x, Value *condition, double number)
{
    return graph_where(g, condition, graph_scalar(g, number), x);
}

/* 1 or -1, by the sign bit. */
static Value *side_of(Graph *g, Value *x)
{
    return graph_binary(g, SCALAR_COPYSIGN, graph_scalar(g, 1), graph_detach(g, x));
}

static Value *scaled(Graph *g, Value *z, Value *factor)
{
    ComplexParts p = parts_of(g, z);
    return joined(g,
                  (ComplexParts){graph_mul(g, p.real, factor), graph_mul(g, p.imaginary, factor)});
}

/* z i, or z / i for a negative direction. */
static Value *turned(Graph *g, Value *z, double direction)
{
    ComplexParts p = parts_of(g, z);
    return joined(g, (ComplexParts){graph_scale(g, p.imaginary, -direction),
                                    graph_scale(g, p.real, direction)});
}

/* ---- Arithmetic ---- */

static Value *by_parts(Graph *g, Scalar function, Value *const *z)
{
    Value *reals[MAX_ARITY], *imags[MAX_ARITY];
    int count = scalar_arity(function);
    for (int i = 0; i < count; i++) {
        reals[i] = graph_real(g, z[i]);
        imags[i] = value_is_complex(z[i]) ? graph_imag(g, z[i]) : z[i];
    }
    ComplexParts y = {graph_map(g, function, count, reals), graph_map(g, function, count, imags)};
    if (scalar_domain(function) != DOMAIN_TEST)
        return joined(g, y);
    return graph_binary(g, function == SCALAR_NOT_EQUAL ? SCALAR_OR : SCALAR_AND, y.real,
                        y.imaginary);
}

static Value *of_truths(Graph *g, Scalar function, Value *const *z)
{
    Value *first = graph_cast(g, z[0], DTYPE_BOOL);
    return graph_binary(g, function, first, graph_cast(g, z[1], DTYPE_BOOL));
}

static Value *multiply(Graph *g, Scalar function, Value *const *z)
{
    ComplexParts first = parts_of(g, z[0]);
    Value *y = joined(g, complex_product(g, graph_mul, first, parts_of(g, z[1])));
    return function == SCALAR_MULTIPLY_ADD ? graph_add(g, y, z[2]) : y;
}

/* x / size, which for an infinite x is its sign. */
static Value *share_of(Graph *g, Value *x, Value *size)
{
    Value *is_infinite = equals(g, graph_unary(g, SCALAR_ABS, x), INFINITY);
    return graph_where(g, is_infinite, side_of(g, x), graph_div(g, x, size));
}

/* The divisor is first brought near 1, so that its square cannot overflow. */
static Value *divide(Graph *g, Scalar function, Value *const *z)
{
    ComplexParts a = parts_of(g, z[0]), b = parts_of(g, z[1]);
    Value *size =
        graph_detach(g, graph_binary(g, SCALAR_MAXIMUM, graph_unary(g, SCALAR_ABS, b.real),
                                     graph_unary(g, SCALAR_ABS, b.imaginary)));
    Value *is_zero = equals(g, size, 0);
    ComplexParts unit = {
        replaced(g, share_of(g, b.real, size), is_zero, 1),
        replaced(g, graph_scale(g, share_of(g, b.imaginary, size), -1), is_zero, 0)};
    Value *square =
        graph_multiply_add(g, unit.real, unit.real, graph_mul(g, unit.imaginary, unit.imaginary));
    Value *divisor = graph_mul(g, square, size);
    ComplexParts y = complex_product(g, graph_mul, a, unit);
    return joined(
        g, (ComplexParts){graph_div(g, y.real, divisor), graph_div(g, y.imaginary, divisor)});
}

/* As in PyTorch, its gradient at 0 is 0. */
static Value *modulus(Graph *g, Scalar function, Value *const *z)
{
    Value *is_zero = graph_unary(g, SCALAR_NOT, z[0]);
    ComplexParts p = parts_of(g, replaced(g, z[0], is_zero, 1));
    return replaced(g, graph_binary(g, SCALAR_HYPOT, p.real, p.imaginary), is_zero, 0);
}

static Value *direction(Graph *g, Scalar function, Value *const *z)
{
    Value *is_zero = graph_unary(g, SCALAR_NOT, z[0]);
    Value *size = replaced(g, graph_unary(g, SCALAR_ABS, z[0]), is_zero, 1);
    ComplexParts p = parts_of(g, replaced(g, z[0], is_zero, 0));
    return joined(g, (ComplexParts){graph_div(g, p.real, size), graph_div(g, p.imaginary, size)});
}

/* ---- Powers and logarithms ---- */

/* The larger part is found first, and the other by division, so that nothing cancels. */
static Value *square_root(Graph *g, Scalar function, Value *const *z)
{
    ComplexParts p = parts_of(g, z[0]);
    Value *across = graph_mul(g, p.real, side_of(g, p.real)), *side = side_of(g, p.imaginary);
    Value *sum = graph_add(g, across, graph_binary(g, SCALAR_HYPOT, p.real, p.imaginary));
    Value *large = graph_unary(g, SCALAR_SQRT, graph_scale(g, sum, 0.5));
    Value *small =
        graph_div(g, graph_scale(g, p.imaginary, 0.5), replaced(g, large, equals(g, large, 0), 1));
    Value *is_right = equals(g, side_of(g, p.real), 1);
    Value *root =
        joined(g, (ComplexParts){graph_where(g, is_right, large, graph_mul(g, small, side)),
                                 graph_where(g, is_right, small, graph_mul(g, large, side))});
    return function == SCALAR_RSQRT ? graph_div(g, graph_scalar(g, 1), root) : root;
}

/* exp(a) (cos b + i sin b). For expm1, exp(a) cos b - 1 is expm1(a) cos b - 2 sin(b / 2)². */
static Value *exponential(Graph *g, Scalar function, Value *const *z)
{
    ComplexParts p = parts_of(g, z[0]);
    Value *real =
        graph_mul(g, graph_unary(g, function, p.real), graph_unary(g, SCALAR_COS, p.imaginary));
    if (function == SCALAR_EXPM1) {
        Value *sine = graph_unary(g, SCALAR_SIN, graph_scale(g, p.imaginary, 0.5));
        real = graph_multiply_add(g, graph_scale(g, sine, -2), sine, real);
    }
    Value *size = graph_unary(g, SCALAR_EXP, p.real);
    Value *overflows =
        graph_binary(g, SCALAR_AND, equals(g, size, INFINITY), equals(g, p.imaginary, 0));
    size = replaced(g, size, overflows, 1);
    return graph_complex(g, real, graph_mul(g, size, graph_unary(g, SCALAR_SIN, p.imaginary)));
}

static Value *logarithm(Graph *g, Scalar function, Value *const *z)
{
    ComplexParts p = parts_of(g, z[0]);
    double base = function == SCALAR_LOG2 ? M_LN2 : function == SCALAR_LOG10 ? M_LN10 : 1;
    return joined(
        g, (ComplexParts){
               graph_unary(g, function, graph_binary(g, SCALAR_HYPOT, p.real, p.imaginary)),
               graph_scale(g, graph_binary(g, SCALAR_ATAN2, p.imaginary, p.real), 1 / base)});
}

/* Near 0 the real part is log1p(2a + a² + b²) / 2. */
static Value *logarithm_of_one_more(Graph *g, Scalar function, Value *const *z)
{
    ComplexParts p = parts_of(g, z[0]);
    Value *across = graph_shift(g, p.real, 1);
    Value *is_far = graph_less(g, graph_scalar(g, 0.5), graph_unary(g, SCALAR_ABS, z[0]));
    Value *excess = graph_multiply_add(g, p.real, graph_shift(g, p.real, 2),
                                       graph_mul(g, p.imaginary, p.imaginary));
    Value *near = graph_scale(g, graph_unary(g, SCALAR_LOG1P, replaced(g, excess, is_far, 0)), 0.5);
    Value *far = graph_unary(g, SCALAR_LOG, graph_binary(g, SCALAR_HYPOT, across, p.imaginary));
    return joined(g, (ComplexParts){graph_where(g, is_far, far, near),
                                    graph_binary(g, SCALAR_ATAN2, p.imaginary, across)});
}

static Value *power(Graph *g, Scalar function, Value *const *z)
{
    Value *is_zero = graph_unary(g, SCALAR_NOT, z[0]);
    Value *vanishes = graph_binary(g, SCALAR_AND, is_zero,
                                   graph_less(g, graph_scalar(g, 0), graph_real(g, z[1])));
    Value *base = replaced(g, z[0], vanishes, 1);
    Value *y = graph_unary(g, SCALAR_EXP, graph_mul(g, z[1], graph_unary(g, SCALAR_LOG, base)));
    return replaced(g, y, vanishes, 0);
}

static Value *sigmoid(Graph *g, Scalar function, Value *const *z)
{
    Value *falling = graph_unary(g, SCALAR_EXP, graph_unary(g, SCALAR_NEG, z[0]));
    return graph_div(g, graph_scalar(g, 1), graph_shift(g, falling, 1));
}

/* ---- Angles ---- */

/* f(a) cosh b + i f'(a) sinh b, where f is sin or cos. */
static Value *wave(Graph *g, Scalar function, Value *const *z)
{
    ComplexParts p = parts_of(g, z[0]);
    bool is_sine = function == SCALAR_SIN;
    Value *rising = graph_unary(g, SCALAR_EXPM1, p.imaginary);
    Value *falling = graph_unary(g, SCALAR_EXPM1, graph_unary(g, SCALAR_NEG, p.imaginary));
    Value *even = graph_shift(g, graph_scale(g, graph_add(g, rising, falling), 0.5), 1);
    Value *odd = graph_scale(g, graph_sub(g, rising, falling), is_sine ? 0.5 : -0.5);
    Value *slope = graph_unary(g, is_sine ? SCALAR_COS : SCALAR_SIN, p.real);
    return joined(g, (ComplexParts){graph_mul(g, graph_unary(g, function, p.real), even),
                                    graph_mul(g, slope, odd)});
}

/* It is odd, so it is found on the side where expm1 cannot overflow. */
static Value *hyperbolic_tangent(Graph *g, Scalar function, Value *const *z)
{
    Value *flip = graph_unary(g, SCALAR_NEG, side_of(g, graph_real(g, z[0])));
    Value *less_one = graph_unary(g, SCALAR_EXPM1, scaled(g, z[0], graph_scale(g, flip, 2)));
    return scaled(g, graph_div(g, less_one, graph_shift(g, less_one, 2)), flip);
}

/* z + number. The imaginary part keeps the sign of a zero, which chooses the side of a cut. */
static Value *moved(Graph *g, Value *z, double number)
{
    ComplexParts p = parts_of(g, z);
    return graph_complex(g, graph_shift(g, p.real, number), p.imaginary);
}

/* log(w + sqrt(w² + 1)), by log1p, with w on the right, where the terms do not cancel. */
static Value *area_sine(Graph *g, Scalar function, Value *const *z)
{
    Value *side = side_of(g, graph_real(g, z[0]));
    Value *w = scaled(g, z[0], side), *square = graph_mul(g, w, w);
    Value *root = graph_unary(g, SCALAR_SQRT, moved(g, square, 1));
    Value *excess = graph_add(g, w, graph_div(g, square, moved(g, root, 1)));
    return scaled(g, graph_unary(g, SCALAR_LOG1P, excess), side);
}

/* 2 log(sqrt((z + 1) / 2) + sqrt((z - 1) / 2)) */
static Value *area_cosine(Graph *g, Scalar function, Value *const *z)
{
    Value *half = scaled(g, z[0], graph_scalar(g, 0.5));
    Value *above = graph_unary(g, SCALAR_SQRT, moved(g, half, 0.5));
    Value *sum = graph_add(g, above, graph_unary(g, SCALAR_SQRT, moved(g, half, -0.5)));
    return scaled(g, graph_unary(g, SCALAR_LOG, sum), graph_scalar(g, 2));
}

static Value *arc(Graph *g, Scalar function, Value *const *z)
{
    Value *sine = turned(g, graph_unary(g, SCALAR_ASINH, turned(g, z[0], 1)), -1);
    return function == SCALAR_ASIN ? sine : moved(g, graph_unary(g, SCALAR_NEG, sine), M_PI / 2);
}

Value *complex_map(Graph *g, Scalar function, Value *const *operands)
{
    static Value *(*const formulas[SCALAR_COUNT])(Graph *, Scalar, Value *const *) = {
        [SCALAR_ADD] = by_parts,
        [SCALAR_SUB] = by_parts,
        [SCALAR_NEG] = by_parts,
        [SCALAR_WHERE] = by_parts,
        [SCALAR_EQUAL] = by_parts,
        [SCALAR_NOT_EQUAL] = by_parts,
        [SCALAR_NOT] = by_parts,
        [SCALAR_AND] = of_truths,
        [SCALAR_OR] = of_truths,
        [SCALAR_MUL] = multiply,
        [SCALAR_MULTIPLY_ADD] = multiply,
        [SCALAR_DIV] = divide,
        [SCALAR_ABS] = modulus,
        [SCALAR_SIGN] = direction,
        [SCALAR_SQRT] = square_root,
        [SCALAR_RSQRT] = square_root,
        [SCALAR_EXP] = exponential,
        [SCALAR_EXPM1] = exponential,
        [SCALAR_LOG] = logarithm,
        [SCALAR_LOG2] = logarithm,
        [SCALAR_LOG10] = logarithm,
        [SCALAR_LOG1P] = logarithm_of_one_more,
        [SCALAR_POW] = power,
        [SCALAR_SIGMOID] = sigmoid,
        [SCALAR_SIN] = wave,
        [SCALAR_COS] = wave,
        [SCALAR_TANH] = hyperbolic_tangent,
        [SCALAR_ASINH] = area_sine,
        [SCALAR_ACOSH] = area_cosine,
        [SCALAR_ASIN] = arc,
        [SCALAR_ACOS] = arc,
    };
    return formulas[function] ? formulas[function](g, function, operands)
                              : complex_refuse(g, scalar_names[function]);
}
