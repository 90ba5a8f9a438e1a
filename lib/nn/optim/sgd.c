/* Stochastic gradient descent: with momentum, or averaged. */
#include "nn/family.h"
#include "nn/optim/step.h"

#include <math.h>

enum { NEGATIVE_LR, MOMENTUM, GRADIENT_SHARE, RATE_COUNT };

static bool keeps(const Options *options, int item, Tensor *like)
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
    Value *direction = decayed_gradient(g, step);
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

static RowUse row_use(const Options *options)
{
    return options->momentum == 0 && options->weight_decay == 0 ? ROWS_SUFFICE : ROWS_USELESS;
}

static const OptimizerClass sgd_class = {
    .row_use = row_use,
    .state_names = {"momentum_buffer"},
    .keeps = keeps,
    .omits_step = true,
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

/* ---- ASGD ---- */

/* A step uses the eta and mu that the one before it worked out. */
enum { NEXT_ETA, NEXT_MU, NEGATIVE_ETA, MU, SHRINK, ASGD_RATE_COUNT };

static void find_asgd_rates(const Options *options, int64_t step, double *rates)
{
    double eta = step == 1 ? (float)options->lr : rates[NEXT_ETA];
    rates[NEGATIVE_ETA] = -eta;
    rates[SHRINK] = 1 - options->lambd * eta;
    rates[MU] = step == 1 ? 1 : rates[NEXT_MU];
    double slowing = pow(1 + options->lambd * options->lr * (double)step, options->alpha);
    rates[NEXT_ETA] = (float)(options->lr / slowing);
    rates[NEXT_MU] = (float)(1 / fmax(1, (double)step - options->t0));
}

static void build_asgd(Graph *g, Step *step)
{
    step->parameter = graph_multiply_add(g, decayed_gradient(g, step), step->rate[NEGATIVE_ETA],
                                         graph_mul(g, step->parameter, step->rate[SHRINK]));
    step->state[0] = move_towards(g, step->state[0], step->parameter, step->rate[MU]);
}

static const OptimizerClass asgd_class = {
    .state_names = {"ax"},
    .rate_count = ASGD_RATE_COUNT,
    .carried_names = {"eta", "mu"},
    .find_rates = find_asgd_rates,
    .build = build_asgd,
};

static const Native optimizers[] = {
    {"SGD(lr=1e-3, momentum=0, dampening=0, weight_decay=0, nesterov=False, *, maximize=False, "
     "foreach=None, differentiable=False, fused=None)",
     new_sgd},
    {"ASGD(lr=1e-2, lambd=1e-4, alpha=0.75, t0=1e6, weight_decay=0, foreach=None, maximize=False, "
     "differentiable=False, capturable=False)",
     new_optimizer, .data = &asgd_class},
    {0},
};

const Table sgd_tables[] = {{IN_OPTIM, optimizers}, {0}};
