/* Adamax, NAdam and RAdam. */
#include "nn/family.h"
#include "nn/optim/step.h"

#include <math.h>

enum { EXP_AVG, SECOND_MOMENT };

enum {
    MU_PRODUCT,
    BETA1_COMPLEMENT,
    SHRINK,
    /* The move is (gradient * GRADIENT_SHARE + exp_avg * AVERAGE_SHARE) over
     * (sqrt(exp_avg_sq) * ROOT_SHARE + ROOT_SHIFT). */
    GRADIENT_SHARE,
    AVERAGE_SHARE,
    ROOT_SHARE,
    ROOT_SHIFT,
    RATE_COUNT,
};

/* 1 - beta ** step, which undoes an average's bias towards its start at 0. */
static double correction(const Options *options, int beta, int64_t step)
{
    return 1 - pow(options->betas[beta], (double)step);
}

static void find_adamax_rates(const Options *options, int64_t step, double *rates)
{
    rates[BETA1_COMPLEMENT] = 1 - options->betas[0];
    rates[SHRINK] = options->decoupled_weight_decay ? decay_factor(options) : 1;
    rates[AVERAGE_SHARE] = -options->lr / correction(options, 0, step);
}

static double nadam_momentum(const Options *options, int64_t step)
{
    return options->betas[0] * (1 - 0.5 * pow(0.96, (double)step * options->momentum_decay));
}

static void find_nadam_rates(const Options *options, int64_t step, double *rates)
{
    find_adamax_rates(options, step, rates);
    double mu = nadam_momentum(options, step), next_mu = nadam_momentum(options, step + 1);
    rates[MU_PRODUCT] = (step == 1 ? 1 : (float)rates[MU_PRODUCT]) * (float)mu;
    rates[GRADIENT_SHARE] = -options->lr * (1 - mu) / (1 - rates[MU_PRODUCT]);
    rates[AVERAGE_SHARE] = -options->lr * next_mu / (1 - rates[MU_PRODUCT] * next_mu);
    rates[ROOT_SHARE] = 1 / sqrt(correction(options, 1, step));
    rates[ROOT_SHIFT] = options->eps;
}

/* Until the second moment averages enough steps, `length` of them, RAdam divides by 1. */
static void find_radam_rates(const Options *options, int64_t step, double *rates)
{
    find_adamax_rates(options, step, rates);
    double beta2 = options->betas[1], limit = 2 / (1 - beta2) - 1;
    double length =
        limit - 2 * (double)step * pow(beta2, (double)step) / correction(options, 1, step);
    bool adapts = length > 5;
    rates[ROOT_SHARE] = adapts;
    rates[ROOT_SHIFT] = adapts ? options->eps : 1;
    if (adapts)
        rates[AVERAGE_SHARE] *= sqrt(correction(options, 1, step) * (length - 4) * (length - 2) *
                                     limit / ((limit - 4) * (limit - 2) * length));
}

/* Updates exp_avg, and gives its share of the move. */
static Value *average_move(Graph *g, Step *step, Value *gradient)
{
    step->state[EXP_AVG] =
        move_towards(g, step->state[EXP_AVG], gradient, step->rate[BETA1_COMPLEMENT]);
    return graph_mul(g, step->state[EXP_AVG], step->rate[AVERAGE_SHARE]);
}

static void build_adamax(Graph *g, Step *step)
{
    const Options *options = step->options;
    Value *gradient = decayed_gradient(g, step);
    Value *size = graph_shift(g, graph_unary(g, SCALAR_ABS, gradient), options->eps);
    Value *largest = graph_binary(
        g, SCALAR_MAXIMUM, graph_scale(g, step->state[SECOND_MOMENT], options->betas[1]), size);
    step->state[SECOND_MOMENT] = largest;
    step->parameter =
        graph_add(g, step->parameter, graph_div(g, average_move(g, step, gradient), largest));
}

static void build_nadam_or_radam(Graph *g, Step *step)
{
    Value *gradient = decayed_gradient(g, step);
    step->state[SECOND_MOMENT] =
        average_of_squares(g, step->state[SECOND_MOMENT], gradient, step->options->betas[1]);
    Value *root = graph_multiply_add(g, graph_unary(g, SCALAR_SQRT, step->state[SECOND_MOMENT]),
                                     step->rate[ROOT_SHARE], step->rate[ROOT_SHIFT]);
    Value *move = graph_multiply_add(g, gradient, step->rate[GRADIENT_SHARE],
                                     average_move(g, step, gradient));
    step->parameter =
        graph_multiply_add(g, step->parameter, step->rate[SHRINK], graph_div(g, move, root));
}

static const OptimizerClass adamax_class = {
    .state_names = {"exp_avg", "exp_inf"},
    .rate_count = RATE_COUNT,
    .find_rates = find_adamax_rates,
    .build = build_adamax,
};

static const OptimizerClass nadam_class = {
    .state_names = {"exp_avg", "exp_avg_sq"},
    .rate_count = RATE_COUNT,
    .carried_names = {"mu_product"},
    .find_rates = find_nadam_rates,
    .build = build_nadam_or_radam,
};

static const OptimizerClass radam_class = {
    .state_names = {"exp_avg", "exp_avg_sq"},
    .rate_count = RATE_COUNT,
    .find_rates = find_radam_rates,
    .build = build_nadam_or_radam,
};

static const Native optimizers[] = {
    {"Adamax(lr=2e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=0, foreach=None, *, "
     "maximize=False, differentiable=False, capturable=False)",
     new_optimizer, .data = &adamax_class},
    {"NAdam(lr=2e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=0, momentum_decay=4e-3, "
     "decoupled_weight_decay=False, *, foreach=None, maximize=False, capturable=False, "
     "differentiable=False)",
     new_optimizer, .data = &nadam_class},
    {"RAdam(lr=1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=0, decoupled_weight_decay=False, "
     "*, foreach=None, maximize=False, capturable=False, differentiable=False)",
     new_optimizer, .data = &radam_class},
    {0},
};

const Table adam_variants_tables[] = {{IN_OPTIM, optimizers}, {0}};
