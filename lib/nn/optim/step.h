/* Pieces of formula that the optimisers share. */
#pragma once

#include "graph/ops.h"
#include "nn/optim/class.h"

/* The gradient with its L2 penalty, unless weight decay is decoupled. */
static inline Value *decayed_gradient(Graph *g, const Step *step)
{
    const Options *options = step->options;
    if (options->weight_decay == 0 || options->decoupled_weight_decay)
        return step->gradient;
    return graph_multiply_add(g, step->parameter, graph_scalar(g, options->weight_decay),
                              step->gradient);
}

/* The factor by which decoupled weight decay shrinks a parameter. */
static inline double decay_factor(const Options *options)
{
    return 1 - options->lr * options->weight_decay;
}

/* torch.lerp */
static inline Value *move_towards(Graph *g, Value *from, Value *to, Value *share)
{
    return graph_multiply_add(g, graph_sub(g, to, from), share, from);
}

/* average * decay + x² * (1 - decay) */
static inline Value *average_of_squares(Graph *g, Value *average, Value *x, double decay)
{
    return graph_multiply_add(g, graph_scale(g, x, 1 - decay), x, graph_scale(g, average, decay));
}

/* sqrt(x) + eps */
static inline Value *root_plus(Graph *g, Value *x, double eps)
{
    return graph_shift(g, graph_unary(g, SCALAR_SQRT, x), eps);
}

static inline Value *at_least(Graph *g, Value *x, double least)
{
    return graph_binary(g, SCALAR_MAXIMUM, x, graph_scalar(g, least));
}
