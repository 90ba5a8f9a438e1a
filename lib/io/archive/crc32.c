/* CRC-32 at the speed of memory, where the processor can multiply without carries. */
#include "io/archive/crc32.h"

#include <zlib.h>

#ifdef __x86_64__
#include <immintrin.h>

enum { LANES = 4, BLOCK = LANES * sizeof(__m128i), LOOK_AHEAD = 2048 };

/* Multiplying a block by x^512, modulo the polynomial, and adding it to the next block keeps the
 * remainder. So all the blocks fold into one, which zlib then sums. */
__attribute__((target("pclmul"))) static uLong crc32_of_blocks(const uint8_t *data, size_t blocks)
{
    const __m128i factors = _mm_set_epi64x(0x1c6e41596, 0x154442bd4);
    const __m128i *next = (const __m128i *)data;
    __m128i lanes[LANES];
    for (int i = 0; i < LANES; i++)
        lanes[i] = _mm_loadu_si128(next++);
    lanes[0] = _mm_xor_si128(lanes[0], _mm_cvtsi32_si128(-1)); /* CRC-32 starts from all ones */
    for (size_t left = blocks - 1; left > 0; left--) {
        if (left > LOOK_AHEAD / BLOCK)
            __builtin_prefetch((const char *)next + LOOK_AHEAD);
#pragma GCC unroll 4
        for (int i = 0; i < LANES; i++) {
            __m128i low = _mm_clmulepi64_si128(lanes[i], factors, 0x00);
            __m128i high = _mm_clmulepi64_si128(lanes[i], factors, 0x11);
            lanes[i] = _mm_xor_si128(_mm_xor_si128(low, high), _mm_loadu_si128(next++));
        }
    }
    return crc32_z(UINT32_MAX, (const uint8_t *)lanes, BLOCK);
}
#endif

uint32_t crc32_of(const uint8_t *data, size_t size)
{
#ifdef __x86_64__
    if (size >= BLOCK && __builtin_cpu_supports("pclmul"))
        return (uint32_t)crc32_z(crc32_of_blocks(data, size / BLOCK), data + size / BLOCK * BLOCK,
                                 size % BLOCK);
#endif
    return (uint32_t)crc32_z(0, data, size);
}
