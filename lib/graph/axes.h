/* The axes along which an op treats each position alone. Slices move back along them, a server
 * batches along one, and a decoder computes only the new positions of one. */
#pragma once

#include "graph/graph.h"

enum { WHOLE = -1 }; /* in place of an axis */

/* The axis of an input such that position p along `axis` of the node's first result needs only
 * position p along it; or WHOLE. The inputs that give WHOLE are the same for every position. */
int node_input_axis(const Node *node, int input, int axis);
/* The inverse: WHOLE if the node mixes the positions along this axis of an input. */
int node_result_axis(const Node *node, int input, int axis);

/* Applies a node that has such an axis to inputs that hold `length` of its positions. */
const Node *graph_node_along(Graph *g, const Node *node, Value *const *inputs, int axis,
                             Dim length);
