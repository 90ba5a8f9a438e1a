/* Elementary functions of vectors, good to a few units in the last place. The coefficients are
 * minimax fits over the ranges given. */
#pragma once

#include "tensor/cpu/kernels/vector.h"

INLINE Vector absolute(Vector x)
{
    return (Vector)((Mask)x & ~(Mask)splat(-0.0f));
}

INLINE Vector relu(Vector x)
{
    return larger(splat(0), x);
}

INLINE Vector relu_gradient(Vector dy, Vector y)
{
    return choose(y <= 0, splat(0), dy);
}

#if VARIANT_IS(float64)

INLINE Vector exponential(Vector x)
{
    return (Vector){exp(x[0]), exp(x[1])};
}

INLINE Vector decay(Vector x)
{
    return exponential(x);
}

INLINE Vector logarithm(Vector x)
{
    return (Vector){log(x[0]), log(x[1])};
}

INLINE Vector hyperbolic_tangent(Vector x)
{
    return (Vector){tanh(x[0]), tanh(x[1])};
}

#else

INLINE Vector with_sign_of(Vector magnitude, Vector x)
{
    return (Vector)((Mask)magnitude | ((Mask)x & (Mask)splat(-0.0f)));
}

/* From 2^23 on, every float is whole. */
INLINE Vector round_to_even(Vector x)
{
    Vector size = absolute(x);
    return choose(size < 0x1p23f, with_sign_of(size + 0x1p23f - 0x1p23f, x), x);
}

INLINE Vector round_down(Vector x)
{
    Vector nearest = round_to_even(x);
    return choose(nearest > x, nearest - 1, nearest);
}

/* The coefficients come highest first. */
#define POLYNOMIAL(x, ...) \
    horner(x, COUNT_OF(((float[]){__VA_ARGS__})), (const float[]){__VA_ARGS__})

INLINE Vector horner(Vector x, int count, const float *coefficients)
{
    Vector sum = splat(coefficients[0]);
    UNROLL
    for (int i = 1; i < count; i++)
        sum = multiply_add(sum, x, splat(coefficients[i]));
    return sum;
}

/* ln 2 in two parts, of which the first times a small integer is exact. */
static const float LN2_HIGH = 0.693359375f, LN2_LOW = -2.12194440e-4f;
/* Adding this rounds a small number to an integer, which is then in the low bits. */
static const float ROUNDER = 0x1.8p23f;

typedef uint32_t Bits __attribute__((vector_size(VECTOR_BYTES)));

INLINE Vector power_of_two(Mask n)
{
    return (Vector)((Bits)(n + 127) << 23);
}

/* Writes x as n ln 2 + r, with |r| <= ln 2 / 2, and gives exp(r) - 1. */
INLINE Vector reduced_expm1(Vector x, Mask *n)
{
    Vector rounded = multiply_add(x, splat((float)M_LOG2E), splat(ROUNDER)),
           whole = rounded - ROUNDER;
    *n = (Mask)((Bits)rounded - (Bits)splat(ROUNDER));
    Vector r = multiply_add(whole, splat(-LN2_LOW), multiply_add(whole, splat(-LN2_HIGH), x));
    return multiply_add(r * r,
                        POLYNOMIAL(r, 1.388252605e-03f, 8.366541409e-03f, 4.166720043e-02f,
                                   1.666654347e-01f, 4.999999815e-01f),
                        r);
}

INLINE Vector exponential(Vector x)
{
    Mask n;
    Vector fraction = reduced_expm1(smaller(splat(89), larger(splat(-104), x)), &n);
    /* In two halves, the power of two overflows and underflows just when the result does. */
    Vector half = power_of_two(n >> 1);
    return multiply_add(fraction, half, half) * power_of_two(n - (n >> 1));
}

/* The same in fewer steps, for an x that is 0 or less. */
INLINE Vector decay(Vector x)
{
    Mask n;
    Vector fraction = reduced_expm1(larger(splat(-88), x), &n), power = power_of_two(n);
    return multiply_add(fraction, power, power);
}

INLINE Vector exponential_less_one(Vector x)
{
    Mask n;
    Vector fraction = reduced_expm1(smaller(splat(89), larger(splat(-20), x)), &n);
    Vector half = power_of_two(n - 1); /* which does not overflow before the result does */
    return choose(absolute(x) < 0x1p-25f, x, 2 * multiply_add(fraction, half, half - 0.5f));
}

/* e / (e + 2), where e = exp(2 |x|) - 1 */
INLINE Vector hyperbolic_tangent(Vector x)
{
    Mask n;
    Vector fraction = reduced_expm1(smaller(splat(20), 2 * absolute(x)), &n);
    Vector e = multiply_add(fraction, power_of_two(n), power_of_two(n) - 1);
    return with_sign_of(e / (e + 2), x);
}

/* With x = 2^n m and m near 1, log m = 2 atanh(s) for s = (m - 1) / (m + 1). */
INLINE Vector logarithm(Vector x)
{
    Mask n = (Mask)((Bits)x - (Bits)splat((float)M_SQRT1_2)) >> 23;
    Vector m = (Vector)((Bits)x - ((Bits)n << 23)), whole = __builtin_convertvector(n, Vector);
    Vector s = (m - 1) / (m + 1), square = s * s;
    Vector small = multiply_add(
        s * square, POLYNOMIAL(square, 2.0f / 9, 2.0f / 7, 2.0f / 5, 2.0f / 3), whole * LN2_LOW);
    Vector result = multiply_add(whole, splat(LN2_HIGH), multiply_add(s, splat(2), small));
    result = choose(x < INFINITY, result, x);
    return choose(x == 0, splat(-INFINITY), choose(x < 0, splat(NAN), result));
}

/* The second term makes up for the rounding of 1 + x. */
INLINE Vector logarithm_of_one_more(Vector x)
{
    Vector sum = 1 + x;
    Vector lost = choose((sum > 0) & (sum < INFINITY), (x - (sum - 1)) / sum, splat(0));
    return choose(x == 0, x, logarithm(sum) + lost);
}

/* sin(x + quarter_turns pi / 2). Whole quarter turns are taken off x in doubles, and Taylor's
 * series serves for the rest. */
INLINE Vector sine(Vector x, uint32_t quarter_turns)
{
    typedef double Doubles __attribute__((vector_size(2 * VECTOR_BYTES)));
    Vector rounded = multiply_add(x, splat((float)M_2_PI), splat(ROUNDER));
    Doubles whole = __builtin_convertvector(rounded - ROUNDER, Doubles);
    Doubles exact = __builtin_convertvector(x, Doubles) - whole * 0x1.921fb544p0;
    Vector r = __builtin_convertvector(exact - whole * 0x1.0b4611a626331p-34, Vector), s = r * r;
    Vector odd = r * POLYNOMIAL(s, 1.0f / 362880, -1.0f / 5040, 1.0f / 120, -1.0f / 6, 1);
    Vector even = POLYNOMIAL(s, -1.0f / 3628800, 1.0f / 40320, -1.0f / 720, 1.0f / 24, -0.5f, 1);
    Bits quadrant = (Bits)rounded + quarter_turns;
    Vector y = (Vector)((Bits)choose((quadrant & 1) == 0, odd, even) ^ (quadrant >> 1 << 31));

    Mask is_far = absolute(x) > 1e5f;
    if (sum_lanes(choose(is_far, splat(1), splat(0)))[0] > 0)
        for (int i = 0; i < WIDTH; i++)
            y[i] = !is_far[i] ? y[i] : (float)(quarter_turns ? cos(x[i]) : sin(x[i]));
    return y;
}

/* The normal distribution's mass beyond |x|, given bell = exp(-x^2 / 2); for |x| to 13. */
INLINE Vector normal_tail(Vector x, Vector bell)
{
    Vector t = 1 / multiply_add(absolute(x), splat(0.3f), splat(1));
    return bell * t *
           POLYNOMIAL(t, 3.641764466e-02f, -1.599438462e-01f, 2.103646967e-01f, -5.660899476e-02f,
                      1.296335332e-01f, 9.975711129e-02f, 1.207479043e-01f, 1.196319665e-01f);
}

INLINE Vector normal_cdf(Vector x, Vector bell)
{
    Vector tail = normal_tail(x, bell);
    return choose(x < 0, tail, 1 - tail);
}

INLINE Vector error_function(Vector x)
{
    Vector square = x * x;
    Vector near = x * POLYNOMIAL(square, -6.749480348e-04f, 5.114341401e-03f, -2.683462276e-02f,
                                 1.128337654e-01f, -3.761261875e-01f, 1.128379165e+00f);
    Vector far = 1 - 2 * normal_tail(x * (float)M_SQRT2, decay(-square));
    return choose(absolute(x) < 0.75f, near, with_sign_of(far, x));
}

INLINE Vector gelu(Vector x)
{
    return x * normal_cdf(x, decay(-0.5f * x * x));
}

INLINE Vector gelu_gradient(Vector dy, Vector x)
{
    Vector bell = decay(-0.5f * x * x);
    return dy * multiply_add(x * (float)(M_2_SQRTPI * M_SQRT1_2 / 2), bell, normal_cdf(x, bell));
}

#endif

INLINE Vector sigmoid(Vector x)
{
    return 1 / (1 + exponential(-x));
}
