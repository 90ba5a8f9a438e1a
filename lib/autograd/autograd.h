/* Reverse-mode differentiation, as a transform that extends a graph. */
#pragma once

#include "graph/graph.h"

/* Adds to the graph the gradient of the sum of `output`'s elements with respect to each source.
 * A source that the output does not depend on gets NULL, as PyTorch leaves its `.grad` None.
 * Errors go to the graph. */
void autograd_gradients(Graph *g, Value *output, int count, Value *const *sources,
                        Value **gradients);

/* The same for the sum of each output times its cotangent, which has its type or is NULL. */
Value **autograd_pull_back(Graph *g, Values outputs, Value *const *cotangents, Values sources);
/* Forward mode: how each output moves when each source moves by its tangent; NULL if it does not.
 */
Value **autograd_push_forward(Graph *g, Values sources, Value *const *tangents, Values outputs);

/* Puts zeros, shaped as in `like`, in place of the derivatives that are NULL. */
Values autograd_or_zeros(Graph *g, Value **derivatives, Values like);

/* `x` as a new value. A function is differentiated by an alias of its argument, so that other uses
 * of the same tensor do not count. */
Value *autograd_alias(Graph *g, Value *x);
