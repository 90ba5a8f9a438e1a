/* Twins: copies of a graph that can write their slots and leave the original's alone. */
#pragma once

#include "graph/graph.h"

/* The same graph on new slots of `store`, in its arena. They borrow the contents of the source's
 * slots until they are written, so those must last and stay as they are. */
Graph *graph_twin(const Graph *source, Store *store, Error *error);
