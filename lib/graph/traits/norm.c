/* The layer and batch norms. */
#include "graph/collectives.h"
#include "graph/ops.h"
#include "graph/traits.h"

static Value *inverse_deviation(Graph *g, const Node *node, Value *variance)
{
    double eps = ((const NormAttributes *)node->attributes)->eps;
    return graph_unary(g, SCALAR_RSQRT, graph_shift(g, variance, eps));
}

DECOMPOSITION(layer_norm)
{
    out[1] = graph_mean(g, in[0], INTS(-1), KEEP_DIMS);
    out[2] = inverse_deviation(g, node, graph_variance(g, in[0], INTS(-1), 0, KEEP_DIMS));
    out[0] = graph_mul(g, graph_sub(g, in[0], out[1]), out[2]);
    if (in[1])
        out[0] = graph_mul(g, out[0], in[1]);
    if (in[2])
        out[0] = graph_add(g, out[0], in[2]);
}

DECOMPOSITION(layer_norm_gradient)
{
    Value *dy = in[0], *normal = graph_mul(g, graph_sub(g, in[1], in[2]), in[3]);
    Value *pull = in[4] ? graph_mul(g, dy, in[4]) : dy;
    Value *along = graph_mean(g, graph_mul(g, pull, normal), INTS(-1), KEEP_DIMS);
    Value *centred = graph_sub(g, pull, graph_mean(g, pull, INTS(-1), KEEP_DIMS));
    Shape channels = SHAPE(value_dim(dy, -1));
    out[0] = graph_mul(g, graph_sub(g, centred, graph_mul(g, normal, along)), in[3]);
    out[1] = graph_sum_to(g, graph_mul(g, dy, normal), &channels);
    out[2] = graph_sum_to(g, dy, &channels);
}

DECOMPOSITION(batch_norm)
{
    Value *scale = graph_mul(g, in[1], inverse_deviation(g, node, in[4]));
    Value *shift = graph_sub(g, in[2], graph_mul(g, in[3], scale));
    int rank = value_rank(in[0]);
    Value *y = graph_multiply_add(g, in[0], graph_along_channels(g, scale, rank),
                                  graph_along_channels(g, shift, rank));
    out[0] = graph_cast(g, y, in[0]->type.dtype);
}

DECOMPOSITION(batch_norm_training)
{
    const Node *moments = graph_node(g, &op_channel_moments, NULL, VALUES(in[0]));
    out[1] = moments->outputs[0];
    out[2] = moments->outputs[1];
    batch_norm(g, node, (Value *[]){in[0], in[1], in[2], out[1], out[2]}, out);
}

/* The ranks add up their counts, their sums and their sums of squares, which in doubles lose little
 * to a large mean. */
DECOMPOSITION(team_batch_norm)
{
    Value *x = in[0];
    Value *const *moments = graph_node(g, &op_channel_moments, NULL, VALUES(x))->outputs;
    Value *mean = graph_cast(g, moments[0], DTYPE_FLOAT64);
    Value *count =
        graph_mul(g, graph_size(g, count_a_channel(x)), graph_cast(g, in[3], DTYPE_FLOAT64));
    Value *own = graph_stack(
        g, 0,
        VALUES(graph_full_like(g, mean, 1), mean, graph_multiply_add(g, mean, mean, moments[1])));
    Value *sums = graph_team_sum(g, graph_mul(g, own, count)), *all[3];
    for (int i = 0; i < COUNT_OF(all); i++)
        all[i] = graph_select(g, sums, 0, dim_of(i));
    mean = graph_div(g, all[1], all[0]);
    Value *variance = graph_sub(g, graph_div(g, all[2], all[0]), graph_mul(g, mean, mean));
    DType dtype = in[1]->type.dtype;
    out[1] = graph_cast(g, mean, dtype);
    out[2] = graph_cast(g, graph_unary(g, SCALAR_RELU, variance), dtype);
    out[3] = graph_cast(g, graph_select(g, all[0], 0, dim_of(0)), dtype);
    batch_norm(g, node, (Value *[]){x, in[1], in[2], out[1], out[2]}, out);
}

DECOMPOSITION(channel_moments)
{
    Value *x = graph_widen(g, in[0]);
    out[0] = graph_mean(g, x, axes_but_channels(x), DROP_DIMS);
    out[1] = graph_variance(g, x, axes_but_channels(x), 0, DROP_DIMS);
}

DECOMPOSITION(channel_sums)
{
    Value *dy = graph_widen(g, in[0]);
    Value *centred = graph_sub(g, in[1], graph_along_channels(g, in[2], value_rank(dy)));
    out[0] = graph_sum(g, dy, axes_but_channels(dy), DROP_DIMS);
    out[1] = graph_sum(g, graph_mul(g, dy, centred), axes_but_channels(dy), DROP_DIMS);
}

const Traits norm_traits[] = {
    {&op_layer_norm, row_axis, .decomposition = layer_norm},
    {&op_layer_norm_gradient, .decomposition = layer_norm_gradient},
    {&op_batch_norm, sample_axis, .decomposition = batch_norm},
    {&op_batch_norm_training, .decomposition = batch_norm_training},
    {&op_team_batch_norm, .decomposition = team_batch_norm},
    {&op_channel_moments, .decomposition = channel_moments},
    {&op_channel_sums, .decomposition = channel_sums},
    {0},
};
