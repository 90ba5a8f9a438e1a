/* Writes the source of a kernel for one chain. Sizes and strides stay parameters, so the source
 * depends only on the instructions, the dtypes and the pattern of access. */
#pragma once

#include "base/text.h"
#include "tensor/cuda/chains/chain.h"
#include "tensor/cuda/chains/generated.h"

/* The most that a kernel's parameters may take, since CUDA 12.1. */
enum { MAX_PARAMETER_BYTES = 32764 };

typedef struct {
    int width, depth; /* of a thread's patch */
    int rank;         /* of the loops; 0 for a flat chain */
    int capacity;     /* of a flat chain's gang */
} Tiling;

static inline size_t member_size(int tensor_count)
{
    return sizeof(Share) + (size_t)tensor_count * sizeof(void *);
}

/* Takes a part of the chain, from chain_in_parts. A flat one gets the kernels chain_alone and
 * chain_gang, and any other just chain_alone. */
Tiling generate_chain(Text *source, const Call *call, const Walk *walk, const int64_t *offsets);
