/* The optimisers that give each element a step size of its own, without Adam's corrections:
 * RMSprop, Adagrad, Adadelta and Rprop. */
#include "nn/family.h"
#include "nn/optim/step.h"

enum { NEGATIVE_LR, MOMENTUM, FIRST_LR, RATE_COUNT };

static void find_rates(const Options *options, int64_t step, double *rates)
{
    rates[NEGATIVE_LR] = -options->lr / (1 + (double)(step - 1) * options->lr_decay);
    rates[MOMENTUM] = options->momentum;
    rates[FIRST_LR] = step == 1 ? options->lr : 0;
}

static void descend_along(Graph *g, Step *step, Value *direction)
{
    step->parameter = graph_multiply_add(g, direction, step->rate[NEGATIVE_LR], step->parameter);
}

/* ---- RMSprop ---- */

enum { SQUARE_AVG, MOMENTUM_BUFFER, GRAD_AVG };

static bool rmsprop_keeps(const Options *options, int item, Tensor *like)
{
    return item == SQUARE_AVG || (item == GRAD_AVG ? options->centered : options->momentum > 0);
}

static void build_rmsprop(Graph *g, Step *step)
{
    const Options *options = step->options;
    Value **state = step->state, *gradient = decayed_gradient(g, step);
    Value *variance = average_of_squares(g, state[SQUARE_AVG], gradient, options->alpha);
    state[SQUARE_AVG] = variance;
    if (state[GRAD_AVG]) {
        state[GRAD_AVG] =
            move_towards(g, state[GRAD_AVG], gradient, graph_scalar(g, 1 - options->alpha));
        variance = graph_sub(g, variance, graph_mul(g, state[GRAD_AVG], state[GRAD_AVG]));
    }
    Value *direction = graph_div(g, gradient, root_plus(g, variance, options->eps));
    if (state[MOMENTUM_BUFFER]) {
        direction = graph_multiply_add(g, state[MOMENTUM_BUFFER], step->rate[MOMENTUM], direction);
        state[MOMENTUM_BUFFER] = direction;
    }
    descend_along(g, step, direction);
}

static const OptimizerClass rmsprop_class = {
    .state_names = {"square_avg", "momentum_buffer", "grad_avg"},
    .keeps = rmsprop_keeps,
    .rate_count = RATE_COUNT,
    .find_rates = find_rates,
    .build = build_rmsprop,
};

/* ---- Adagrad ---- */

static void build_adagrad(Graph *g, Step *step)
{
    Value *gradient = decayed_gradient(g, step);
    /* The sum only grows, so this floor does no more than give it its first value. */
    Value *sum = at_least(g, step->state[0], step->options->initial_accumulator_value);
    step->state[0] = graph_multiply_add(g, gradient, gradient, sum);
    descend_along(g, step,
                  graph_div(g, gradient, root_plus(g, step->state[0], step->options->eps)));
}

static const OptimizerClass adagrad_class = {
    .state_names = {"sum"},
    .starts_with_state = true,
    .rate_count = RATE_COUNT,
    .find_rates = find_rates,
    .build = build_adagrad,
};

/* ---- Adadelta ---- */

enum { ACC_DELTA = SQUARE_AVG + 1 };

static void build_adadelta(Graph *g, Step *step)
{
    double rho = step->options->rho, eps = step->options->eps;
    Value **state = step->state, *gradient = decayed_gradient(g, step);
    state[SQUARE_AVG] = average_of_squares(g, state[SQUARE_AVG], gradient, rho);
    Value *ratio =
        graph_div(g, graph_shift(g, state[ACC_DELTA], eps), graph_shift(g, state[SQUARE_AVG], eps));
    Value *delta = graph_mul(g, graph_unary(g, SCALAR_SQRT, ratio), gradient);
    state[ACC_DELTA] = average_of_squares(g, state[ACC_DELTA], delta, rho);
    descend_along(g, step, delta);
}

static const OptimizerClass adadelta_class = {
    .state_names = {"square_avg", "acc_delta"},
    .rate_count = RATE_COUNT,
    .find_rates = find_rates,
    .build = build_adadelta,
};

/* ---- Rprop ---- */

enum { PREV, STEP_SIZE };

/* A step grows while its gradient keeps its sign. When that turns, it shrinks and is skipped. */
static void build_rprop(Graph *g, Step *step)
{
    const double *etas = step->options->etas, *bounds = step->options->step_sizes;
    Value *zero = graph_scalar(g, 0), *agreement = graph_mul(g, step->gradient, step->state[PREV]);
    Value *turned = graph_less(g, agreement, zero);
    Value *size = graph_add(g, step->state[STEP_SIZE], step->rate[FIRST_LR]);
    size = graph_where(g, graph_less(g, zero, agreement), graph_scale(g, size, etas[1]), size);
    size = graph_where(g, turned, graph_scale(g, size, etas[0]), size);
    size =
        graph_binary(g, SCALAR_MINIMUM, at_least(g, size, bounds[0]), graph_scalar(g, bounds[1]));
    step->state[STEP_SIZE] = size;
    step->state[PREV] = graph_where(g, turned, zero, step->gradient);
    Value *sign = graph_unary(g, SCALAR_SIGN, step->state[PREV]);
    step->parameter = graph_sub(g, step->parameter, graph_mul(g, sign, size));
}

static const OptimizerClass rprop_class = {
    .state_names = {"prev", "step_size"},
    .rate_count = RATE_COUNT,
    .find_rates = find_rates,
    .build = build_rprop,
};

static Object new_rprop(Arguments *a)
{
    OptimizerSpec *spec = spec_new(a, &rprop_class);
    const double *etas = spec->options.etas;
    if (!(0 < etas[0] && etas[0] < 1 && 1 < etas[1]))
        return refuse(a,
                      "etas must be a factor between 0 and 1, then one above 1, as in (0.5, 1.2)");
    return spec_object(spec);
}

static const Native optimizers[] = {
    {"RMSprop(lr=1e-2, alpha=0.99, eps=1e-8, weight_decay=0, momentum=0, centered=False, "
     "capturable=False, foreach=None, maximize=False, differentiable=False)",
     new_optimizer, .data = &rmsprop_class},
    {"Adagrad(lr=1e-2, lr_decay=0, weight_decay=0, initial_accumulator_value=0, eps=1e-10, "
     "foreach=None, *, maximize=False, differentiable=False, fused=None)",
     new_optimizer, .data = &adagrad_class},
    {"Adadelta(lr=1.0, rho=0.9, eps=1e-6, weight_decay=0, foreach=None, *, capturable=False, "
     "maximize=False, differentiable=False)",
     new_optimizer, .data = &adadelta_class},
    {"Rprop(lr=1e-2, etas=(0.5, 1.2), step_sizes=(1e-6, 50), *, capturable=False, foreach=None, "
     "maximize=False, differentiable=False)",
     new_rprop},
    {0},
};

const Table adaptive_tables[] = {{IN_OPTIM, optimizers}, {0}};
