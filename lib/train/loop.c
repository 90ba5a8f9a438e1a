/* The training loop: steps, with the validations, lines and checkpoints that fall between them. */
#include "train/clerk.h"

#include "base/clock.h"

#include <inttypes.h>
#include <math.h>

enum { LARGE_STATE_BYTES = 16 << 20 };

static bool is_last_step(const Training *run)
{
    return run->step == run->recipe.total_steps;
}

static bool is_validated(const Training *run)
{
    return metrics_find(&run->line, "valid_loss");
}

bool run_is_over(const Training *run)
{
    return (is_last_step(run) || monitor_has_given_up(&run->monitor)) && run->line.count &&
           (!run->evaluator || is_validated(run));
}

Standing run_standing(const Training *run, RunState state, const char *reason)
{
    int64_t steps = run->step - run->first_step;
    return (Standing){state,
                      reason,
                      run->step,
                      run->recipe.total_steps,
                      run->recipe.steps_per_epoch,
                      run->evaluator ? run->monitor.best_step : 0,
                      steps > 0 ? (clock_seconds() - run->began_at) / (double)steps : 0};
}

/* ---- Checkpoints ---- */

static bool is_new_best(const Training *run)
{
    return run->monitor.best_step == run->step && run->saved_best != run->step;
}

/* The loss shows a bad update only at the next step, which would be too late. */
static bool fetch_sound_state(Training *run)
{
    if (!store_fetch(run->model->store, run->job->error))
        return false;
    LIST_EACH (trainer, &run->trainers) {
        const char *spoilt = stepper_find_nonfinite(&trainer->stepper);
        if (spoilt)
            return run_diverged(run, (Divergence){DIVERGED_WEIGHT, run->step, spoilt});
    }
    return true;
}

static bool save(Training *run, bool as_last, Haste haste)
{
    if (as_last && !run->evaluator)
        run->monitor.best_step = run->step;
    unsigned roles = (as_last ? ROLE_LAST : 0) | (is_new_best(run) ? ROLE_BEST : 0);
    if (roles & ROLE_BEST)
        run->saved_best = run->step;
    if (roles && (!run_settle(run) || (clerk_needs_state(run) && !fetch_sound_state(run))))
        return false;
    return clerk_save(run, roles, haste);
}

bool run_save(Training *run, Haste haste)
{
    return save(run, true, haste);
}

/* On the CPU a copy adds to the memory that training itself needs, and the thread that writes it
 * takes a processor from the kernels. */
static bool shuns_copies(const Training *run)
{
    size_t bytes = 0;
    LIST_EACH (entry, &run->model->state)
        bytes += tensor_bytes(&entry->slot->tensor);
    return run_is_sharded(run) ||
           (bytes >= LARGE_STATE_BYTES && !context_device(run->job->context)->queue);
}

static bool save_if_due(Training *run, const News *news)
{
    int64_t every = run->recipe.checkpoint_every;
    bool is_asked = every ? run->step % every == 0 : news->is_unsaved_long;
    bool ends_epoch = !every && run->step % run->recipe.steps_per_epoch == 0;
    bool is_due = (is_asked || ends_epoch) && run->step > run->first_step;
    if ((is_due || is_new_best(run)) && shuns_copies(run)) {
        if (news->is_rested)
            return save(run, is_due, SAVE_NOW);
        is_due &= is_asked || is_new_best(run);
    }
    return save(run, is_due, is_asked ? SAVE_SOON : SAVE_AT_LEISURE);
}

/* ---- Lines of metrics ---- */

/* With phases, "loss" is the sum of theirs, and "lr" is the first one's. */
void run_report(Training *run, Metrics *line)
{
    Arena *arena = run->scratch;
    int total = line->count;
    if (run->recipe.phases.items[0].loss->name)
        LIST_PUSH(arena, line, (Metric){"loss"});
    LIST_EACH (trainer, &run->trainers) {
        const char *name = trainer->stepper.phase->loss->name;
        int first = line->count;
        means_take(&trainer->unlogged, arena, line);
        if (name) {
            line->items[total].value += line->items[first].value;
            LIST_PUSH(arena, line, (Metric){text_format(arena, "%s_lr", name), trainer->rate});
        }
    }
    LIST_PUSH(arena, line, (Metric){"lr", run->trainers.items[0].rate});
}

/* One that is interrupted leaves no trace, and is made again when the run resumes. */
static bool validate(Training *run)
{
    Error *error = run->job->error;
    average_swap(run->average);
    bool is_done = evaluator_run(run->evaluator, run->step);
    average_swap(run->average);
    run->is_interrupted |= !is_done && !failed(error);
    if (!is_done)
        return !failed(error) || error_prefix(error, "validating at step %" PRId64, run->step);
    evaluator_report(run->evaluator, VALID_PREFIX, run->scratch, &run->line);
    if (!isfinite(metrics_find(&run->line, "valid_loss")->value))
        return run_diverged(run, (Divergence){DIVERGED_VALIDATION, run->step, VALIDATION_LOSS});
    double score = monitor_observe(&run->monitor, run->step, &run->line);
    clerk_show_confusion(run, run->step);
    LIST_EACH (trainer, &run->trainers)
        if (trainer->stepper.phase->scheduler)
            scheduler_observe(trainer->stepper.phase->scheduler, trainer->stepper.optimizer, score);
    return true;
}

static bool lacks_validation(const Training *run)
{
    bool is_due = is_last_step(run) || monitor_has_given_up(&run->monitor) ||
                  run->step % run->recipe.valid_every == 0;
    return run->evaluator && is_due && !is_validated(run);
}

/* Adds to the step's line whatever is due and is not there: a checkpoint may bring a part of it. */
static bool complete_line(Training *run)
{
    Metrics *line = &run->line;
    bool validates = lacks_validation(run);
    bool logs = validates || is_last_step(run) || run->step % run->recipe.log_every == 0;
    if ((logs || run->step == run->first_step + 1) && !run_settle(run))
        return false;
    if (logs && line->count == 0) {
        LIST_PUSH(run->scratch, line, (Metric){"step", (double)run->step, true});
        LIST_PUSH(run->scratch, line, (Metric){"epoch", (double)run_epoch(run), true});
        run_report(run, line);
    }
    return !validates || validate(run);
}

/* ---- The loop ---- */

static void show(const Training *run, Progress *progress, void (*watch)(const Progress *))
{
    progress->loss = 0;
    LIST_EACH (trainer, &run->trainers)
        progress->loss += trainer->loss;
    progress->validated = is_validated(run) ? &run->line : NULL;
    progress->is_last = run_is_over(run);
    /* Whoever reads our messages may have stopped too, and the checkpoint comes first. */
    if (watch && run->step > run->first_step && !job_is_interrupted(run->job))
        watch(progress);
}

static bool advance(Training *run, Progress *progress)
{
    arena_clear(run->scratch);
    run->line = (Metrics){0};
    return run_step(run, progress);
}

bool run_repeat_step(Training *run)
{
    return (run->step == 0 || complete_line(run)) && advance(run, &(Progress){0});
}

bool run_loop(Training *run, void (*watch)(const Progress *))
{
    const Recipe *recipe = &run->recipe;
    Progress progress = {.total_steps = recipe->total_steps,
                         .epochs = ceil_div(recipe->total_steps, recipe->steps_per_epoch)};
    run->began_at = clock_seconds();
    if (run->step == 0 && !advance(run, &progress))
        return false;
    while (complete_line(run)) {
        show(run, &progress, watch);
        if (run_is_over(run) || lacks_validation(run))
            return true;
        Standing standing = run_standing(run, STATE_RUNNING, NULL);
        News news;
        if (!clerk_note(run, &standing) || !clerk_tell_news(run, &news))
            return false;
        /* However short the time, a run gains a step by it. */
        if (run->step > run->first_step && (run->is_interrupted || news.is_out_of_time))
            return true;
        if (!save_if_due(run, &news) || !advance(run, &progress))
            return false;
    }
    return false;
}
