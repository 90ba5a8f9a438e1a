/* Mixed precision, by the rules that torch.autocast has for CUDA. */
#pragma once

#include "graph/graph.h"

/* A graph with the same inputs, outputs and updates, in the same dtypes, whose products are
 * computed in `half`; or NULL on error. It is meant to be differentiated afterwards. A cast from
 * float32 to float32 stands for Tensor.float(): see Graph.shows_casts.
 *
 * `starts` may be NULL, and is as in Rewrite. */
Graph *pass_autocast(Arena *arena, const Graph *source, DType half, int *starts, Error *error);
