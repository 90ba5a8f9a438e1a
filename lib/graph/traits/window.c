/* The convolutions, in each form that passes give them, and the pools. */
#include "graph/traits.h"
#include "tensor/ops/quantized.h"
#include "tensor/ops/winners.h"

static Footprint conv_footprint(const Node *node)
{
    const ConvAttributes *conv = node->attributes;
    return (Footprint){&conv->window, conv->groups};
}

static Footprint lowered_footprint(const Node *node)
{
    const ProductAttributes *conv = node->attributes;
    return (Footprint){&conv->window, conv->groups};
}

static Footprint integer_footprint(const Node *node)
{
    const IntegerAttributes *conv = node->attributes;
    return (Footprint){&conv->window, conv->groups};
}

/* WinnersAttributes begin with these too. */
static Footprint pool_footprint(const Node *node)
{
    return (Footprint){&((const PoolAttributes *)node->attributes)->window, 1};
}

/* Of a convolution from x to y, or either gradient. It does not look at the weight, which may be
 * packed. */
static double window_products(const Node *node, const Value *x, const Value *y,
                              const Bindings *bindings)
{
    return bound_count(y, bindings) * window_places(node) * bound_size(value_dim(x, 1), bindings) /
           (double)traits_of(node->op)->footprint(node).groups;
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
    {&op_conv, sample_axis, conv_products, conv_footprint},
    {&op_integer_conv, .products = conv_products, integer_footprint},
    {&op_lowered_conv, .products = conv_products, lowered_footprint},
    {&op_conv_input_gradient, sample_axis, conv_input_gradient_products, conv_footprint},
    {&op_lowered_conv_input_gradient, .products = conv_input_gradient_products, lowered_footprint},
    {&op_conv_weight_gradient, .products = conv_weight_gradient_products, conv_footprint},
    {&op_max_pool, sample_axis, .footprint = pool_footprint},
    {&op_max_pool_indices, sample_axis, .footprint = pool_footprint},
    {&op_avg_pool, sample_axis, .footprint = pool_footprint},
    {&op_max_pool_gradient, .footprint = pool_footprint},
    {&op_avg_pool_gradient, .footprint = pool_footprint},
    {&op_byte_max_pool, .footprint = pool_footprint},
    {&op_pool_winners, .footprint = pool_footprint},
    {&op_unpool, .footprint = pool_footprint},
    {0},
};
