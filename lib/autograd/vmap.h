/* Vectorising a function over a new first axis, as torch.func.vmap does. */
#pragma once

#include "graph/control.h"

/* Traces `body` on one item of each batch [size, ...], and gives its results for all the items,
 * stacked. Random numbers that it draws are the same for every item, unless `draws_apart`. */
Values graph_vmap(Graph *g, Dim size, Values batches, bool draws_apart, Body *body, void *context);
