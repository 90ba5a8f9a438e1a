/* vector.h in plain C. NEON needs no more than two instructions of its own. */
#pragma once

#if VARIANT_IS(neon)
#include <arm_neon.h>

#define multiply_add(a, b, c) vfmaq_f32(c, a, b)
#define square_root vsqrtq_f32
#else
INLINE Vector multiply_add(Vector a, Vector b, Vector c)
{
    return a * b + c;
}

INLINE Vector square_root(Vector x)
{
    UNROLL
    for (int i = 0; i < WIDTH; i++)
        x[i] = (Real)sqrt((double)x[i]);
    return x;
}
#endif

INLINE Vector larger(Vector a, Vector b)
{
    return choose(a > b, a, b);
}

INLINE Vector smaller(Vector a, Vector b)
{
    return choose(a < b, a, b);
}

#if VARIANT_IS(float64)
#define ZIP(a, b, half) ((Vector){(a)[half], (b)[half]})
#else
#define ZIP(a, b, half) \
    ((Vector){(a)[2 * (half)], (b)[2 * (half)], (a)[2 * (half) + 1], (b)[2 * (half) + 1]})
#endif

INLINE Vector zip_low(Vector a, Vector b)
{
    return ZIP(a, b, 0);
}

INLINE Vector zip_high(Vector a, Vector b)
{
    return ZIP(a, b, 1);
}

INLINE Vector load_few(const Real *source, int count)
{
    Vector x = {0};
    UNROLL
    for (int i = 0; i < WIDTH - 1; i++)
        x[i] = i < count ? source[i] : 0;
    return x;
}

INLINE void store_few(Real *target, Vector x, int count)
{
    UNROLL
    for (int i = 0; i < WIDTH - 1; i++)
        if (i < count)
            target[i] = x[i];
}

#if !VARIANT_IS(float64)
INLINE Vector load_bfloat16(const uint16_t *source)
{
    uint16_t __attribute__((vector_size(VECTOR_BYTES / 2))) halves;
    memcpy(&halves, source, sizeof halves);
    return (Vector)(__builtin_convertvector(halves, Mask) << 16);
}
#endif
