/* PyTorch's CPU generator: a Mersenne Twister, and its ways of turning bits into numbers. */
#pragma once

#include "tensor/ops.h"
#include "tensor/tensor.h"

enum { TWISTER_SIZE = 624 };

/* In a graph it is an int64 vector of GENERATOR_WORDS. Any bits make a safe state. */
typedef struct {
    uint32_t state[TWISTER_SIZE];
    uint32_t used;
    uint32_t has_spare;
    double spare; /* normal numbers come in pairs */
} Generator;

enum { GENERATOR_WORDS = sizeof(Generator) / sizeof(int64_t) };

void generator_seed(Generator *generator, uint64_t seed);
uint32_t generator_next(Generator *generator);
/* Fills a contiguous tensor as Tensor.uniform_, Tensor.normal_ or torch.randperm would. */
void generator_fill(Generator *generator, const DrawAttributes *draw, const Tensor *tensor);
