/* Sets a run up from its config, finding what is wrong before anything is written. */
#include "train/driven.h"

#include "graph/ops.h"
#include "model/adapters.h"
#include "model/state.h"
#include "passes/patterns.h"
#include "tensor/ops/collectives.h"
#include "train/recipe/lora.h"

#include <inttypes.h>

static bool has_batch_statistics(const Graph *g)
{
    return graph_applies(g, &op_batch_norm_training) || graph_applies(g, &op_team_batch_norm);
}

/* Alone, the kernel finds this out. A rank's kernel cannot know what the others hold. */
static bool check_team_statistics(const Training *run, const Dataset *train, const Graph *g)
{
    if (min_i64(run->model->data.batching.batch_size, train->count) > 1)
        return true;
    Dim batch = value_dim(g->inputs.items[0], 0);
    LIST_EACH (node, &g->nodes)
        if ((*node)->op == &op_team_batch_norm &&
            dim_equal(count_a_channel((*node)->inputs[0]), batch))
            return fail(run->job->error, "BatchNorm needs more than one value a channel, but a "
                                         "batch has one sample; use a larger batch");
    return true;
}

static bool choose_batching(Training *run, const Dataset *train, bool needs_two_samples)
{
    Batching *batching = &run->batching;
    *batching = run->model->data.batching;
    batching->is_for_training = true;
    batching->team = run->job->team;
    if (!batching->drop_last && train->count > 1 && train->count % batching->batch_size == 1 &&
        needs_two_samples) {
        job_tell(run->job, MESSAGE_NOTICE,
                 "dropping the last batch of each epoch: BatchNorm cannot train on its one sample");
        batching->drop_last = true;
    }
    run->batches = batching_count(batching, train->count);
    if (run->batches > 0)
        return true;
    const Section *data = config_section(run->model->config, "data");
    return fail_at(run->job->error, section_entry(data, "drop_last")->place,
                   "drop_last leaves nothing of %" PRId64 " samples in batches of %" PRId64
                   "; lower batch_size",
                   train->count, batching->batch_size);
}

/* One for each phase; or NULL. */
static Objective *build_objectives(Training *run, const Dataset *train)
{
    Job *job = run->job;
    const Recipe *recipe = &run->recipe;
    Objective *objectives = NEW_ARRAY(job->arena, Objective, recipe->phases.count);
    Aim aim = {
        .mode = MODE_TRAINING, .arithmetic = recipe->arithmetic, .recompute = recipe->recompute};
    Words called = {0};
    bool needs_two_samples = false;
    for (int i = 0; i < recipe->phases.count; i++) {
        Objective *objective = &objectives[i];
        aim.loss = recipe->phases.items[i].loss;
        if (!objective_build(run->model, &aim, train, objective) ||
            !check_team_statistics(run, train, objective->graph))
            return NULL;
        aim.first_site = objective->graph->random_sites;
        needs_two_samples |= has_batch_statistics(objective->graph);
        LIST_EACH (path, &objective->called)
            LIST_PUSH(job->arena, &called, *path);
    }
    return patterns_check(&recipe->recompute, &called, "module that runs", job->error) &&
                   (run->supply ? driven_count_batches(run)
                                : choose_batching(run, train, needs_two_samples))
               ? objectives
               : NULL;
}

static bool add_trainer(Training *run, const Dataset *train, const Phase *phase,
                        const Objective *objective)
{
    Job *job = run->job;
    Trainer trainer = {objective, .unlogged = means_new(job->arena, objective->graph)};
    if (!run->supply)
        trainer.loader =
            loader_new(job->arena, train, objective->graph->inputs.count, objective->feeds,
                       run->batching, context_pool(job->context), job->error);
    if (failed(job->error) ||
        !stepper_init(&trainer.stepper, run->model, &run->recipe, phase, objective))
        return false;
    LIST_PUSH(job->arena, &run->trainers, trainer);
    return true;
}

/* Every phase lists all the parameters, in one order. */
Slots run_list_trained(const Training *run)
{
    Slots trained = {0};
    const Trainables *all = &run->trainers.items[0].stepper.parameters;
    for (int i = 0; i < all->count; i++) {
        bool moves = false;
        LIST_EACH (trainer, &run->trainers)
            moves |= trainer->stepper.parameters.items[i].gradient != NULL;
        if (moves)
            LIST_PUSH(run->job->arena, &trained, all->items[i].parameter);
    }
    return trained;
}

Inputs run_list_batch(const Training *run)
{
    const Objective *objective = run->trainers.items[0].objective;
    Inputs tensors = {0};
    for (int i = 0; i < objective->graph->inputs.count; i++) {
        Tensor batch = objective->feeds[i].form;
        batch.sizes[0] = min_i64(run->batching.batch_size, run->train->count);
        LIST_PUSH(run->job->arena, &tensors,
                  (Input){objective->graph->inputs.items[i]->name, tensor_type(&batch)});
    }
    return tensors;
}

static bool prepare_training(Training *run, const Dataset *train)
{
    Recipe *recipe = &run->recipe;
    const Objective *objectives = build_objectives(run, train);
    if (!objectives || !adapters_initialize(run->model, run->job) ||
        !recipe_finish(run->model, run->batches, recipe) || !run_divide_parameters(run))
        return false;
    for (int i = 0; i < recipe->phases.count; i++)
        if (!add_trainer(run, train, &recipe->phases.items[i], &objectives[i]))
            return false;
    if (recipe->ema > 0)
        run->average = average_new(run->model, run_list_trained(run), recipe->ema);
    return !failed(run->job->error);
}

static bool check_monitor(Training *run)
{
    const Monitor *monitor = &run->monitor;
    if (!run->evaluator)
        return true;
    LIST_EACH (phase, &run->recipe.phases)
        if (phase->scheduler && scheduler_observes(phase->scheduler) &&
            scheduler_maximizes(phase->scheduler) != monitor->maximizes)
            return fail_at(run->job->error, phase->scheduler_place,
                           "this schedule follows the monitor, %s %s, so it needs mode='%s'",
                           monitor->maximizes ? "max" : "min", monitor->name,
                           monitor->maximizes ? "max" : "min");
    Metrics line = {0};
    run_report(run, &line);
    evaluator_report(run->evaluator, VALID_PREFIX, run->scratch, &line);
    return monitor_check(monitor, &line, run->scratch, run->job->error);
}

bool run_prepare(Training *run, Job *job, const Config *config)
{
    run->job = job;
    run->config = config_text(job->arena, config);
    run->scratch = arena_adopt(job->arena, arena_new());
    Model *model = (run->supply ? recipe_check_training : recipe_check_keys)(config, job->error)
                       ? model_of_config(job, config)
                       : NULL;
    run->model = model;
    Recipe *recipe = &run->recipe;
    if (!model || !recipe_start(model, recipe) || !monitor_read(model, &run->monitor))
        return false;
    if (recipe->weights && !state_borrow_tokenizer(model, recipe->weights))
        return false;
    if (recipe->weights && run->first_step == 0) {
        if (!state_load_file(model, recipe->weights, &recipe->reinit))
            return false;
        model_mention_weights(model);
    }
    if (!lora_attach(model, recipe) || !parameters_freeze(model, recipe))
        return false;

    if (recipe->arithmetic.precision == PRECISION_TF32)
        context_allow_tf32(job->context);
    bool has_data = run->supply ? driven_take_example(run)
                                : data_open(&model->data, &model->inputs, &run->train, &run->valid);
    if (!has_data || !prepare_training(run, run->train))
        return false;
    if (run->valid)
        run->evaluator = evaluator_new(model, &recipe->criteria, run->valid,
                                       run->batching.batch_size, recipe->arithmetic);
    else if (recipe->criteria.metrics.count && !run->supply)
        job_tell(job, MESSAGE_NOTICE,
                 "[metrics] are taken on a validation set, and [data] has none; add valid = 0.1");
    if (model->data.schema.task == TASK_UNKNOWN) /* nothing takes a target */
        model->data.schema.task = model->data.schema.classes.count ? TASK_CLASSIFY : TASK_REGRESS;
    return !failed(job->error) && check_monitor(run) &&
           model_bundle(model, &(Words){0}, &run->bundle);
}
