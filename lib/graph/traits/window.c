/* The convolutions, in each form that passes give them, and the pools. */
#include "graph/traits.h"
#include "tensor/ops/quantized.h"

/* Of a convolution from x to y, or either gradient. It does not look at the weight, which may be
 * packed. */
static double window_products(const Node *node, const Value *x, const Value *y,
                              const Bindings *bindings)
{
    const Field *groups = node->op->fields;
    while (!text_equal(groups->name, "groups"))
        groups++;
    return bound_count(y, bindings) * window_places(node) * bound_size(value_dim(x, 1), bindings) /
           (double)*(const int64_t *)((const char *)node->attributes + groups->offset);
}

static double conv_products(const Node *node, const Bindings *bindings)
{
    return window_products(node, node->inputs[0], node->outputs[0], bindings);
}

static double conv_input_gradient_products(const Node *node, const Bindings *bindings)
{
    return window_products(node, node->outputs[0], node->inputs[0], bindings);
}

static double conv_weight_gradient_products(const Node *node, const Bindings *bindings)
{
    return window_products(node, node->inputs[1], node->inputs[0], bindings);
}

const Traits window_traits[] = {
    {&op_conv, sample_axis, .products = conv_products},
    {&op_integer_conv, .products = conv_products},
    {&op_lowered_conv, .products = conv_products},
    {&op_conv_input_gradient, sample_axis, .products = conv_input_gradient_products},
    {&op_lowered_conv_input_gradient, .products = conv_input_gradient_products},
    {&op_conv_weight_gradient, .products = conv_weight_gradient_products},
    {&op_max_pool, sample_axis},
    {&op_max_pool_indices, sample_axis},
    {&op_avg_pool, sample_axis},
    {0},
};
