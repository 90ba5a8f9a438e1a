/* Fused ops spelt out in simpler ones. A decomposition stands in where a device lacks the kernel,
 * where there is no derivative rule, and where ONNX lacks the operator; and it is the tests'
 * oracle. */
#pragma once

#include "graph/rewrite.h"

/* Builds the outputs of `node`, which may belong to another graph, from `inputs`. */
typedef void Decomposition(Graph *g, const Node *node, Value *const *inputs, Value **outputs);

/* NULL when the op is not made of others. */
Decomposition *decomposition_of(const Op *op);

/* A copy of the graph in which each node that `wanted` refuses is decomposed, again and again,
 * as far as it can be. Returns NULL on error. */
Graph *graph_decompose(Arena *arena, const Graph *source,
                       bool (*wanted)(const Node *node, const void *context), const void *context,
                       Error *error);
