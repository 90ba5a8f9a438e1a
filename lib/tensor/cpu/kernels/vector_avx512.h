/* vector.h on AVX-512. */
#pragma once

#include <immintrin.h>

#define multiply_add _mm512_fmadd_ps
#define square_root _mm512_sqrt_ps
#define larger _mm512_max_ps
#define smaller _mm512_min_ps

/* Unlike splat it does no arithmetic, which would flush a pair that looks like a denormal. */
#define splat_pair _mm512_set1_ps

/* Each lane of a and b holds two bfloat16 numbers. It takes AVX-512 BF16, and is in assembly so
 * that the compiler needs no permission to use that elsewhere. */
INLINE Vector multiply_add_pairs(Vector a, Vector b, Vector c)
{
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
    return c;
}

INLINE Vector zip_from(Vector a, Vector b, int first)
{
    Mask lanes = lane_numbers();
    return _mm512_permutex2var_ps(a, (__m512i)(first + (lanes >> 1) + (lanes & 1) * WIDTH), b);
}

INLINE Vector zip_low(Vector a, Vector b)
{
    return zip_from(a, b, 0);
}

INLINE Vector zip_high(Vector a, Vector b)
{
    return zip_from(a, b, WIDTH / 2);
}

INLINE Vector load_few(const Real *source, int count)
{
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), source);
}

INLINE void store_few(Real *target, Vector x, int count)
{
    _mm512_mask_storeu_ps(target, (__mmask16)((1U << count) - 1), x);
}

INLINE Vector load_bfloat16(const uint16_t *source)
{
    return (Vector)_mm512_slli_epi32(
        _mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)source)), 16);
}
