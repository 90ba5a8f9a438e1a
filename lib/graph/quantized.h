/* Builds the passages between floats and bytes. */
#pragma once

#include "graph/graph.h"
#include "tensor/ops/quantized.h"

/* What a tensor's bytes stand for. The zero point may be NULL, except to quantise. */
typedef struct {
    Value *scale, *zero;
    QuantizeAttributes along;
} Levels;

Value *graph_quantize(Graph *g, Value *x, Levels levels);
Value *graph_dequantize(Graph *g, Value *bytes, Levels levels);
/* One scale and one uint8 zero point, as constants. */
Levels graph_plain_levels(Graph *g, double scale, double zero);
/* Of a node that applies either op, given its inputs in some graph. */
Levels levels_of(const Node *node, Value *const *inputs);

/* A scale or a zero point as float32, shaped to broadcast against a tensor of this shape. */
Value *graph_spread_levels(Graph *g, Value *numbers, const Shape *shape, QuantizeAttributes along);
/* Whole numbers from -8 to 7, two to a uint8. The last axis has an even size. */
Value *graph_pack_nibbles(Graph *g, Value *numbers);
/* The reverse, from those bytes as float32 to float32. */
Value *graph_unpack_nibbles(Graph *g, Value *pairs);
