/* The parameters of the kernels that make numbers. */
#pragma once

#include <stdint.h>

typedef struct {
    int64_t *numbers;
    int64_t first, count;
} Counting;

typedef struct {
    float *numbers;
    const uint64_t *key; /* the seed, the step, and the first sample's position in the step */
    uint64_t site, per_sample;
    int64_t count;
} Randomising;
