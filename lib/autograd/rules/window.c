/* The derivatives of convolutions and pools. */
#include "autograd/rules.h"

static void backward_conv(const Backward *b)
{
    Graph *g = b->g;
    ConvAttributes conv = *(const ConvAttributes *)b->node->attributes;
    conv.input = b->in[0]->type.shape;
    Value *dy = b->dy[0];
    b->dx[1] = graph_apply(g, &op_conv_weight_gradient, &conv, VALUES(dy, b->in[0]));
    b->dx[2] = graph_sum(g, dy, axes_but_channels(dy), DROP_DIMS);
    b->dx[0] = graph_apply(g, &op_conv_input_gradient, &conv, VALUES(dy, b->in[1]));
}

/* The three directions of a convolution are one trilinear form, so each has the others as its
 * derivatives. */
static void backward_conv_input_gradient(const Backward *b)
{
    const ConvAttributes *conv = b->node->attributes;
    b->dx[0] = graph_conv(b->g, b->dy[0], b->in[1], NULL, conv->window, conv->groups);
    b->dx[1] = graph_apply(b->g, &op_conv_weight_gradient, conv, VALUES(b->in[0], b->dy[0]));
}

static void backward_conv_weight_gradient(const Backward *b)
{
    ConvAttributes conv = *(const ConvAttributes *)b->node->attributes;
    conv.input = b->in[1]->type.shape;
    b->dx[0] = graph_conv(b->g, b->in[1], b->dy[0], NULL, conv.window, conv.groups);
    b->dx[1] = graph_apply(b->g, &op_conv_input_gradient, &conv, VALUES(b->in[0], b->dy[0]));
}

static void backward_pool(const Backward *b)
{
    const Op *op = b->node->op == &op_max_pool ? &op_max_pool_gradient : &op_avg_pool_gradient;
    b->dx[0] = graph_apply(b->g, op, b->node->attributes, VALUES(b->dy[0], b->in[0]));
}

static void backward_avg_pool_gradient(const Backward *b)
{
    b->dx[0] = graph_apply(b->g, &op_avg_pool, b->node->attributes, VALUES(b->dy[0]));
}

/* The op sends each element to where its window's maximum lay, so its derivative fetches them. */
static void backward_max_pool_gradient(const Backward *b)
{
    Graph *g = b->g;
    const Shape *shape = &b->in[1]->type.shape;
    Value *indices = graph_apply(g, &op_max_pool_indices, b->node->attributes, VALUES(b->in[1]));
    Value *planes = graph_unsqueeze(g, graph_arange(g, shape_product(shape, 0, 2)), 1);
    Value *offsets =
        graph_multiply_add(g, planes, graph_size(g, shape_product(shape, 2, shape->rank)),
                           graph_flatten(g, graph_flatten(g, indices, 2, -1), 0, 1));
    b->dx[0] =
        graph_reshape(g, graph_index_select(g, graph_flatten(g, b->dy[0], 0, -1), 0, offsets),
                      b->in[0]->type.shape);
}

const Rule window_rules[] = {
    {&op_max_pool_gradient, backward_max_pool_gradient, 1},
    {&op_conv, backward_conv, 1},
    {&op_conv_input_gradient, backward_conv_input_gradient, 1},
    {&op_conv_weight_gradient, backward_conv_weight_gradient, 1},
    {&op_avg_pool_gradient, backward_avg_pool_gradient, 1},
    {&op_max_pool, backward_pool, 1},
    {&op_avg_pool, backward_pool, 1},
    {0},
};
