/* Sets a run up from its config, finding what is wrong before anything is written. */
#include "train/run.h"

#include "model/state.h"

#include <inttypes.h>

static bool has_batch_statistics(const Graph *g)
{
    LIST_EACH (node, &g->nodes)
        if ((*node)->op == &op_batch_norm_training)
            return true;
    return false;
}

static bool choose_batching(Training *run, const Dataset *train, const Graph *g)
{
    Batching *batching = &run->batching;
    *batching = run->model->data.batching;
    if (!batching->drop_last && train->count > 1 && train->count % batching->batch_size == 1 &&
        has_batch_statistics(g)) {
        job_tell(run->job, MESSAGE_NOTICE,
                 "dropping the last batch of each epoch: BatchNorm cannot train on its one sample");
        batching->drop_last = true;
    }
    if (batching_count(batching, train->count) > 0)
        return true;
    const Section *data = config_section(run->model->config, "data");
    return fail_at(run->job->error, section_entry(data, "drop_last")->place,
                   "drop_last leaves nothing of %" PRId64 " samples in batches of %" PRId64
                   "; lower batch_size",
                   train->count, batching->batch_size);
}

static bool prepare_training(Training *run, const Dataset *train)
{
    Job *job = run->job;
    Model *model = run->model;
    Objective objective;
    if (!objective_build(model, &run->recipe.loss, train, MODE_TRAINING, &objective) ||
        !choose_batching(run, train, objective.graph) ||
        !recipe_finish(model, batching_count(&run->batching, train->count), &run->recipe))
        return false;
    model->classifies |= objective.scores || objective.logits;
    run->unlogged = means_new(job->arena, objective.graph);
    run->loader = loader_new(job->arena, train, objective.graph->inputs.count, objective.feeds,
                             run->batching, context_pool(job->context), job->error);
    return run->loader && stepper_init(&run->stepper, model, &run->recipe, &objective);
}

bool run_prepare(Training *run, Job *job, const Config *config)
{
    *run = (Training){job, .config = config_text(job->arena, config)};
    run->scratch = arena_adopt(job->arena, arena_new());
    run->saver.folder = &run->folder;
    Model *model = recipe_check_keys(config, job->error) ? model_of_config(job, config) : NULL;
    run->model = model;
    if (!model || !recipe_start(model, &run->recipe) ||
        (run->recipe.weights && !state_load_file(model, run->recipe.weights)))
        return false;
    if (run->recipe.weights)
        model_mention_weights(model);

    Dataset *train, *valid;
    if (!data_open(job->arena, &model->data, &model->inputs, &train, &valid, job->error) ||
        !prepare_training(run, train))
        return false;
    if (valid)
        run->evaluator = evaluator_new(model, &run->recipe.loss, valid, run->batching.batch_size);
    return !failed(job->error) && model_bundle(model, &(Words){0}, &run->bundle);
}
