/* Sees a run through: it finishes, stops with a checkpoint saved, or fails. */
#include "train/run.h"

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
    const Confusion *confusion = run->evaluator ? evaluator_confusion(run->evaluator) : NULL;
    bool is_wanted = confusion && run->page && !page_has_confusion(run->page, best);
    if (team_broadcast(run->job->team, &is_wanted, sizeof is_wanted, run->job->error) &&
        is_wanted && evaluator_run(run->evaluator, best) && run->page)
        page_set_confusion(run->page, best, confusion);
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
    if (team_is_led(run->job->team))
        return true;
    const char *reason = NULL;
    if (run->step < run->recipe.total_steps)
        reason = text_format(arena, "%s has had no gain since step %" PRId64, monitor->name,
                             monitor->best_step);
    Standing standing = run_standing(run, STATE_FINISHED, reason);
    if (!write_model(run) || !journal_note(run->journal, &run->line, &standing))
        return false;
    if (reason)
        job_tell(run->job, MESSAGE_NOTICE, "ending at step %" PRId64 ": %s", run->step, reason);
    return true;
}

/* The checkpoints that were waiting are good ones, whatever went wrong after them. */
static void salvage(Training *run)
{
    Job *job = run->job;
    Error fault = {0};
    if (!saver_flush(run->saver, &fault) && !text_equal(fault.message, job->error->message))
        job_tell(job, MESSAGE_PROBLEM, "%s", fault.message);
    const RunFolder *folder = &run->folder;
    if (folder->earlier)
        job_tell(job, MESSAGE_NOTICE, "the earlier run is kept in %s", folder->earlier);
    if (!folder->is_pending && folder_has(folder, RUN_LAST))
        job_tell(job, MESSAGE_NOTICE, "the last good checkpoint is %s",
                 folder_file(folder, job->arena, RUN_LAST));
}

/* ---- The whole ---- */

static bool open_journal(Training *run)
{
    Summary summary = {"model"};
    if (!summarize_model(run->model, &summary))
        return false;
    Standing standing = run_standing(run, STATE_RUNNING, NULL);
    run->page = page_new(run->job->arena, run->folder.path, &summary, run->config);
    run->journal = journal_open(run->job, &run->folder, run->page, &standing);
    return run->journal;
}

static void close_journal(Training *run, bool done)
{
    const char *pause = run->is_interrupted
                            ? "A signal stopped it with nothing lost; go on with --resume."
                            : "It reached its time_limit with nothing lost; go on with --resume.";
    Standing standing = !done ? run_standing(run, STATE_FAILED, run->job->error->message)
                        : run_is_over(run) ? run_standing(run, STATE_FINISHED, NULL)
                                           : run_standing(run, STATE_STOPPED, pause);
    journal_close(run->journal, &standing);
}

static bool carry_on(Training *run, const TrainOptions *options, double start, Trained *trained)
{
    Job *job = run->job;
    const Device *device = context_device(job->context);
    if (device->queue)
        job_tell(job, MESSAGE_NOTICE, "training on %s, %s", device->name, device->variant);
    if (job->team)
        job_tell(job, MESSAGE_NOTICE, "training on %d ranks", job->team->size);
    options->on_start();
    run->folder.config = run->config;
    bool leads = !team_is_led(job->team);
    if (leads && !open_journal(run))
        return false;
    if (leads)
        run->saver = saver_new(job->arena, &run->folder, !run->is_last_damaged,
                               run_is_sharded(run) ? job->team : NULL);
    double limit = run->recipe.time_limit;
    bool done = run_loop(run, options->watch, limit > 0 ? start + limit : INFINITY) &&
                damage_tell_of_others(job, run->train, run->valid) &&
                (run_is_over(run) ? finish(run, trained) : run_save(run, SAVE_NOW));
    if (!done && leads)
        salvage(run);
    if (!done)
        run_diagnose(run);
    if (leads)
        close_journal(run, done);
    trained->was_interrupted = run->is_interrupted;
    trained->step = run->step;
    trained->total_steps = run->recipe.total_steps;
    return done;
}

Config *train_read_config(Job *job, const char *path, Overrides *overrides)
{
    if (path_is_folder(path)) {
        fail_usage(job->error,
                   "%s is a folder, not a config; to fine-tune a model there, give a config that "
                   "names it in load()",
                   path);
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
