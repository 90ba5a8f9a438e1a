/* Sees a run through: it finishes, stops with a checkpoint saved, or fails. */
#include "train/clerk.h"

#include "base/clock.h"
#include "base/path.h"
#include "io/format.h"
#include "model/adapters.h"
#include "model/quantization.h"
#include "model/runs.h"
#include "model/state.h"
#include "train/damage.h"

#include <inttypes.h>
#include <math.h>

/* ---- Ending ---- */

/* The validation of the best weights may have been another process's. They are in place. */
static bool show_best(Training *run)
{
    int64_t best = run->monitor.best_step;
    bool is_wanted = clerk_lacks_confusion(run);
    if (team_broadcast(run->job->team, &is_wanted, sizeof is_wanted, run->job->error) &&
        is_wanted && evaluator_run(run->evaluator, best))
        clerk_show_confusion(run, best);
    return !failed(run->job->error);
}

bool run_quantize(const Training *run, Job *job, Bundle *bundle)
{
    const Bundle source = *bundle;
    Scheme scheme = run->recipe.arithmetic.scheme;
    Quantization rounded;
    return !scheme.bits ||
           (quantization_start(job, &source, scheme, ROUNDING_DYNAMIC, &(Patterns){0}, &rounded) &&
            quantization_finish(&rounded, bundle));
}

/* The optimiser's memory makes way for the other ranks' shares. */
static bool write_model(Training *run)
{
    Job *job = run->job;
    if (run_is_sharded(run) && run->recipe.sharding == SHARD_FULL) {
        store_end_shards(run->model->store);
        if (!run_load_best(run))
            return false;
    }
    Bundle bundle = run->bundle;
    return adapters_merge_bundle(job->arena, run->model, &bundle, job->error) &&
           run_quantize(run, job, &bundle) &&
           bytecode_write(folder_file(&run->folder, job->arena, RUN_BYTECODE), &bundle, job->error);
}

/* The line with best_step is written last, so it marks a folder as complete. */
static bool finish(Training *run, Trained *trained)
{
    Arena *arena = run->job->arena;
    Error *error = run->job->error;
    Monitor *monitor = &run->monitor;
    monitor->best_step = monitor->best_step ? monitor->best_step : run->step;
    if (!run_save(run, SAVE_NOW))
        return false;
    average_swap(run->average);
    /* The broadcast tells the others that best.pt is in place. */
    if (!team_broadcast(run->job->team, &monitor->best_step, sizeof monitor->best_step, error) ||
        (monitor->best_step != run->step && !run_load_best(run)) || !show_best(run))
        return false;
    LIST_PUSH(run->scratch, &run->line, (Metric){"best_step", (double)monitor->best_step, true});
    trained->last_line = metrics_json(arena, &run->line);
    if (!run->clerk)
        return true;
    const char *reason = NULL;
    if (run->step < run->recipe.total_steps)
        reason = text_format(arena, "%s has had no gain since step %" PRId64, monitor->name,
                             monitor->best_step);
    Standing standing = run_standing(run, STATE_FINISHED, reason);
    if (!write_model(run) || !clerk_note(run, &standing))
        return false;
    if (reason)
        job_tell(run->job, MESSAGE_NOTICE, "ending at step %" PRId64 ": %s", run->step, reason);
    return true;
}

/* ---- The whole ---- */

static bool carry_on(Training *run, const TrainOptions *options, double start, Trained *trained)
{
    Job *job = run->job;
    const Device *device = context_device(job->context);
    if (device->queue)
        job_tell(job, MESSAGE_NOTICE, "training on %s, %s", device->name, device->variant);
    if (job->team)
        job_tell(job, MESSAGE_NOTICE, "training on %d ranks", job->team->size);
    options->on_start();
    double limit = run->recipe.time_limit;
    if (!team_is_led(job->team))
        run->clerk = clerk_new(run, limit > 0 ? start + limit : INFINITY);
    bool done = !failed(job->error) && run_loop(run, options->watch) &&
                damage_tell_of_others(job, run->train, run->valid) &&
                (run_is_over(run) ? finish(run, trained) : run_save(run, SAVE_NOW));
    if (!done) {
        clerk_salvage(run);
        run_diagnose(run);
    }
    clerk_close(run);
    trained->was_interrupted = run->is_interrupted;
    trained->step = run->step;
    trained->total_steps = run->recipe.total_steps;
    return done;
}

Config *train_read_config(Job *job, const char *path, Overrides *overrides)
{
    if (path_is_folder(path)) {
        fail_usage(job->error,
                   "%s is a folder, not a config; for data, `tch init %s` writes one; to fine-tune "
                   "a model, name it in load() in a config",
                   path, path);
        return NULL;
    }
    File file;
    if (!file_read(job->arena, path, &file, job->error))
        return NULL;
    FileFormat format = format_of(&file);
    if (format == FORMAT_TEXT || format == FORMAT_UNKNOWN) {
        Config *config = config_of_file(job->arena, &file, job->error);
        return config && overrides_apply(overrides, config, job->error) ? config : NULL;
    }
    fail_usage(job->error,
               "%s is %s, not a config; to start from weights, give a config and "
               "train.weights=FILE",
               file.name, format_title(format));
    return NULL;
}

bool train(Job *job, Config *config, const TrainOptions *options, Trained *trained)
{
    double start = clock_seconds();
    Training *run = NEW(job->arena, Training);
    *trained = (Trained){0};
    bool done = run_start(run, job, config, options, &trained->last_line);
    if (done && trained->last_line)
        job_tell(job, MESSAGE_NOTICE, "the run is finished already; raise its length to go on");
    else if (done)
        done = carry_on(run, options, start, trained);
    trained->folder = run->folder.path;
    folder_release(&run->folder, done && trained->last_line);
    return done;
}
