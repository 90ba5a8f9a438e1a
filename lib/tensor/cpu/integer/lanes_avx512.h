/* lanes.h on AVX-512 with VNNI. */
#pragma once

enum { UNSIGNED_OFFSET = 0, SUM_ROWS = 6, SUM_VECTORS = 4, GROUPED_ROWS = 3, GROUPED_COLUMNS = 4 };

/* In assembly, so that the compiler needs no permission to use VNNI elsewhere. */
INLINE Mask add_dots(Mask sum, Mask u, Mask s)
{
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(u), "v"(s));
    return sum;
}

#define add_small_dots add_dots
#define add_products add_dots

INLINE Mask load_bytes(const uint8_t *source)
{
    return (Mask)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)source));
}

INLINE void store_bytes(uint8_t *target, Mask x)
{
    _mm_storeu_si128((void *)target, _mm512_cvtepi32_epi8((__m512i)x));
}

INLINE Mask nearest(Vector x)
{
    return (Mask)_mm512_cvtps_epi32(x);
}

INLINE Vector pick_lanes(Vector x, Mask indices)
{
    return _mm512_permutexvar_ps((__m512i)indices, x);
}
