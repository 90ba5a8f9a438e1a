/* Reverse-mode differentiation, as a transform that extends a graph. */
#pragma once

#include "graph/graph.h"

/* Adds to the graph the gradient of the sum of `output`'s elements with respect to each source.
 * A source that the output does not depend on gets NULL, as PyTorch leaves its `.grad` None.
 * Errors go to the graph. */
void autograd_gradients(Graph *g, Value *output, int count, Value *const *sources,
                        Value **gradients);
