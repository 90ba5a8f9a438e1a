/* The ops of tensor/decoding.h spelt out, for a device that lacks their kernels. */
#pragma once

#include "graph/decompose.h"
#include "tensor/decoding.h"

/* past, past + 1, ..., `count` of them. */
Value *graph_positions(Graph *g, Value *past, Dim count);

Decomposition decompose_cache_rows, decompose_cached_attention;
