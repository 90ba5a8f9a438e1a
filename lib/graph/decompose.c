/* The table of decompositions, and the pass that applies them. */
#include "graph/decompose.h"

#include "graph/collectives.h"
#include "graph/decoding.h"
#include "graph/ops.h"
#include "graph/quantized.h"
#include "graph/recurrence.h"
#include "tensor/check.h"
#include "tensor/sparse.h"

#include <math.h>

#define DECOMPOSITION(name) \
    static void name(Graph *g, const Node *node, Value *const *in, Value **out)

static Value *exponential(Graph *g, Value *x)
{
    return graph_unary(g, SCALAR_EXP, x);
}

static Value *inverse_deviation(Graph *g, const Node *node, Value *variance)
{
    double eps = ((const NormAttributes *)node->attributes)->eps;
    return graph_unary(g, SCALAR_RSQRT, graph_shift(g, variance, eps));
}

/* Where it fails, it asks for a second element of a vector that has one. */
DECOMPOSITION(check)
{
    Value *fails = graph_cast(g, graph_unary(g, SCALAR_NOT, in[0]), DTYPE_INT64);
    out[0] = graph_index_select(g, graph_full(g, SHAPE(dim_of(1)), DTYPE_BOOL, 1), 0, fails);
}

DECOMPOSITION(sparse_matmul)
{
    Value *picked = graph_index_select(g, in[SPARSE_DENSE], 0, in[SPARSE_COLUMNS]);
    Value *terms = graph_mul(g, picked, graph_unsqueeze(g, in[SPARSE_VALUES], 1));
    Shape shape = SHAPE(((const SparseAttributes *)node->attributes)->height, value_dim(terms, 1));
    out[0] =
        graph_index_add(g, graph_full(g, shape, terms->type.dtype, 0), 0, in[SPARSE_ROWS], terms);
}

/* ---- Softmax and cross-entropy ---- */

DECOMPOSITION(softmax)
{
    Value *highest =
        graph_reduce(g, SCALAR_MAXIMUM, graph_nonempty_rows(g, in[0]), INTS(-1), KEEP_DIMS);
    Value *shifted = graph_sub(g, in[0], graph_detach(g, highest));
    Value *powers = exponential(g, shifted), *total = graph_sum(g, powers, INTS(-1), KEEP_DIMS);
    out[0] = ((const SoftmaxAttributes *)node->attributes)->log
                 ? graph_sub(g, shifted, graph_unary(g, SCALAR_LOG, total))
                 : graph_div(g, powers, total);
}

DECOMPOSITION(softmax_gradient)
{
    Value *dy = in[0], *y = in[1];
    bool log = ((const SoftmaxAttributes *)node->attributes)->log;
    Value *total = graph_sum(g, log ? dy : graph_mul(g, dy, y), INTS(-1), KEEP_DIMS);
    out[0] = log ? graph_sub(g, dy, graph_mul(g, exponential(g, y), total))
                 : graph_mul(g, y, graph_sub(g, dy, total));
}

static Value *one_hot(Graph *g, Value *target, const Value *logits)
{
    return graph_binary(g, SCALAR_EQUAL, graph_unsqueeze(g, target, 1),
                        graph_arange(g, value_dim(logits, 1)));
}

static Value *unless_ignored(Graph *g, const Node *node, Value *target, Value *x)
{
    Value *mark =
        graph_integer(g, ((const CrossEntropyAttributes *)node->attributes)->ignore_index);
    return graph_where(g, graph_binary(g, SCALAR_EQUAL, target, mark), graph_scalar(g, 0), x);
}

DECOMPOSITION(cross_entropy)
{
    Value *logits = graph_widen(g, in[0]), *target = in[1];
    Value *picked = graph_where(g, one_hot(g, target, logits), logits, graph_scalar(g, 0));
    out[1] = graph_log_sum_exp(g, logits, INTS(1), DROP_DIMS);
    out[0] = unless_ignored(g, node, target,
                            graph_sub(g, out[1], graph_sum(g, picked, INTS(1), DROP_DIMS)));
}

DECOMPOSITION(cross_entropy_gradient)
{
    Value *logits = graph_widen(g, in[1]), *target = in[2];
    Value *chances = exponential(g, graph_sub(g, logits, graph_unsqueeze(g, in[3], 1)));
    Value *error = graph_sub(g, chances, one_hot(g, target, logits));
    Value *dlogits = unless_ignored(g, node, graph_unsqueeze(g, target, 1),
                                    graph_mul(g, error, graph_unsqueeze(g, in[0], 1)));
    out[0] = graph_cast(g, dlogits, in[1]->type.dtype);
}

/* ---- Norms ---- */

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
    Value *x = in[0], *const *moments =
                          graph_node(g, &op_channel_moments, NULL, VALUES(x))->outputs;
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

/* ---- Sequences ---- */

DECOMPOSITION(attention)
{
    const AttentionAttributes *attributes = node->attributes;
    Value *qkv[] = {graph_widen(g, in[0]), graph_widen(g, in[1]), graph_widen(g, in[2])};
    Value *mask = graph_widen(g, in[3]);
    Value *scores = graph_attention_scores(g, qkv[0], qkv[1], mask, *attributes);
    out[0] = graph_cast(g, graph_attention_spelt_out(g, qkv, mask, NULL, *attributes),
                        in[0]->type.dtype);
    out[1] = graph_log_sum_exp(g, graph_nonempty_rows(g, scores), INTS(-1), DROP_DIMS);
}

DECOMPOSITION(attention_gradient)
{
    const AttentionAttributes *attributes = node->attributes;
    Value *dy = graph_widen(g, in[0]), *total = graph_unsqueeze(g, in[5], -1);
    Value *q = graph_widen(g, in[1]), *k = graph_widen(g, in[2]), *v = graph_widen(g, in[3]);
    Value *scores = graph_attention_scores(g, q, k, graph_widen(g, in[6]), *attributes);
    Value *weights =
        graph_where(g, graph_binary(g, SCALAR_EQUAL, total, graph_scalar(g, -INFINITY)),
                    graph_scalar(g, 0), exponential(g, graph_sub(g, scores, total)));
    Value *pull = graph_sub(g, graph_matmul(g, dy, graph_transpose(g, v, -1, -2)),
                            graph_sum(g, graph_mul(g, dy, in[4]), INTS(-1), KEEP_DIMS));
    Value *dscores = graph_scale(g, graph_mul(g, weights, pull), attributes->scale);
    out[0] = graph_matmul(g, dscores, k);
    out[1] = graph_matmul(g, graph_transpose(g, dscores, -1, -2), q);
    out[2] = graph_matmul(g, graph_transpose(g, weights, -1, -2), dy);
    for (int i = 0; i < node->output_count; i++)
        out[i] = graph_cast(g, out[i], in[0]->type.dtype);
}

/* ---- Optimisers ---- */

DECOMPOSITION(adam)
{
    const AdamAttributes *options = node->attributes;
    Value *rates[ADAM_RATE_COUNT], *gradient = in[1];
    for (int i = 0; i < ADAM_RATE_COUNT; i++)
        rates[i] = graph_select(g, in[4], 0, dim_of(i));
    if (options->weight_decay != 0)
        gradient = graph_multiply_add(g, in[0], graph_scalar(g, options->weight_decay), gradient);
    out[1] =
        graph_multiply_add(g, graph_sub(g, gradient, in[2]), rates[ADAM_BETA1_COMPLEMENT], in[2]);
    out[2] = graph_multiply_add(g, graph_mul(g, gradient, rates[ADAM_BETA2_COMPLEMENT]), gradient,
                                graph_mul(g, in[3], rates[ADAM_BETA2]));
    Value *spread = graph_multiply_add(g, graph_unary(g, SCALAR_SQRT, out[2]),
                                       rates[ADAM_ROOT_CORRECTION], graph_scalar(g, options->eps));
    Value *step = graph_mul(g, graph_div(g, out[1], spread), rates[ADAM_STEP_SIZE]);
    out[0] = graph_sub(g, graph_mul(g, in[0], rates[ADAM_SHRINK]), step);
    Value *before[] = {in[0], in[2], in[3]};
    for (int i = 0; in[5] && i < COUNT_OF(before); i++)
        out[i] = graph_where(g, in[5], out[i], before[i]);
}

Decomposition *decomposition_of(const Op *op)
{
    static const struct {
        const Op *op;
        Decomposition *build;
    } table[] = {
        {&op_sparse_matmul, sparse_matmul},
        {&op_softmax, softmax},
        {&op_softmax_gradient, softmax_gradient},
        {&op_cross_entropy, cross_entropy},
        {&op_cross_entropy_gradient, cross_entropy_gradient},
        {&op_layer_norm, layer_norm},
        {&op_layer_norm_gradient, layer_norm_gradient},
        {&op_batch_norm, batch_norm},
        {&op_batch_norm_training, batch_norm_training},
        {&op_team_batch_norm, team_batch_norm},
        {&op_channel_moments, channel_moments},
        {&op_channel_sums, channel_sums},
        {&op_attention, attention},
        {&op_attention_gradient, attention_gradient},
        {&op_recurrence, decompose_recurrence},
        {&op_recurrence_steps, decompose_recurrence_steps},
        {&op_recurrence_steps_gradient, decompose_recurrence_steps_gradient},
        {&op_quantize, decompose_quantize},
        {&op_dequantize, decompose_dequantize},
        {&op_cache_rows, decompose_cache_rows},
        {&op_cached_attention, decompose_cached_attention},
        {&op_adam, adam},
        {&op_check, check},
    };
    for (int i = 0; i < COUNT_OF(table); i++)
        if (table[i].op == op)
            return table[i].build;
    return NULL;
}

typedef struct {
    bool (*wanted)(const Node *node, const void *context);
    const void *context;
    bool changed;
} Decomposer;

static void decompose_node(Rewrite *rewrite, const Node *node)
{
    Decomposer *decomposer = rewrite->state;
    Decomposition *build = decomposition_of(node->op);
    if (!build || decomposer->wanted(node, decomposer->context)) {
        rewrite_keep(rewrite, node);
        return;
    }
    Value *outputs[MAX_OUTPUTS] = {0};
    build(rewrite->target, node, rewrite_inputs(rewrite, node), outputs);
    for (int i = 0; i < node->output_count; i++)
        rewrite_replace(rewrite, node->outputs[i], outputs[i]);
    decomposer->changed = true;
}

Graph *graph_decompose(Arena *arena, const Graph *source,
                       bool (*wanted)(const Node *node, const void *context), const void *context,
                       Error *error)
{
    Decomposer decomposer = {wanted, context};
    Graph *result = graph_rewrite(arena, source, decompose_node, &decomposer, error);
    return result && decomposer.changed ? graph_decompose(arena, result, wanted, context, error)
                                        : result;
}
