/* The scalar functions by their definitions, and the rounding of each dtype. */
#include "support/reference.h"

#include <math.h>

static double python_remainder(double a, double b)
{
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static double python_floor_div(double a, double b)
{
    double rest = fmod(a, b);
    return b == 0 ? a / b : round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
}

static double normal_mass_below(double x)
{
    return erfc(-x / sqrt(2)) / 2;
}

/* To nearest, and to even at a tie, in a format with this many digits and this largest exponent. */
static double round_float(double number, int digits, int max_exponent)
{
    if (!isfinite(number) || number == 0)
        return number;
    double unit = ldexp(1, (int)max_i64(ilogb(number), 1 - max_exponent) - digits + 1);
    double rounded = nearbyint(number / unit) * unit;
    return fabs(rounded) < ldexp(2, max_exponent) ? rounded : copysign(INFINITY, number);
}

static double erf_root(double y)
{
    double low = -6, high = 6;
    for (int i = 0; i < 70; i++)
        *(erf((low + high) / 2) < y ? &low : &high) = (low + high) / 2;
    return fabs(y) < 1 ? low : fabs(y) == 1 ? y * INFINITY : NAN;
}

/* The defining series, whose tail is taken as an integral and its first correction. */
static double polygamma_sum(double order, double x)
{
    enum { TERMS = 2000 };
    double far = x + TERMS - 0.5, sum = order > 0 ? pow(far, -order) / order : -log(far);
    sum -= (order + 1) * pow(far, -order - 2) / 24;
    for (int k = TERMS - 1; k >= 0; k--)
        sum += pow(x + k, -order - 1);
    return pow(-1, order + 1) * tgamma(order + 1) * sum;
}

static double gamma_mass_below(double a, double x)
{
    double sum = 0;
    for (int k = 0; k < 100; k++)
        sum += pow(x, a + k) / tgamma(a + k + 1);
    return sum * exp(-x);
}

static double bessel_integral(double order, double x)
{
    enum { POINTS = 64 };
    double sum = 0;
    for (int i = 0; i < POINTS; i++)
        sum += exp(x * cos(2 * M_PI * i / POINTS)) * cos(order * 2 * M_PI * i / POINTS);
    return sum / POINTS;
}

static double common_divisor(double a, double b)
{
    return b == 0 ? fabs(a) : common_divisor(b, fmod(a, b));
}

/* clang-format off */
#define DEFINITIONS(X) \
    X(ADD,           a + b) \
    X(SUB,           a - b) \
    X(MUL,           a * b) \
    X(DIV,           a / b) \
    X(FLOOR_DIV,     python_floor_div(a, b)) \
    X(REMAINDER,     python_remainder(a, b)) \
    X(FMOD,          fmod(a, b)) \
    X(POW,           pow(a, b)) \
    X(MULTIPLY_ADD,  a * b + c) \
    X(MAXIMUM,       isnan(a) || isnan(b) ? NAN : fmax(a, b)) \
    X(MINIMUM,       isnan(a) || isnan(b) ? NAN : fmin(a, b)) \
    X(WHERE,         a == 0 ? c : b) \
    X(NEG,           -a) \
    X(ABS,           fabs(a)) \
    X(SIGN,          a == 0 || isnan(a) ? 0 : copysign(1, a)) \
    X(FLOOR,         floor(a)) \
    X(ROUND,         rint(a)) \
    X(ROUND_TF32,    round_float(nextafter(a, 2 * a), 11, 127)) \
    X(COPYSIGN,      copysign(a, b)) \
    X(HYPOT,         hypot(a, b)) \
    X(SQRT,          sqrt(a)) \
    X(RSQRT,         1 / sqrt(a)) \
    X(EXP,           exp(a)) \
    X(EXPM1,         expm1(a)) \
    X(LOG,           log(a)) \
    X(LOG1P,         log1p(a)) \
    X(LOG2,          log2(a)) \
    X(LOG10,         log10(a)) \
    X(SIN,           sin(a)) \
    X(COS,           cos(a)) \
    X(ASIN,          asin(a)) \
    X(ACOS,          acos(a)) \
    X(ATAN2,         atan2(a, b)) \
    X(ASINH,         asinh(a)) \
    X(ACOSH,         acosh(a)) \
    X(TANH,          tanh(a)) \
    X(ERF,           erf(a)) \
    X(ERFC,          erfc(a)) \
    X(ERFINV,        erf_root(a)) \
    X(LGAMMA,        lgamma(a)) \
    X(POLYGAMMA,     polygamma_sum(a, b)) \
    X(IGAMMA,        gamma_mass_below(a, b)) \
    X(IGAMMAC,       1 - gamma_mass_below(a, b)) \
    X(BESSEL_I,      bessel_integral(a, b)) \
    X(SIGMOID,       1 / (1 + exp(-a))) \
    X(RELU,          isnan(a) ? a : fmax(a, 0)) \
    X(RELU_GRADIENT, b > 0 || isnan(b) ? a : 0) \
    X(GELU,          a * normal_mass_below(a)) \
    X(GELU_GRADIENT, a * (normal_mass_below(b) + b * exp(-b * b / 2) / sqrt(2 * M_PI))) \
    X(BITWISE_AND,   (double)((int64_t)a & (int64_t)b)) \
    X(GCD,           common_divisor(a, b)) \
    X(EQUAL,         a == b) \
    X(NOT_EQUAL,     a != b) \
    X(LESS,          a < b) \
    X(LESS_EQUAL,    a <= b) \
    X(AND,           a != 0 && b != 0) \
    X(OR,            a != 0 || b != 0) \
    X(NOT,           a == 0)

#define X(function, formula) static double of_##function(double a, double b, double c) { return formula; }
DEFINITIONS(X)
#undef X
/* clang-format on */

double reference_scalar(Scalar function, double a, double b, double c)
{
#define X(function, ...) [SCALAR_##function] = of_##function,
    static double (*const definitions[])(double, double, double) = {SCALAR_FUNCTIONS(X)};
#undef X
    return definitions[function](a, b, c);
}

double reference_round(double number, DType dtype)
{
    if (dtype == DTYPE_FLOAT64)
        return number;
    if (dtype == DTYPE_FLOAT32)
        return (float)number;
    if (dtype_is_float(dtype))
        return dtype == DTYPE_FLOAT16 ? round_float(number, 11, 15) : round_float(number, 8, 127);
    if (dtype == DTYPE_BOOL)
        return number != 0;
    double span = ldexp(1, 8 * (int)dtype_size(dtype)),
           least = dtype == DTYPE_UINT8 ? 0 : -span / 2;
    return trunc(number) - span * floor((trunc(number) - least) / span);
}
