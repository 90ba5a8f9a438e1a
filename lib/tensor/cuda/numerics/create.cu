/* Makes ranges and random numbers. */
#include "base/splitmix.h"
#include "tensor/cuda/kernel.cuh"
#include "tensor/cuda/numerics/create.h"

using Bits = uint32_t;
#include "tensor/threefry.h"

KERNEL(count_up, Counting, 256)
{
    EACH_ITEM (i, p.count)
        p.numbers[i] = p.first + i;
}

KERNEL(fill_random, Randomising, 256)
{
    uint64_t key = splitmix_hash_three(p.key[0], p.key[1], p.site), first = p.key[2] * p.per_sample;
    EACH_ITEM (i, p.count) {
        uint64_t counter = first + (uint64_t)i;
        uint32_t bits = threefry(key, (uint32_t)counter, (uint32_t)(counter >> 32));
        p.numbers[i] = (float)(bits >> 8) * 0x1p-24f;
    }
}
