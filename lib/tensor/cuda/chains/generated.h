/* The parameters of the kernels that are generated for chains. Tensors are listed with the outputs
 * first. A thread works on a patch: `depth` rows far apart, of `width` neighbours each. */
#pragma once

#include "tensor/cuda/loops.h"

enum { CHAIN_THREADS = 128, MAX_GANG = 256 };

/* A flat chain, whose tensors are each dense or one number, is this and their addresses. It has a
 * block for each CHAIN_THREADS whole patches, and then a thread for each element that is left. */
typedef struct {
    uint32_t first_block; /* in a gang, ascending; an empty place has the largest number */
    uint32_t count;
} Share;

/* Any other chain has at least two loops. A patch's rows lie along the last one, so what is
 * broadcast along that, as a bias is, is loaded once for all of them. */
typedef struct {
    Loops patches;
    int32_t rows, leap; /* the length of the last loop, and the distance between a patch's rows */
    Strided tensors[MAX_CHAINED];
} Nesting;
