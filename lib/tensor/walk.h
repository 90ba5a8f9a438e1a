/* The shortest nest of loops that visits the elements of several tensors together. */
#pragma once

#include "tensor/tensor.h"

enum { MAX_WALKED = 16 };

/* Loop 0 is the innermost. Those from `rank` on have size 1. */
typedef struct {
    int count, rank;
    int64_t sizes[MAX_RANK];
    int64_t strides[MAX_WALKED][MAX_RANK]; /* by tensor, then by loop */
} Walk;

/* The first tensor gives the sizes, and its strides the order. The others are broadcast to it. */
void walk_start(Walk *walk, int count, const Tensor *const *tensors);

/* How many turns the loops from `first` outwards make. */
int64_t walk_count(const Walk *walk, int first);
/* Each tensor's offset at one of those turns. */
void walk_locate(const Walk *walk, int first, int64_t turn, int64_t *offsets);
