/* Low-rank adapters (LoRA): a weight W stands for W + scale * B A. */
#pragma once

#include "graph/graph.h"

/* How a graph first reads a weight, which tells on which side its inputs are. */
typedef enum {
    USE_NONE,
    USE_LINEAR,     /* [outputs, inputs...], as in Linear and the convolutions */
    USE_TRANSPOSED, /* [inputs, outputs], as in x @ weight */
    USE_LOOKUP,     /* [rows, outputs], as in Embedding */
} WeightUse;

typedef struct {
    Slot *weight; /* [rows, rest...] */
    Slot *a;      /* [rank, rest...] */
    Slot *b;      /* [rows, rank] */
    Slot *scale;  /* a scalar */
    WeightUse use;
} Adapter;

typedef LIST(Adapter) Adapters;

typedef enum {
    ADAPT_BESIDE, /* by a narrow side path, so that nothing as large as W is made */
    ADAPT_WHOLE,  /* by forming the sum, for a pass that rounds whole weights */
} AdapterWay;

/* Adapts each product, convolution and lookup of an adapted weight, and notes its `use`. Any other
 * reading of one is an error. `starts` is as in Rewrite. */
Graph *pass_adapters(Arena *arena, const Graph *source, const Adapters *adapters, AdapterWay way,
                     int *starts, Error *error);
