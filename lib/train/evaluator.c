/* Runs a model over a dataset, for its loss and accuracy. */
#include "train/evaluate.h"

#include "graph/ops.h"

struct Evaluator {
    const Model *model;
    Objective objective;
    Program *program;
    Loader *loader;
    Batching batching;
    int64_t batches;
    Means means;
    Tensor *outputs; /* the terms, and then the scores if there are any */
};

Evaluator *evaluator_new(Model *model, const Loss *loss, const Dataset *dataset, int64_t batch_size)
{
    Job *job = model->job;
    Evaluator *evaluator = NEW(job->arena, Evaluator);
    Objective *objective = &evaluator->objective;
    if (!objective_build(model, loss, dataset, MODE_EVALUATION, objective))
        return NULL;
    Graph *g = objective->graph;
    evaluator->model = model;
    evaluator->means = means_new(job->arena, g);
    if (objective->scores)
        graph_output(g, "valid_scores", graph_cast(g, objective->scores, DTYPE_FLOAT32));
    evaluator->outputs = NEW_ARRAY(job->arena, Tensor, g->outputs.count);
    evaluator->batching = (Batching){batch_size, .seed = model->data.batching.seed};
    evaluator->batches = batching_count(&evaluator->batching, dataset->count);
    evaluator->loader = loader_new(job->arena, dataset, g->inputs.count, objective->feeds,
                                   evaluator->batching, context_pool(job->context), job->error);
    if (!failed(job->error))
        evaluator->program =
            program_compile(job->arena, job->context, g, WEIGHTS_STEADY, job->error);
    return evaluator->program ? evaluator : NULL;
}

/* Returns the labels that count, and adds to `right` those whose class scores highest. */
static int64_t count_right(const Tensor *scores, const Tensor *labels, int64_t ignored,
                           int64_t *right)
{
    int64_t classes = scores->sizes[scores->rank - 1], counted = 0;
    for (int64_t i = 0, count = tensor_count(labels); i < count; i++) {
        int64_t label = ((const int64_t *)labels->data)[i], best = 0;
        const float *row = (const float *)scores->data + i * classes;
        for (int64_t c = 1; c < classes; c++)
            best = row[c] > row[best] ? c : best;
        counted += label != ignored;
        *right += label != ignored && label == best;
    }
    return counted;
}

bool evaluator_run(Evaluator *evaluator, int64_t step, const char *prefix, Arena *arena,
                   Metrics *metrics)
{
    const Model *model = evaluator->model;
    const Objective *objective = &evaluator->objective;
    int64_t right = 0;
    for (int64_t position = 0; position < evaluator->batches; position++) {
        const Tensor *batch = loader_batch(evaluator->loader, 0, position);
        store_set_random_key(model->store, evaluator->batching.seed, step,
                             position * evaluator->batching.batch_size);
        if (!program_run(evaluator->program, model->job->context, batch, evaluator->outputs,
                         model->job->error))
            return false;
        /* A mean over labels is a mean over those that are not ignored. */
        int64_t weight = batch[0].sizes[0];
        if (objective->scores)
            weight = count_right(&evaluator->outputs[evaluator->means.sums.count],
                                 &batch[model->inputs.count], objective->ignored, &right);
        if (weight)
            means_add(&evaluator->means, evaluator->outputs, (double)weight);
    }
    double accuracy = (double)right / evaluator->means.weight;
    means_take(&evaluator->means, prefix, arena, metrics);
    if (objective->scores)
        LIST_PUSH(arena, metrics, (Metric){text_format(arena, "%saccuracy", prefix), accuracy});
    return true;
}
