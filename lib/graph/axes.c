/* Follows an axis through a node, by the traits of its op. */
#include "graph/axes.h"

#include "graph/traits.h"

int node_input_axis(const Node *node, int input, int axis)
{
    const Traits *traits = traits_of(node->op);
    return node->inputs[input] && traits->input_axis ? traits->input_axis(node, input, axis)
                                                     : WHOLE;
}

int node_result_axis(const Node *node, int input, int axis)
{
    for (int result = 0; result < value_rank(node->outputs[0]); result++)
        if (node_input_axis(node, input, result) == axis)
            return result;
    return WHOLE;
}

const Node *graph_node_along(Graph *g, const Node *node, Value *const *inputs, int axis, Dim length)
{
    union {
        ShapeAttributes view;
        ConvAttributes conv;
    } changed;
    const void *attributes = &changed;
    Shape shape = node->outputs[0]->type.shape;
    shape.dims[axis] = length;
    if (node->op == &op_reshape || node->op == &op_expand) {
        changed.view = (ShapeAttributes){shape};
    } else if (node->op == &op_conv_input_gradient) {
        changed.conv = *(const ConvAttributes *)node->attributes;
        changed.conv.input = shape;
    } else {
        attributes = node->attributes;
    }
    return graph_node(g, node->op, attributes, node->input_count, inputs);
}
