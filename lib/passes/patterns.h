/* Questions about a graph that several passes ask. */
#pragma once

#include "graph/graph.h"

/* A pass that recurses from node to node goes past at most so many, since a file may chain any
 * number. */
enum { MOST_NODES_CROSSED = 32 };

/* Whether any node, live or dead, applies the op. It spares a pass that has nothing to do. */
bool graph_applies(const Graph *g, const Op *op);

bool ints_all_are(const Ints *list, int64_t number);

/* The node that made the value, if it applies `op` and the value has one reader. */
const Node *made_for_one(const int *uses, const Value *value, const Op *op);

/* A matmul, perhaps with a bias along its last axis, of which each step has one reader. */
typedef struct {
    const Node *matmul; /* NULL if the value is no such thing */
    const Value *bias;
} Linear;

Linear find_linear(const int *uses, const Value *value);

/* Whether `other` broadcasts to `x` with one number for each position along this axis. */
bool varies_only_along(const Value *other, const Value *x, int axis);
/* The node, if the value is x * scale + shift with both by channel, as in a batch norm. */
const Node *value_scaled_by_channel(const Value *value);
