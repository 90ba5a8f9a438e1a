/* tch eval */
#include "command.h"

#include "train/evaluate.h"

static const char *weights;
static bool json;

static const Option options[] = {
    WEIGHTS_OPTION(&weights),
    JSON_OPTION(&json),
    {0},
};

static bool run(Job *job, Invocation *invocation)
{
    Metrics metrics = {0};
    if (!evaluate_model(job, operand(invocation, 0), weights, operand(invocation, 1),
                        &invocation->overrides, &metrics))
        return false;
    if (json) {
        puts(metrics_json(job->arena, &metrics));
        return true;
    }
    LIST_EACH (metric, &metrics)
        printf(metric->is_count ? "%s\t%.0f\n" : "%s\t%.6g\n", metric->name, metric->value);
    return true;
}

const Command command_eval = {
    .name = "eval",
    .operands = "MODEL [DATA]",
    .summary = "Measure a model's loss and accuracy",
    .details = "DATA is a config, whose validation set is used, or an .npz file.\n"
               "By default it is the model's own validation set.\n\n"
               "  tch eval runs/fashion\n",
    .options = options,
    .least_operands = 1,
    .most_operands = 2,
    .run = run,
};
