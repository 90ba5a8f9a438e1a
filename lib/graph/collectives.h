/* Collectives in the builder's vocabulary. Their operands have fixed sizes. */
#pragma once

#include "graph/graph.h"
#include "tensor/ops/collectives.h"

/* Over all the ranks. */
Value *graph_team_sum(Graph *g, Value *x);
/* Rank 0's. */
Value *graph_broadcast(Graph *g, Value *x);

/* The sum of the ranks' gradients of a parameter; of a divided one, this rank's share of that. */
Value *graph_sum_gradients(Graph *g, Value *gradient, const Slot *parameter, bool is_compressed);
/* A divided slot's whole contents, from each rank's shard. */
Value *graph_gather(Graph *g, const Slot *slot, Value *shard);

/* Starts a collective in the background, and ends it. */
Value *graph_start(Graph *g, CollectiveAttributes collective, Value *x);
Value *graph_await(Graph *g, Value *started);
