/* vector.h on AVX2 with FMA. */
#pragma once

#include <immintrin.h>

#define multiply_add _mm256_fmadd_ps
#define square_root _mm256_sqrt_ps
#define larger _mm256_max_ps
#define smaller _mm256_min_ps

INLINE Vector zip_low(Vector a, Vector b)
{
    return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x20);
}

INLINE Vector zip_high(Vector a, Vector b)
{
    return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x31);
}

INLINE Vector load_few(const Real *source, int count)
{
    return _mm256_maskload_ps(source, (__m256i)first_lanes(count));
}

INLINE void store_few(Real *target, Vector x, int count)
{
    _mm256_maskstore_ps(target, (__m256i)first_lanes(count), x);
}

INLINE Vector load_bfloat16(const uint16_t *source)
{
    return (Vector)_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)source)),
                                     16);
}
