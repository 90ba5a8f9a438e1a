/* Softmax and cross-entropy. */
#include "graph/ops.h"
#include "graph/traits.h"

DECOMPOSITION(softmax)
{
    Value *highest =
        graph_reduce(g, SCALAR_MAXIMUM, graph_nonempty_rows(g, in[0]), INTS(-1), KEEP_DIMS);
    Value *shifted = graph_sub(g, in[0], graph_detach(g, highest));
    Value *powers = graph_unary(g, SCALAR_EXP, shifted),
          *total = graph_sum(g, powers, INTS(-1), KEEP_DIMS);
    out[0] = ((const SoftmaxAttributes *)node->attributes)->log
                 ? graph_sub(g, shifted, graph_unary(g, SCALAR_LOG, total))
                 : graph_div(g, powers, total);
}

DECOMPOSITION(softmax_gradient)
{
    Value *dy = in[0], *y = in[1];
    bool log = ((const SoftmaxAttributes *)node->attributes)->log;
    Value *total = graph_sum(g, log ? dy : graph_mul(g, dy, y), INTS(-1), KEEP_DIMS);
    out[0] = log ? graph_sub(g, dy, graph_mul(g, graph_unary(g, SCALAR_EXP, y), total))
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
    Value *chances = graph_unary(g, SCALAR_EXP, graph_sub(g, logits, graph_unsqueeze(g, in[3], 1)));
    Value *error = graph_sub(g, chances, one_hot(g, target, logits));
    Value *dlogits = unless_ignored(g, node, graph_unsqueeze(g, target, 1),
                                    graph_mul(g, error, graph_unsqueeze(g, in[0], 1)));
    out[0] = graph_cast(g, dlogits, in[1]->type.dtype);
}

const Traits softmax_traits[] = {
    {&op_softmax, row_axis, .decomposition = softmax},
    {&op_softmax_gradient, .decomposition = softmax_gradient},
    {&op_cross_entropy, .decomposition = cross_entropy},
    {&op_cross_entropy_gradient, .decomposition = cross_entropy_gradient},
    {0},
};
