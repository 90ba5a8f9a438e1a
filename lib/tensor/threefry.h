/* The generator behind op_random. Whoever includes this has defined Bits, as uint32_t or as a
 * vector of them. */
#pragma once

#include "base/common.h"

/* Threefry-2x32 with 13 rounds, the fewest that pass BigCrush (Salmon and others, 2011). */
PORTABLE Bits threefry(uint64_t key, Bits low, Bits high)
{
    const int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
    uint32_t keys[] = {(uint32_t)key, (uint32_t)(key >> 32),
                       (uint32_t)(key ^ key >> 32) ^ 0x1bd11bda};
#ifdef __CUDACC__
#pragma unroll
#else
#pragma GCC unroll 13
#endif
    for (uint32_t round = 0; round < 13; round++) {
        if (round % 4 == 0) {
            low += keys[round / 4 % 3];
            high += keys[(round / 4 + 1) % 3] + round / 4;
        }
        low += high;
        high = (high << rotations[round % 8] | high >> (32 - rotations[round % 8])) ^ low;
    }
    return high;
}
