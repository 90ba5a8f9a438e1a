/* The training loop. */
#include "train/run.h"

#include "base/clock.h"
#include "base/path.h"
#include "model/checkpoint.h"
#include "model/runs.h"
#include "model/state.h"

#include <inttypes.h>
#include <math.h>

enum { SECONDS_BETWEEN_CHECKPOINTS = 600 };

/* The epoch, counted from 1, that the latest step was in. */
static int64_t epoch_of(const Training *run)
{
    return ceil_div(run->step, run->recipe.steps_per_epoch);
}

static bool is_over(const Training *run)
{
    return run->step == run->recipe.total_steps;
}

static bool diverged(const Training *run, int64_t step, const char *what)
{
    return fail(run->job->error,
                "step %" PRId64 ": %s is not finite; lower the learning rate, or "
                "look for NaNs in the data",
                step, what);
}

/* ---- Checkpoints ---- */

static Document *describe_unlogged(Arena *arena, const Means *means)
{
    Document *unlogged = document_new(arena, DOCUMENT_DICT);
    Document *sums = document_new(arena, DOCUMENT_DICT);
    LIST_EACH (sum, &means->sums)
        document_put(arena, sums, sum->name, document_float(arena, sum->value));
    document_put(arena, unlogged, "sums", sums);
    document_put(arena, unlogged, "samples", document_int(arena, (int64_t)means->weight));
    return unlogged;
}

static const Document *describe(const Training *run)
{
    Arena *arena = run->scratch;
    int64_t position = run->step - (epoch_of(run) - 1) * run->recipe.steps_per_epoch;
    bool has_score = run->evaluator && run->best_step;
    Document *checkpoint = checkpoint_new(arena, run->config, &run->bundle, run->step);
    document_put(arena, checkpoint, "optimizer", optimizer_save(arena, run->stepper.optimizer));
    document_put(arena, checkpoint, "epoch", document_int(arena, epoch_of(run)));
    document_put(arena, checkpoint, "position", document_int(arena, position));
    document_put(arena, checkpoint, "best_step", document_int(arena, run->best_step));
    document_put(arena, checkpoint, "best_score",
                 has_score ? document_float(arena, run->best_score)
                           : document_new(arena, DOCUMENT_NONE));
    document_put(arena, checkpoint, "unlogged", describe_unlogged(arena, &run->unlogged));
    return checkpoint;
}

static bool save_if_due(Training *run)
{
    const Recipe *recipe = &run->recipe;
    bool is_urgent = recipe->checkpoint_every ? run->step % recipe->checkpoint_every == 0
                                              : clock_seconds() > run->saver.last_written_at +
                                                                      SECONDS_BETWEEN_CHECKPOINTS;
    is_urgent |= is_over(run);
    bool ends_epoch = !recipe->checkpoint_every && run->step % recipe->steps_per_epoch == 0;
    unsigned roles = is_urgent || ends_epoch ? ROLE_LAST : 0;
    if (roles && !run->evaluator)
        run->best_step = run->step;
    roles |= run->best_step == run->step ? ROLE_BEST : 0;
    if (!roles)
        return saver_poll(&run->saver, run->job->error);

    /* The loss shows a bad update only at the next step, which would be too late. */
    const char *spoilt = stepper_find_nonfinite(&run->stepper);
    if (spoilt)
        return diverged(run, run->step, spoilt);
    return (is_urgent ? saver_write : saver_offer)(&run->saver, describe(run), roles,
                                                   run->job->error);
}

/* ---- Steps ---- */

static bool take_step(Training *run, Progress *progress)
{
    int64_t epoch = run->step / run->recipe.steps_per_epoch;
    int64_t position = run->step % run->recipe.steps_per_epoch;
    const Tensor *batch = loader_batch(run->loader, epoch, position);
    store_set_random_key(run->model->store, run->batching.seed, run->step,
                         position * run->batching.batch_size);
    if (!stepper_gradients(&run->stepper, batch))
        return error_prefix(run->job->error, "step %" PRId64, run->step + 1);
    progress->loss = tensor_get(run->stepper.terms, 0);
    if (!isfinite(progress->loss))
        return diverged(run, run->step + 1, "the loss");
    means_add(&run->unlogged, run->stepper.terms, (double)batch->sizes[0]);
    progress->samples += batch->sizes[0];
    progress->step = ++run->step;
    progress->epoch = epoch + 1;
    return stepper_update(&run->stepper, run->step);
}

static bool validate(Training *run, Metrics *line)
{
    int first = line->count;
    if (!evaluator_run(run->evaluator, run->step, "valid_", run->scratch, line))
        return error_prefix(run->job->error, "validating at step %" PRId64, run->step);
    double score = line->items[first].value;
    if (!isfinite(score))
        return diverged(run, run->step, "the validation loss");
    if (!run->best_step || score < run->best_score) {
        run->best_step = run->step;
        run->best_score = score;
    }
    return true;
}

/* Fills the line of metrics if one is due; `rate` is the one that the latest step used. */
static bool measure(Training *run, double rate, Metrics *line, Progress *progress)
{
    const Recipe *recipe = &run->recipe;
    bool validates = run->evaluator && (is_over(run) || run->step % recipe->valid_every == 0);
    *line = (Metrics){0};
    progress->validated = validates ? line : NULL;
    if (!is_over(run) && !validates && run->step % recipe->log_every)
        return true;
    LIST_PUSH(run->scratch, line, (Metric){"step", (double)run->step, true});
    LIST_PUSH(run->scratch, line, (Metric){"epoch", (double)epoch_of(run), true});
    means_take(&run->unlogged, "", run->scratch, line);
    LIST_PUSH(run->scratch, line, (Metric){"lr", rate});
    return !validates || validate(run, line);
}

/* Leaves the last step unsaved, and its line unlogged. */
static bool loop(Training *run, void (*watch)(const Progress *), Metrics *line)
{
    const Recipe *recipe = &run->recipe;
    Progress progress = {.total_steps = recipe->total_steps,
                         .epochs = ceil_div(recipe->total_steps, recipe->steps_per_epoch)};
    run->saver.last_written_at = clock_seconds();
    for (;;) {
        double rate = optimizer_lr(run->stepper.optimizer);
        if (!take_step(run, &progress) || !measure(run, rate, line, &progress))
            return false;
        watch(&progress);
        if (is_over(run))
            return true;
        if (line->count &&
            !folder_log(&run->folder, metrics_json(run->scratch, line), run->job->error))
            return false;
        if (!save_if_due(run))
            return false;
        arena_clear(run->scratch);
    }
}

/* The line with best_step is written last, so it marks a folder as complete. */
static bool finish(Training *run, Metrics *line, Trained *trained)
{
    Arena *arena = run->job->arena;
    Error *error = run->job->error;
    if (!save_if_due(run))
        return false;
    if (run->best_step != run->step &&
        !state_load_file(run->model, folder_file(&run->folder, arena, RUN_BEST)))
        return false;
    LIST_PUSH(run->scratch, line, (Metric){"best_step", (double)run->best_step, true});
    *trained = (Trained){run->folder.path, metrics_json(arena, line)};
    return bytecode_write(folder_file(&run->folder, arena, RUN_BYTECODE), &run->bundle, error) &&
           folder_log(&run->folder, trained->last_line, error);
}

/* The checkpoints that were waiting are good ones, whatever went wrong after them. */
static void salvage(Training *run)
{
    Error fault = {0};
    if (!saver_flush(&run->saver, &fault))
        job_tell(run->job, MESSAGE_PROBLEM, "%s", fault.message);
    const RunFolder *folder = &run->folder;
    if (!folder->log)
        return;
    const char *last = folder_file(folder, run->job->arena, RUN_LAST);
    if (folder->earlier)
        job_tell(run->job, MESSAGE_NOTICE, "the earlier run is kept in %s", folder->earlier);
    if (!folder->is_pending && path_exists(last))
        job_tell(run->job, MESSAGE_NOTICE, "the last good checkpoint is %s", last);
}

/* Weights that come from the run being replaced are kept, and the config names the copy. */
static bool begin(Training *run, Config *config)
{
    Arena *arena = run->job->arena;
    Error *error = run->job->error;
    const char *weights =
        run->recipe.weights ? runs_resolve(arena, run->recipe.weights, error) : NULL;
    const char *kept = weights ? folder_keep_weights(&run->folder, weights) : NULL;
    if (kept) {
        const char *quoted = object_repr(run->model->in, object_string(kept));
        config_override(config, text_format(arena, "train.weights=%s", quoted), error);
        run->config = config_text(arena, config);
    }
    return !failed(error) && folder_begin(&run->folder, run->config, error);
}

bool train(Job *job, Config *config, const TrainOptions *options, Trained *trained)
{
    Training *run = NEW(job->arena, Training);
    if (!run_prepare(run, job, config))
        return false;
    const char *name = path_exists(config->name) ? path_stem(job->arena, config->name) : "run";
    Metrics line;
    bool done =
        folder_claim(&run->folder, job->arena, options->folder, name, options->force, job->error) &&
        begin(run, config) && loop(run, options->watch, &line) && finish(run, &line, trained);
    if (!done)
        salvage(run);
    folder_release(&run->folder, done);
    return done;
}
