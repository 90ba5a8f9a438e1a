/* MT19937, and PyTorch's uniform and normal numbers. */
#include "tensor/generator.h"

#include <math.h>

enum { TWISTER_SHIFT = 397, NORMAL_BLOCK = 16 };

void generator_seed(Generator *generator, uint64_t seed)
{
    *generator = (Generator){.state = {(uint32_t)seed}, .used = TWISTER_SIZE};
    uint32_t *state = generator->state;
    for (uint32_t i = 1; i < TWISTER_SIZE; i++)
        state[i] = 1812433253 * (state[i - 1] ^ state[i - 1] >> 30) + i;
}

static uint32_t mix(uint32_t word, uint32_t next, uint32_t far)
{
    return far ^ ((word & 0x80000000) | (next & 0x7fffffff)) >> 1 ^ (-(next & 1) & 0x9908b0df);
}

static void twist(uint32_t *state)
{
    enum { LAST = TWISTER_SIZE - 1, TURN = TWISTER_SIZE - TWISTER_SHIFT };
    for (int i = 0; i < TURN; i++)
        state[i] = mix(state[i], state[i + 1], state[i + TWISTER_SHIFT]);
    for (int i = TURN; i < LAST; i++)
        state[i] = mix(state[i], state[i + 1], state[i - TURN]);
    state[LAST] = mix(state[LAST], state[0], state[LAST - TURN]);
}

uint32_t generator_next(Generator *generator)
{
    if (generator->used >= TWISTER_SIZE) {
        twist(generator->state);
        generator->used = 0;
    }
    uint32_t bits = generator->state[generator->used++];
    bits ^= bits >> 11;
    bits ^= bits << 7 & 0x9d2c5680;
    bits ^= bits << 15 & 0xefc60000;
    return bits ^ bits >> 18;
}

/* In [0, 1), with as many bits as the dtype holds. */
static inline double next_unit(Generator *generator, DType dtype)
{
    uint64_t bits = generator_next(generator);
    if (dtype == DTYPE_FLOAT32)
        return (double)(int32_t)(bits & 0xffffff) * 0x1p-24;
    return (double)(int64_t)((bits << 32 | generator_next(generator)) & 0x1fffffffffffff) * 0x1p-53;
}

static double next_normal(Generator *generator)
{
    generator->has_spare = !generator->has_spare;
    if (!generator->has_spare)
        return generator->spare;
    double angle = 2 * M_PI * next_unit(generator, DTYPE_FLOAT64);
    double radius = sqrt(-2 * log1p(-next_unit(generator, DTYPE_FLOAT64)));
    generator->spare = radius * sin(angle);
    return radius * cos(angle);
}

static void fill_uniform(Generator *generator, const Tensor *tensor, double low, double high)
{
    int64_t count = tensor_count(tensor);
    float *floats = tensor->data, start = (float)low, width = (float)high - start;
    double *doubles = tensor->data;
    if (tensor->dtype == DTYPE_FLOAT64)
        for (int64_t i = 0; i < count; i++)
            doubles[i] = fma(next_unit(generator, DTYPE_FLOAT64), high - low, low);
    else /* The product is exact in double, so this rounds as a fused multiply-add does. */
        for (int64_t i = 0; i < count; i++)
            floats[i] = (float)(next_unit(generator, DTYPE_FLOAT32) * width + start);
}

/* Box and Muller's transform of one block of uniform numbers, in place. */
static void make_normal(const Tensor *block, double mean, double deviation)
{
    float *floats = block->data;
    double *doubles = block->data;
    for (int i = 0, j = NORMAL_BLOCK / 2; j < NORMAL_BLOCK; i++, j++) {
        if (block->dtype == DTYPE_FLOAT32) {
            float radius = sqrtf(-2 * logf(1 - floats[i])), angle = (float)(2 * M_PI) * floats[j];
            floats[i] = radius * cosf(angle) * (float)deviation + (float)mean;
            floats[j] = radius * sinf(angle) * (float)deviation + (float)mean;
        } else {
            double radius = sqrt(-2 * log(1 - doubles[i])), angle = 2 * M_PI * doubles[j];
            doubles[i] = radius * cos(angle) * deviation + mean;
            doubles[j] = radius * sin(angle) * deviation + mean;
        }
    }
}

/* Fisher and Yates's shuffle. */
static void fill_permutation(Generator *generator, const Tensor *flat, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        tensor_set(flat, i, (double)i);
    for (int64_t i = 0; i < count - 1; i++) {
        int64_t other = i + generator_next(generator) % (count - i);
        double displaced = tensor_get(flat, i);
        tensor_set(flat, i, tensor_get(flat, other));
        tensor_set(flat, other, displaced);
    }
}

void generator_fill(Generator *generator, const DrawAttributes *draw, const Tensor *tensor)
{
    int64_t count = tensor_count(tensor);
    Tensor flat = tensor_wrap(tensor->dtype, 1, &count, tensor->data);
    if (draw->distribution == DISTRIBUTION_UNIFORM) {
        fill_uniform(generator, &flat, draw->a, draw->b);
    } else if (draw->distribution == DISTRIBUTION_WORDS) {
        for (int64_t i = 0; i < count; i++)
            tensor_set(&flat, i, generator_next(generator));
    } else if (draw->distribution == DISTRIBUTION_PERMUTATION) {
        fill_permutation(generator, &flat, count);
    } else if (count < NORMAL_BLOCK) {
        for (int64_t i = 0; i < count; i++)
            tensor_set(&flat, i, next_normal(generator) * draw->b + draw->a);
    } else {
        fill_uniform(generator, &flat, 0, 1);
        for (int64_t i = 0; i < count; i += NORMAL_BLOCK) {
            Tensor block = tensor_narrow(&flat, 0, min_i64(i, count - NORMAL_BLOCK), NORMAL_BLOCK);
            if (i + NORMAL_BLOCK > count) /* The last block overlaps, and is drawn afresh. */
                fill_uniform(generator, &block, 0, 1);
            make_normal(&block, draw->a, draw->b);
        }
    }
}
