/* The parts of the vocabulary that are written in the model language, in the folder library/. */
#include "library_texts.h"
#include "nn/nn.h"

#define TEXT(name) ((const char *)(const unsigned char[]){TEXT_##name 0})
#define DISTRIBUTIONS "torch.distributions"

const LibraryText libraries[] = {
    {"torch", TEXT(samplers)},
    {"torch.special", TEXT(special)},
    {"torch.masked", TEXT(masked)},
    {DISTRIBUTIONS, TEXT(distribution)},
    {DISTRIBUTIONS, TEXT(continuous)},
    {DISTRIBUTIONS, TEXT(discrete)},
    {DISTRIBUTIONS, TEXT(compound)},
    {DISTRIBUTIONS, TEXT(multivariate)},
    {DISTRIBUTIONS " " DISTRIBUTIONS ".transforms", TEXT(transforms)},
    {DISTRIBUTIONS " " DISTRIBUTIONS ".kl", TEXT(divergence)},
    {0},
};
