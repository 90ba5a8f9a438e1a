/* Trades time for memory: the backward pass makes activations again, so they need not be kept. */
#pragma once

#include "graph/graph.h"

/* The nodes of a graph from `first` up to `end`. */
typedef struct {
    int first, end;
} Span;

typedef LIST(Span) Spans;

/* A graph with the same results, in which the nodes from `backward` on read nothing that is made
 * and used up inside a span: the span runs again just before the first of them that needs it. The
 * spans lie before `backward` and do not overlap. Returns NULL on error. */
Graph *autograd_recompute(const Graph *g, const Spans *spans, int backward);
