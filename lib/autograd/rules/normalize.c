/* The derivatives of softmax, cross-entropy and the norms. */
#include "autograd/rules.h"
#include "graph/collectives.h"

static void backward_softmax(const Backward *b)
{
    backward_delegate(b, &op_softmax_gradient, VALUES(b->dy[0], b->node->outputs[0]));
}

static void backward_cross_entropy(const Backward *b)
{
    backward_delegate(b, &op_cross_entropy_gradient,
                      VALUES(b->dy[0], b->in[0], b->in[1], b->node->outputs[1]));
}

static void backward_layer_norm(const Backward *b)
{
    Value *const *out = b->node->outputs;
    backward_delegate(b, &op_layer_norm_gradient,
                      VALUES(b->dy[0], b->in[0], out[1], out[2], b->in[1]));
}

/* dx = scale (dy - mean(dy) - (x - mean) mean(dy (x - mean)) / (variance + eps)) */
static void backward_batch_norm_training(const Backward *b)
{
    Graph *g = b->g;
    Value *dy = b->dy[0], *x = b->in[0], *mean = b->node->outputs[1];
    int rank = value_rank(x);
    double eps = ((const NormAttributes *)b->node->attributes)->eps;
    Value *const *sums = graph_node(g, &op_channel_sums, NULL, VALUES(dy, x, mean))->outputs;
    Value *inverse = graph_unary(g, SCALAR_RSQRT, graph_shift(g, b->node->outputs[2], eps));
    b->dx[1] = graph_mul(g, sums[1], inverse);
    b->dx[2] = sums[0];
    Value *scale = graph_mul(g, b->in[1], inverse), *drag = graph_unary(g, SCALAR_NEG, scale);
    Value *pulls[] = {b->dx[2], b->dx[1]};
    if (b->node->op == &op_team_batch_norm) {
        Value *all = graph_team_sum(g, graph_stack(g, 0, COUNT_OF(pulls), pulls));
        for (int i = 0; i < COUNT_OF(pulls); i++)
            pulls[i] = graph_select(g, all, 0, dim_of(i));
        drag = graph_mul(g, drag, graph_div(g, b->in[3], b->node->outputs[3]));
    } else {
        drag = graph_div(g, drag, graph_size(g, count_a_channel(x)));
    }
    Value *shift = graph_mul(g, drag, pulls[0]);
    Value *slope =
        graph_along_channels(g, graph_mul(g, drag, graph_mul(g, pulls[1], inverse)), rank);
    Value *direct = graph_multiply_add(g, dy, graph_along_channels(g, scale, rank),
                                       graph_along_channels(g, shift, rank));
    Value *centred = graph_sub(g, x, graph_along_channels(g, mean, rank));
    b->dx[0] = graph_cast(g, graph_multiply_add(g, centred, slope, direct), x->type.dtype);
}

/* The only collective that is ever differentiated is a sum. */
static void backward_collective(const Backward *b)
{
    b->dx[0] = graph_team_sum(b->g, b->dy[0]);
}

const Rule normalize_rules[] = {
    {&op_softmax, backward_softmax, 1},
    {&op_cross_entropy, backward_cross_entropy, 1},
    {&op_layer_norm, backward_layer_norm, 1},
    {&op_batch_norm_training, backward_batch_norm_training, 1},
    {&op_team_batch_norm, backward_batch_norm_training, 1},
    {&op_collective, backward_collective, 1},
    {0},
};
