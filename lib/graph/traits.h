/* What this floor knows of an op beyond its shape rule. Each file in traits/ has the rows of one
 * family, as a `const Traits NAME_traits[]` that ends with {0}, which the build finds by its name.
 * An op that has none of them needs no row. */
#pragma once

#include "graph/axes.h"
#include "graph/decompose.h"

/* What one result reads: a window of positions, in one of so many groups of channels. */
typedef struct {
    const Window *window;
    int64_t groups;
} Footprint;

typedef struct {
    const Op *op;
    /* node_input_axis, for an input that is present. Without it the op mixes everything. */
    int (*input_axis)(const Node *node, int input, int axis);
    /* The multiply-adds of an op that is made of products, with every free dimension bound. */
    double (*products)(const Node *node, const Bindings *bindings);
    Footprint (*footprint)(const Node *node); /* of a convolution or a pool */
    Decomposition *decomposition;
} Traits;

/* Never NULL, though each member may be. */
const Traits *traits_of(const Op *op);

/* ---- What the families share ---- */

#define DECOMPOSITION(name) \
    static void name(Graph *g, const Node *node, Value *const *in, Value **out)

/* The axes of an op that works on its first input alone: a sample at a time, or along the last
 * axis. */
int sample_axis(const Node *node, int input, int axis);
int row_axis(const Node *node, int input, int axis);

double bound_size(Dim dim, const Bindings *bindings);
double bound_count(const Value *value, const Bindings *bindings);
/* The places under the node's window; 1 if it has none. */
double window_places(const Node *node);
