/* The derivative rule of each op. */
#include "autograd/rules.h"

#include "graph/collectives.h"
#include "graph/complex.h"
#include "graph/control.h"
#include "tensor/complex.h"
#include "tensor/custom.h"
#include "tensor/fourier.h"
#include "tensor/sparse.h"

/* ---- Casts, reductions and shapes ---- */

static void backward_cast(const Backward *b)
{
    b->dx[0] = graph_cast(b->g, b->dy[0], b->in[0]->type.dtype);
}

static void backward_view_as(const Backward *b)
{
    b->dx[0] =
        (value_is_complex(b->dy[0]) ? graph_view_as_real : graph_view_as_complex)(b->g, b->dy[0]);
}

/* For each factor, the product of the others; dividing would fail at a zero. */
static Value *product_of_others(Graph *g, Value *x, Ints axes)
{
    Value *is_zero = graph_unary(g, SCALAR_NOT, x);
    Value *factors = graph_where(g, is_zero, graph_scalar(g, 1), x);
    Value *other_zeros = graph_sub(g, graph_sum(g, is_zero, axes, KEEP_DIMS), is_zero);
    Value *others = graph_div(g, graph_reduce(g, SCALAR_MUL, factors, axes, KEEP_DIMS), factors);
    return graph_where(g, graph_unary(g, SCALAR_NOT, other_zeros), others, graph_scalar(g, 0));
}

static void backward_reduce(const Backward *b)
{
    Graph *g = b->g;
    const ReduceAttributes *reduce = b->node->attributes;
    Value *x = b->in[0], *dy = b->dy[0];
    if (reduce->function == SCALAR_ADD) {
        b->dx[0] = graph_expand(g, dy, x->type.shape);
    } else if (reduce->function == SCALAR_MUL) {
        b->dx[0] = graph_mul(g, dy, product_of_others(g, x, reduce->axes));
    } else {
        Value *won =
            graph_cast(g, graph_binary(g, SCALAR_EQUAL, x, b->node->outputs[0]), x->type.dtype);
        b->dx[0] = graph_mul(g, won, graph_div(g, dy, graph_sum(g, won, reduce->axes, KEEP_DIMS)));
    }
}

static void backward_cumsum(const Backward *b)
{
    b->dx[0] = graph_flip(b->g, graph_cumsum(b->g, graph_flip(b->g, b->dy[0], -1), -1), -1);
}

static void backward_reshape(const Backward *b)
{
    b->dx[0] = graph_reshape(b->g, b->dy[0], b->in[0]->type.shape);
}

static void backward_expand(const Backward *b)
{
    b->dx[0] = graph_sum_to(b->g, b->dy[0], &b->in[0]->type.shape);
}

static void backward_permute(const Backward *b)
{
    const PermuteAttributes *permute = b->node->attributes;
    b->dx[0] = graph_unpermute(b->g, b->dy[0], permute->order);
}

static void backward_concat(const Backward *b)
{
    int axis = (int)((const AxisAttributes *)b->node->attributes)->axis;
    Dim start = dim_of(0);
    for (int i = 0; i < b->node->input_count; i++) {
        b->dx[i] = graph_narrow(b->g, b->dy[0], axis, start, value_dim(b->in[i], axis));
        start = dim_add(start, value_dim(b->in[i], axis));
    }
}

/* ---- Products and pools ---- */

/* a^T b, summed over all the axes but the last. */
static Value *sum_of_outer_products(Graph *g, Value *a, Value *b)
{
    return graph_matmul(g, graph_transpose(g, graph_flatten(g, a, 0, -2), 0, 1),
                        graph_flatten(g, b, 0, -2));
}

static void backward_matmul(const Backward *b)
{
    Graph *g = b->g;
    Value *x = b->in[0], *weight = b->in[1], *dy = b->dy[0];
    b->dx[0] = graph_matmul(g, dy, graph_transpose(g, weight, -1, -2));
    if (value_rank(weight) > 2)
        b->dx[1] = graph_matmul(g, graph_transpose(g, x, -1, -2), dy);
    else if (value_made_by(weight, &op_permute)) /* so that it comes out as the weight is stored */
        b->dx[1] = graph_transpose(g, sum_of_outer_products(g, dy, x), 0, 1);
    else
        b->dx[1] = sum_of_outer_products(g, x, dy);
}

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

static void backward_avg_pool_gradient(const Backward *b)
{
    b->dx[0] = graph_apply(b->g, &op_avg_pool, b->node->attributes, VALUES(b->dy[0]));
}

static void backward_pool(const Backward *b)
{
    const Op *op = b->node->op == &op_max_pool ? &op_max_pool_gradient : &op_avg_pool_gradient;
    b->dx[0] = graph_apply(b->g, op, b->node->attributes, VALUES(b->dy[0], b->in[0]));
}

/* ---- Fused ops ---- */

/* Applies an op whose outputs are the gradients of the node's first inputs. */
static void delegate(const Backward *b, const Op *op, int count, Value *const *inputs)
{
    const Node *node = graph_node(b->g, op, b->node->attributes, count, inputs);
    for (int i = 0; i < node->output_count && i < b->node->input_count; i++)
        b->dx[i] = node->outputs[i];
}

static void backward_softmax(const Backward *b)
{
    delegate(b, &op_softmax_gradient, VALUES(b->dy[0], b->node->outputs[0]));
}

static void backward_cross_entropy(const Backward *b)
{
    delegate(b, &op_cross_entropy_gradient,
             VALUES(b->dy[0], b->in[0], b->in[1], b->node->outputs[1]));
}

static void backward_layer_norm(const Backward *b)
{
    Value *const *out = b->node->outputs;
    delegate(b, &op_layer_norm_gradient, VALUES(b->dy[0], b->in[0], out[1], out[2], b->in[1]));
}

static void backward_attention(const Backward *b)
{
    Value *const *in = b->in, *const *out = b->node->outputs;
    delegate(b, &op_attention_gradient,
             VALUES(b->dy[0], in[0], in[1], in[2], out[0], out[1], in[3]));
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

static void backward_recurrence_steps(const Backward *b)
{
    Graph *g = b->g;
    Value *const *out = b->node->outputs;
    delegate(b, &op_recurrence_steps_gradient,
             VALUES(b->dy[0], b->dy[1], out[0], out[1], out[2], b->in[3]));
    bool is_gru = ((const RecurrenceAttributes *)b->node->attributes)->cell == CELL_GRU;
    Value *drecurrent = b->dx[is_gru ? 3 : 0];
    Value *earlier = graph_narrow(g, out[0], 0, dim_of(0), value_dim(b->in[0], 0));
    b->dx[3] = sum_of_outer_products(g, drecurrent, earlier);
    b->dx[4] = graph_sum(g, drecurrent, INTS(0, 1), DROP_DIMS);
}

static void backward_custom(const Backward *b)
{
    const Node *node = b->node;
    Value *operands[MAX_LAID_OUT];
    int count = 0;
    for (int i = 0; i < node->input_count; i++)
        operands[count++] = b->in[i];
    for (int i = 0; i < node->output_count; i++)
        operands[count++] = node->outputs[i];
    for (int i = 0; i < node->output_count; i++)
        operands[count++] = b->dy[i];
    delegate(b, &custom_of(node->op)->gradient->op, count, operands);
}

const Rule *rule_for(const Op *op)
{
    static const Rule for_custom = {NULL, backward_custom, MAX_CUSTOM_OUTPUTS};
    const CustomOp *custom = custom_of(op);
    if (custom)
        return custom->gradient ? &for_custom : NULL;
    static const Rule rules[] = {
        {&op_elementwise, backward_elementwise, 1},
        {&op_cast, backward_cast, 1},
        {&op_view_as_real, backward_view_as, 1},
        {&op_view_as_complex, backward_view_as, 1},
        {&op_reduce, backward_reduce, 1},
        {&op_reshape, backward_reshape, 1},
        {&op_expand, backward_expand, 1},
        {&op_permute, backward_permute, 1},
        {&op_slice, backward_slice, 1},
        {&op_concat, backward_concat, 1},
        {&op_index_select, backward_index_select, 1},
        {&op_index_add, backward_index_add, 1},
        {&op_index_put, backward_index_put, 1},
        {&op_index_reduce, backward_index_reduce, 1},
        {&op_sparse_matmul, backward_sparse_matmul, 1},
        {&op_cumsum, backward_cumsum, 1},
        {&op_fft, backward_fft, 1},
        {&op_max_pool_gradient, backward_max_pool_gradient, 1},
        {&op_matmul, backward_matmul, 1},
        {&op_conv, backward_conv, 1},
        {&op_conv_input_gradient, backward_conv_input_gradient, 1},
        {&op_conv_weight_gradient, backward_conv_weight_gradient, 1},
        {&op_avg_pool_gradient, backward_avg_pool_gradient, 1},
        {&op_max_pool, backward_pool, 1},
        {&op_avg_pool, backward_pool, 1},
        {&op_softmax, backward_softmax, 1},
        {&op_cross_entropy, backward_cross_entropy, 1},
        {&op_layer_norm, backward_layer_norm, 1},
        {&op_batch_norm_training, backward_batch_norm_training, 1},
        {&op_team_batch_norm, backward_batch_norm_training, 1},
        {&op_collective, backward_collective, 1},
        {&op_attention, backward_attention, 1},
        {&op_recurrence_steps, backward_recurrence_steps, 2},
        {&op_cond, backward_cond, ANY_NUMBER},
        {&op_scan, backward_scan, ANY_NUMBER},
    };
    for (int i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].op == op)
            return &rules[i];
    return linalg_rule_for(op);
}
