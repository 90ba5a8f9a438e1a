/* A TchOp's callbacks, dressed as the shape rules and the kernels of an op and of its gradient. */
#pragma once

#include "tch.h"
#include "tensor/custom.h"

typedef struct Adapter {
    CustomOp custom;             /* first, so that the op leads back to the whole */
    const struct Adapter *whole; /* itself; or for a gradient, its op's, which has the rest */
    TchOp given;
    int output_count;
    Arena *arena;
} Adapter;

/* Gives rules and kernels to an adapter whose schema has been read, and makes its gradient. */
void callbacks_attach(Arena *arena, Adapter *adapter);
