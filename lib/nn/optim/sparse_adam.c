/* SparseAdam: Adam on the rows that have a gradient. The others keep their moments as they are. */
#include "nn/family.h"
#include "nn/optim/step.h"

#include <math.h>

enum { EXP_AVG, EXP_AVG_SQ };
enum { BETA1_COMPLEMENT, BETA2_COMPLEMENT, NEGATIVE_STEP_SIZE, RATE_COUNT };

static void find_rates(const Options *options, int64_t step, double *rates)
{
    double beta1 = options->betas[0], beta2 = options->betas[1];
    rates[BETA1_COMPLEMENT] = 1 - beta1;
    rates[BETA2_COMPLEMENT] = 1 - beta2;
    rates[NEGATIVE_STEP_SIZE] =
        -options->lr * sqrt(1 - pow(beta2, (double)step)) / (1 - pow(beta1, (double)step));
}

static void build(Graph *g, Step *step)
{
    Value **state = step->state, *square = graph_mul(g, step->gradient, step->gradient);
    state[EXP_AVG] = move_towards(g, state[EXP_AVG], step->gradient, step->rate[BETA1_COMPLEMENT]);
    state[EXP_AVG_SQ] = move_towards(g, state[EXP_AVG_SQ], square, step->rate[BETA2_COMPLEMENT]);
    Value *direction =
        graph_div(g, state[EXP_AVG], root_plus(g, state[EXP_AVG_SQ], step->options->eps));
    step->parameter =
        graph_multiply_add(g, direction, step->rate[NEGATIVE_STEP_SIZE], step->parameter);
}

static RowUse row_use(const Options *options)
{
    return ROWS_NEEDED;
}

static const OptimizerClass sparse_adam_class = {
    .state_names = {"exp_avg", "exp_avg_sq"},
    .row_use = row_use,
    .has_int_step = true,
    .rate_count = RATE_COUNT,
    .find_rates = find_rates,
    .build = build,
};

static const Native optimizers[] = {
    {"SparseAdam(lr=1e-3, betas=(0.9, 0.999), eps=1e-8, maximize=False)", new_optimizer,
     .data = &sparse_adam_class},
    {0},
};

const Table sparse_adam_tables[] = {{IN_OPTIM, optimizers}, {0}};
