/* Small models with control flow and gradients, for the tests of the exporters. Each takes
 * x = float32[rows, 3] and count = an int64 scalar that is at most rows. */
#pragma once

#include "graph/graph.h"

enum { FLOW_ROWS = 4 };

typedef struct {
    const char *name;
    Values (*build)(Graph *g, Value *x, Value *count);
} Flow;

/* Ended by a NULL name. */
extern const Flow flows[];

Graph *flow_graph(Arena *arena, const Flow *flow, Error *error);
/* The outputs for x = sin(0, 1, 2, ...) in FLOW_ROWS rows. */
Tensor *flow_run(Arena *arena, const Graph *g, int64_t count, Error *error);
