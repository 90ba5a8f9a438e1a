/* Counts the multiply-adds of the ops that are made of products. */
#include "graph/cost.h"

static double size_of(Dim dim, const Bindings *bindings)
{
    return (double)dim_substitute(dim, bindings).constant;
}

static double count_of(const Value *value, const Bindings *bindings)
{
    return size_of(shape_count(&value->type.shape), bindings);
}

double node_flops(const Node *node, const Bindings *bindings)
{
    Value *const *in = node->inputs;
    const Value *result = node->outputs[0];
    double products = 0;
    if (node->op == &op_matmul) {
        products = count_of(result, bindings) * size_of(value_dim(in[0], -1), bindings);
    } else if (node->op == &op_conv || node->op == &op_conv_input_gradient) {
        Dim filter = shape_product(&in[1]->type.shape, 1, value_rank(in[1]));
        products =
            count_of(node->op == &op_conv ? result : in[0], bindings) * size_of(filter, bindings);
    } else if (node->op == &op_attention) {
        products = (count_of(in[0], bindings) + count_of(result, bindings)) *
                   size_of(value_dim(in[1], -2), bindings);
    } else if (node->op == &op_recurrence) {
        products = (count_of(in[1], bindings) + count_of(in[2], bindings)) *
                   size_of(shape_product(&in[0]->type.shape, 0, 2), bindings);
    }
    return 2 * products;
}
