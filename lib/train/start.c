/* Claims a run's folder, and puts the run at its start or at the folder's newest checkpoint. */
#include "train/run.h"

#include "base/path.h"
#include "model/runs.h"
#include "train/checkpoint/changes.h"
#include "train/journal/journal.h"

#include <inttypes.h>
#include <string.h>

/* ---- Starting afresh ---- */

static const char *folder_path(Arena *arena, const Config *config, const TrainOptions *options)
{
    if (options->folder)
        return options->folder;
    return folder_default(arena,
                          path_exists(config->name) ? path_stem(arena, config->name) : "run");
}

static bool claim(Training *run, Job *job, const Config *config, const TrainOptions *options)
{
    const char *path = folder_path(job->arena, config, options);
    const char *second = text_format(job->arena, "%s-2", path);
    if (!options->folder && options->earlier == EARLIER_RESUMED && path_is_folder(second))
        job_tell(job, MESSAGE_NOTICE, "--resume takes %s; for a later run, add -o %s or the like",
                 path, second);
    if (options->folder || options->earlier != EARLIER_REFUSED)
        return folder_claim(&run->folder, job->arena, path, options->earlier, job->error);
    if (!folder_claim_next(&run->folder, job->arena, path, job->error))
        return false;
    if (!text_equal(run->folder.path, path))
        job_tell(job, MESSAGE_NOTICE,
                 "%s is taken, so this run is in %s; to resume it, add --resume -o %s", path,
                 run->folder.path, run->folder.path);
    return true;
}

/* Weights that come from the run being replaced are kept, and the config names the copy. */
static bool keep_weights(Training *run, Config *config)
{
    Arena *arena = run->job->arena;
    Error *error = run->job->error;
    const char *weights = run->recipe.weights && run->folder.is_pending
                              ? runs_resolve(arena, run->recipe.weights, error)
                              : NULL;
    const char *kept = weights ? folder_keep_weights(&run->folder, weights) : NULL;
    if (kept) {
        const char *quoted = object_repr(run->model->in, object_string(kept));
        config_override(config, text_format(arena, "train.weights=%s", quoted), error);
        run->config = config_text(arena, config);
    }
    return !failed(error);
}

/* ---- Resuming ---- */

static bool check_dataset(const Training *run, const Saved *saved, const char *key,
                          const DataPrint *now)
{
    DataPrint was;
    if (!run_recall_data(saved, key, &was) ||
        (was.samples == now->samples && was.hash == now->hash))
        return true;
    const char *difference =
        was.samples == now->samples
            ? "it has as many samples, but others"
            : text_format(run->scratch, "it had %" PRId64 " samples, and has %" PRId64, was.samples,
                          now->samples);
    return fail_usage(run->job->error,
                      "data.%s is not the data that the run in %s began with: %s; put it back, or "
                      "start a run in another folder with train.weights=%s",
                      key, run->folder.path, difference, saved->name);
}

/* A new fraction in data.valid alters the training set too, but is itself to blame. */
static bool check_data(const Training *run, const Saved *saved, const Changes *changes)
{
    if (changes_of_key(changes, "data", "valid") &&
        !check_dataset(run, saved, "valid", &run->valid_print))
        return false;
    return check_dataset(run, saved, "train", &run->train_print) &&
           check_dataset(run, saved, "valid", &run->valid_print);
}

/* The best score so far would be set against scores of another kind. */
static bool check_monitored(const Training *run, const Changes *changes)
{
    const char *name = run->monitor.name;
    const Change *change = text_starts_with(name, VALID_PREFIX)
                               ? changes_of_key(changes, "metrics", name + strlen(VALID_PREFIX))
                               : NULL;
    return !change ||
           fail_at(run->job->error, change->entry->place,
                   "%s, but the run in %s chose its best weights by that metric; put it back, and "
                   "give the new one another name",
                   change->words, run->folder.path);
}

static bool check_length(const Training *run, const Changes *changes)
{
    const Section *section = config_section(run->model->config, "train");
    const Entry *steps = section_entry(section, "steps");
    const Entry *length = steps ? steps : section_entry(section, "epochs");
    int64_t total = run->recipe.total_steps;
    if (run->first_step > total)
        return fail_at(run->job->error, length->place,
                       "train.%s ends the run at step %" PRId64 ", but %s is at step %" PRId64
                       " already; raise it, or give another folder",
                       length->key, total, run->folder.path, run->first_step);
    const Change *rule = changes_of_kind(changes, KEY_RULE);
    if (run->first_step == total && rule)
        return fail_at(run->job->error, length->place,
                       "train.%s has changed, but the run in %s has no step left to apply it to; "
                       "raise train.%s, or give another folder",
                       rule->entry->key, run->folder.path, length->key);
    return true;
}

/* Without its file, the best score would only keep worse weights from being saved. */
static void check_best(Training *run)
{
    Monitor *monitor = &run->monitor;
    if (monitor->best_step == run->saved_best || monitor->best_step == run->step)
        return;
    job_tell(run->job, MESSAGE_WARNING,
             "the best weights, of step %" PRId64 ", are lost; the best from here on will stand in",
             monitor->best_step);
    monitor->best_step = 0;
}

static bool take_up(Training *run, const Resumption *resumption, const Changes *changes)
{
    run->saved_best = resumption->best_step;
    run->has_new_rule = changes_of_kind(changes, KEY_RULE) != NULL;
    run->is_last_damaged = resumption->is_last_damaged;
    if (!check_data(run, &resumption->newest, changes) || !check_length(run, changes) ||
        !check_monitored(run, changes) || !run_restore(run, &resumption->newest))
        return false;
    check_best(run);
    job_tell(run->job, MESSAGE_NOTICE, "resuming %s after step %" PRId64 " of %" PRId64,
             run->folder.path, run->step, run->recipe.total_steps);
    LIST_EACH (change, changes)
        job_tell(run->job, MESSAGE_NOTICE, "%s", change->words);
    return true;
}

/* A finished run may have had its checkpoints removed, and then config.ini speaks for it. */
static bool find_changes(Job *job, const RunFolder *folder, const Saved *saved,
                         const Config *config, Changes *changes)
{
    File file;
    const Config *before = NULL;
    if (saved->checkpoint)
        before = config_parse(job->arena, text_copy(job->arena, saved->name),
                              text_copy(job->arena, saved->config), job->error);
    else if (file_read(job->arena, folder_file(folder, job->arena, RUN_CONFIG), &file, job->error))
        before = config_of_file(job->arena, &file, job->error);
    return before && recipe_check_keys(config, job->error) &&
           changes_find(job, before, config, folder->path, changes);
}

/* A run that was killed before its first checkpoint leaves a log. So do other programs. */
static bool start_over(Job *job, const RunFolder *folder)
{
    if (!folder_has_logged(folder))
        return true;
    if (!folder_has(folder, RUN_CONFIG) && !folder->earlier)
        return fail(job->error,
                    "%s has a " RUN_METRICS " but no run to resume; give --force to replace it, or "
                    "another folder",
                    folder->path);
    job_tell(job, MESSAGE_WARNING, "%s has no checkpoint, so the run and its log start again",
             folder->path);
    return true;
}

/* Sets `last_line` if there is nothing to do; the data is then not even opened. */
static bool look_back(Training *run, Job *job, const Config *config, const Resumption *resumption,
                      Changes *changes, const char **last_line)
{
    const RunFolder *folder = &run->folder;
    const Saved *saved = &resumption->newest;
    if (!saved->checkpoint && !folder_has(folder, RUN_BYTECODE))
        return start_over(job, folder);
    if (!find_changes(job, folder, saved, config, changes))
        return false;
    bool may_have_work = resumption->is_last_damaged || changes_of_kind(changes, KEY_LENGTH) ||
                         changes_of_kind(changes, KEY_RULE) || changes_of_kind(changes, KEY_DATA);
    if (!may_have_work && folder_has(folder, RUN_BYTECODE))
        *last_line = journal_last_line(job->arena, folder);
    run->first_step = saved->step;
    return saved->checkpoint || *last_line ||
           fail(job->error,
                "%s has a model but no checkpoint to go on from; give --force to replace it, or "
                "another folder",
                folder->path);
}

/* ---- The whole ---- */

static DataPrint print_of(const Dataset *dataset)
{
    return dataset ? (DataPrint){dataset->count, dataset_fingerprint(dataset)} : (DataPrint){0};
}

static bool prepare(Training *run, Job *job, const Config *config)
{
    if (!run_prepare(run, job, config))
        return false;
    run->train_print = print_of(run->train);
    run->valid_print = print_of(run->valid);
    return run_compare_inputs(run) && store_settle_shards(run->model->store, job->error);
}

/* A new run gets no folder until its config has passed. */
static bool start_leading(Training *run, Job *job, Config *config, const TrainOptions *options,
                          Arena *saved, const char **last_line)
{
    Resumption resumption = {0};
    Changes changes = {0};
    if (options->earlier == EARLIER_RESUMED &&
        !(claim(run, job, config, options) &&
          resumption_find(job, saved, &run->folder, &resumption) &&
          look_back(run, job, config, &resumption, &changes, last_line)))
        return false;
    /* The weights to start from may be among the files that the claim puts back. */
    if (options->earlier == EARLIER_REPLACED &&
        path_is_folder(folder_path(job->arena, config, options)) &&
        !claim(run, job, config, options))
        return false;
    if (!run_share_resumption(run, job, saved, &resumption, last_line) || *last_line)
        return !failed(job->error);
    if (!prepare(run, job, config) || !(run->folder.is_claimed || claim(run, job, config, options)))
        return false;
    bool done = resumption.newest.checkpoint ? take_up(run, &resumption, &changes)
                                             : keep_weights(run, config);
    return done && run_share_standing(run);
}

static bool start_following(Training *run, Job *job, const Config *config, Arena *saved,
                            const char **last_line)
{
    Resumption resumption = {0};
    if (!run_share_resumption(run, job, saved, &resumption, last_line) || *last_line)
        return !failed(job->error);
    if (!prepare(run, job, config) || !run_share_standing(run))
        return false;
    int64_t best_step = run->monitor.best_step;
    bool done = !resumption.newest.checkpoint || run_restore(run, &resumption.newest);
    run->monitor.best_step = best_step;
    return done;
}

/* The checkpoints are let go of before the first step, or their room on the disk would stay taken.
 */
bool run_start(Training *run, Job *job, Config *config, const TrainOptions *options,
               const char **last_line)
{
    if (options->folder && text_equal(options->folder, "-"))
        return fail_usage(job->error,
                          "a run is a folder, and cannot go to standard output; give -o DIR");
    Arena *saved = arena_adopt(job->arena, arena_new());
    bool done =
        run_compare_configs(job, config, options) &&
        (team_is_led(job->team) ? start_following(run, job, config, saved, last_line)
                                : start_leading(run, job, config, options, saved, last_line));
    if (done)
        arena_clear(saved);
    return done;
}
