/* Picks the next token from its scores, with the filters of transformers and in their order. */
#pragma once

#include "base/arena.h"

typedef struct {
    double temperature; /* 0 takes the first of the likeliest */
    int64_t top_k;      /* keeps the k likeliest, and any that tie with the last; 0 for all */
    double top_p;       /* then keeps the fewest whose probabilities reach this */
    int64_t seed;
} Sampling;

typedef struct Sampler Sampler;

Sampler *sampler_new(Arena *arena, Sampling sampling, int64_t classes);
/* A function of the scores, the seed and `turn`. It is -1 if a score is NaN or none is finite. */
int32_t sampler_pick(Sampler *sampler, const float *scores, int64_t turn);
