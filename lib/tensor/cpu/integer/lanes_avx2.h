/* lanes.h on AVX2. Its multiplication of bytes saturates, so only small ones are given to that. */
#pragma once

enum { UNSIGNED_OFFSET = 0, SUM_ROWS = 4, SUM_VECTORS = 2, GROUPED_ROWS = 2, GROUPED_COLUMNS = 2 };

/* Keeps the compiler from reordering sums, for which it would run out of registers. */
INLINE Mask add_in_turn(Mask sum, __m256i term)
{
    sum += (Mask)term;
    __asm__("" : "+x"(sum));
    return sum;
}

INLINE __m256i even_signed(Mask s)
{
    return _mm256_srai_epi16(_mm256_slli_epi16((__m256i)s, 8), 8);
}

INLINE Mask add_products(Mask sum, Mask u, Mask s)
{
    return add_in_turn(sum, _mm256_madd_epi16((__m256i)u, even_signed(s)));
}

INLINE Mask add_dots(Mask sum, Mask u, Mask s)
{
    sum = add_products(sum, u & 0x00ff00ff, s);
    return add_in_turn(
        sum, _mm256_madd_epi16(_mm256_srli_epi16((__m256i)u, 8), _mm256_srai_epi16((__m256i)s, 8)));
}

INLINE Mask add_small_dots(Mask sum, Mask u, Mask s)
{
    __m256i pairs = _mm256_maddubs_epi16((__m256i)u, (__m256i)s);
    return add_in_turn(sum, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
}

INLINE Mask load_bytes(const uint8_t *source)
{
    return (Mask)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)source));
}

INLINE void store_bytes(uint8_t *target, Mask x)
{
    __m128i halves = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)x),
                                     _mm256_extracti128_si256((__m256i)x, 1));
    _mm_storel_epi64((void *)target, _mm_packus_epi16(halves, halves));
}

INLINE Mask nearest(Vector x)
{
    return (Mask)_mm256_cvtps_epi32(x);
}

INLINE Vector pick_lanes(Vector x, Mask indices)
{
    return _mm256_permutevar8x32_ps(x, (__m256i)indices);
}
