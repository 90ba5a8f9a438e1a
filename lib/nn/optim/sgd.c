/* Stochastic gradient descent, with momentum. */
#include "nn/family.h"
#include "nn/optim/class.h"

enum { NEGATIVE_LR, MOMENTUM, GRADIENT_SHARE, RATE_COUNT };

static int state_count(const Options *options)
{
    return options->momentum != 0;
}

static void find_rates(const Options *options, int64_t step, double *rates)
{
    rates[NEGATIVE_LR] = -options->lr;
    rates[MOMENTUM] = options->momentum;
    /* The buffer starts as the first gradient, undamped. */
    rates[GRADIENT_SHARE] = step == 1 ? 1 : 1 - options->dampening;
}

static void build(Graph *g, Step *step)
{
    const Options *options = step->options;
    Value *direction = step->gradient;
    if (options->weight_decay != 0)
        direction = graph_multiply_add(g, step->parameter, graph_scalar(g, options->weight_decay),
                                       direction);
    if (options->momentum != 0) {
        Value *share = options->dampening == 0
                           ? direction
                           : graph_mul(g, direction, step->rate[GRADIENT_SHARE]);
        Value *buffer = graph_multiply_add(g, step->state[0], step->rate[MOMENTUM], share);
        direction = options->nesterov
                        ? graph_multiply_add(g, buffer, step->rate[MOMENTUM], direction)
                        : buffer;
        step->state[0] = buffer;
    }
    step->parameter = graph_multiply_add(g, direction, step->rate[NEGATIVE_LR], step->parameter);
}

static const OptimizerClass sgd_class = {
    .state_names = {"momentum_buffer"},
    .state_count = state_count,
    .rate_count = RATE_COUNT,
    .find_rates = find_rates,
    .build = build,
};

static Object new_sgd(Arguments *a)
{
    OptimizerSpec *spec = spec_new(a, &sgd_class);
    if (spec->options.nesterov && (spec->options.momentum == 0 || spec->options.dampening != 0))
        return refuse(a, "nesterov needs a momentum, such as momentum=0.9, and no dampening");
    return spec_object(spec);
}

static const Native optimizers[] = {
    {"SGD(lr=1e-3, momentum=0, dampening=0, weight_decay=0, nesterov=False, *, maximize=False, "
     "foreach=None, differentiable=False, fused=None)",
     new_sgd},
    {0},
};

const Table sgd_tables[] = {{IN_OPTIM, optimizers}, {0}};
