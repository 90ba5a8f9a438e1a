/* Splits a graph at its control flow, into stretches that can each be planned whole. */
#pragma once

#include "graph/graph.h"

/* A stretch, and the node that ends it. `inputs` and `outputs` are the values of the whole graph
 * that the stretch's own stand for. */
typedef struct {
    const Graph *graph;
    Values inputs, outputs;
    const Node *control; /* NULL for the last stretch, which has the outputs and the updates */
} Stretch;

typedef LIST(Stretch) Stretches;

Stretches pass_split(Arena *arena, const Graph *source, Error *error);
