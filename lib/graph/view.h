/* Writes through views. A view is any chain of reshapes, permutations, slices and index_selects. */
#pragma once

#include "graph/graph.h"

/* x under a fresh node, so that the builder cannot merge the ops of its views with older ones. */
Value *graph_view_base(Graph *g, Value *x);
/* What `base`, which comes from graph_view_base, holds once its `view` is overwritten with `part`.
 * That is cast and broadcast to the view's type. */
Value *graph_overwrite_view(Graph *g, const Value *base, Value *view, Value *part);
