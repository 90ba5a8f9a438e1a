/* Counts the work of a node. */
#include "graph/cost.h"

#include "graph/traits.h"

#include <math.h>

double node_flops(const Node *node, const Bindings *bindings)
{
    const Traits *traits = traits_of(node->op);
    return traits->products ? 2 * traits->products(node, bindings) : 0;
}

/* An empty tensor's other sizes count, since a kernel may loop over them. */
static double extent_of(const Value *value, const Bindings *bindings)
{
    double extent = 1;
    for (int axis = 0; value && axis < value_rank(value); axis++)
        extent *= fmax(bound_size(value_dim(value, axis), bindings), 1);
    return extent;
}

double node_work(const Node *node, const Bindings *bindings)
{
    double extent = 1;
    for (int i = 0; i < node->input_count; i++)
        extent = fmax(extent, extent_of(node->inputs[i], bindings));
    for (int i = 0; i < node->output_count; i++)
        extent = fmax(extent, extent_of(node->outputs[i], bindings));
    return fmax(extent * window_places(node), node_flops(node, bindings) / 2);
}
