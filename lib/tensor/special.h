/* The special functions of doubles that the C library lacks, from their series, for the CPU and
 * the GPU. Each takes bounded time for any argument. */
#pragma once

#include "base/common.h"

#include <float.h>
#include <math.h>

/* lgamma, without the global variable in which that leaves a sign. */
PORTABLE_LONG double log_gamma(double x)
{
#ifdef __CUDACC__
    return lgamma(x);
#else
    int sign;
    return lgamma_r(x, &sign);
#endif
}

/* The sum of (x + k) ** -s over k = 0, 1, ..., for x > 0, by Euler and Maclaurin. Where s is 1 the
 * infinite part is left out, which leaves minus the digamma function. */
PORTABLE_LONG double hurwitz_zeta(double s, double x)
{
    enum { DIRECT_TERMS = 12 };
    static const double bernoulli[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                       5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
    double far = x + DIRECT_TERMS, power = pow(far, -s);
    double sum = (s == 1 ? -log(far) : pow(far, 1 - s) / (s - 1)) + power / 2;
    double term = power * s / (2 * far);
    for (int i = 0, k = 2; i < COUNT_OF(bernoulli); i++, k += 2) {
        sum += bernoulli[i] * term;
        term *= (s + k - 1) * (s + k) / ((k + 1) * (k + 2) * far * far);
    }
    for (int k = DIRECT_TERMS - 1; k >= 0; k--)
        sum += pow(x + k, -s);
    return sum;
}

/* The derivative of this order, a whole number, of the digamma function. */
PORTABLE_LONG double polygamma(double order, double x)
{
    double s = order + 1, sign = fmod(s, 2.0) == 0 ? 1 : -1, part = x - floor(x), zeta;
    if (x > 0)
        zeta = hurwitz_zeta(s, x);
    else if (x != floor(x)) /* The terms below zero, mirrored, are the difference of two sums. */
        zeta =
            hurwitz_zeta(s, part) + sign * (hurwitz_zeta(s, ceil(x) - x) - hurwitz_zeta(s, 1 - x));
    else
        zeta = order > 0 ? INFINITY : x == 0 ? 1 / x : NAN;
    return sign * tgamma(s) * zeta;
}

/* These two leave out the factor x ** a * exp(-x) / gamma(a). */
PORTABLE_LONG double lower_gamma_series(double a, double x)
{
    double term = 1 / a, sum = term;
    for (int k = 1; term > sum * DBL_EPSILON; k++) {
        term *= x / (a + k);
        sum += term;
    }
    return sum;
}

/* Legendre's continued fraction, by Lentz's method. */
PORTABLE_LONG double upper_gamma_fraction(double a, double x)
{
    enum { MAX_TERMS = 10000 };
    double b = x + 1 - a, above = INFINITY, below = 1 / b, value = below, change = 0;
    for (int k = 1; k < MAX_TERMS && fabs(change - 1) > DBL_EPSILON; k++) {
        double numerator = k * (a - k);
        b += 2;
        below = 1 / (b + numerator * below);
        above = b + numerator / above;
        change = above * below;
        value *= change;
    }
    return value;
}

/* The regularised incomplete gamma function: the integral up to x, or from x on. */
PORTABLE_LONG double incomplete_gamma(double a, double x, bool upper)
{
    if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || isinf(a))))
        return NAN;
    if (a == 0 || isinf(x))
        return !upper;
    if (x == 0 || isinf(a))
        return upper;
    if (a > 1e6) { /* Wilson and Hilferty: by now the cube root is normal to eight digits. */
        double deviations = (cbrt(x / a) - 1 + 1 / (9 * a)) * 3 * sqrt(a);
        return erfc((upper ? deviations : -deviations) * M_SQRT1_2) / 2;
    }
    bool is_far = x > a + 1;
    double tail = exp(a * log(x) - x - log_gamma(a)) *
                  (is_far ? upper_gamma_fraction(a, x) : lower_gamma_series(a, x));
    return is_far == upper ? tail : 1 - tail;
}

/* Winitzki's approximation, which is good to three digits, and then Halley's method. */
PORTABLE_LONG double inverse_error_function(double y)
{
    const double shape = 0.147, size = fabs(y);
    if (!(size < 1))
        return size == 1 ? y * INFINITY : NAN;
    double log_rest = log1p(-size) + log1p(size), t = 2 / (M_PI * shape) + log_rest / 2;
    double x = sqrt(fabs(sqrt(t * t - log_rest / shape) - t));
    for (int i = 0; i < 3; i++) {
        double excess = size < 0.5 ? erf(x) - size : 1 - size - erfc(x);
        double step = excess * exp(x * x) / M_2_SQRTPI;
        x -= step / (1 + x * step);
    }
    return copysign(x, y);
}

/* The modified Bessel function of the first kind, of a whole order. */
PORTABLE_LONG double bessel_i(double order, double x)
{
    if (isinf(x))
        return NAN;
    double n = fabs(order), term = pow(x / 2, n) / tgamma(n + 1), sum = term;
    for (int k = 1; fabs(term) > fabs(sum) * DBL_EPSILON; k++) {
        term *= x * x / (4 * k * (k + n));
        sum += term;
    }
    return sum;
}
