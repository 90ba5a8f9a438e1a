/* Takes one step of a run, and learns afterwards how it went. */
#include "train/driven.h"

#include <inttypes.h>
#include <math.h>

/* After so many halvings the first scale of the loss is 2^-16, and overflow is no explanation. */
enum { HOPELESS_SKIPS = 32 };

bool run_diverged(Training *run, Divergence divergence)
{
    run->divergence = divergence;
    return fail(run->job->error,
                "step %" PRId64 ": %s is not finite; lower the learning rate, or "
                "look for NaNs in the data%s",
                divergence.step, divergence.what, blame_range(run->recipe.arithmetic.precision));
}

/* Gives an error its step, and one of memory its cure. */
static bool fail_in_step(const Training *run, int64_t step)
{
    Error *error = run->job->error;
    if (error->kind == ERROR_MEMORY)
        error_append(error,
                     "; lower data.batch_size, and raise train.accumulate to make up for it, or "
                     "name modules in train.recompute");
    return error_prefix(error, "step %" PRId64, step);
}

/* Loss scaling skips a step in silence, which would hide gradients that are never finite. */
static void count_skips(Training *run, Trainer *trainer, int64_t step)
{
    trainer->skips = trainer->stepper.tally.has_moved ? 0 : trainer->skips + 1;
    if (trainer->skips == min_i64(HOPELESS_SKIPS, run->recipe.total_steps))
        job_tell(run->job, MESSAGE_NOTICE,
                 "step %" PRId64 ": no update from step %" PRId64 " on, as the gradients are not "
                 "finite in float16; set train.precision to bfloat16, or look for NaNs in them",
                 step, step - trainer->skips + 1);
}

/* Learns how a phase's last step went, if that is not known yet. */
static bool settle(Training *run, Trainer *trainer)
{
    const StepTally *tally = &trainer->stepper.tally;
    int64_t step = trainer->unsettled.step;
    trainer->unsettled.step = 0;
    if (!step)
        return true;
    if (!stepper_settle(&trainer->stepper))
        return fail_in_step(run, step);
    trainer->loss = tally->terms[0];
    if (!isfinite(trainer->loss))
        return run_diverged(run, (Divergence){DIVERGED_LOSS, step, trainer->stepper.loss.name});
    if (tally->weight != 0) {
        means_add(&trainer->unlogged, tally->terms, (double)trainer->unsettled.samples);
        count_skips(run, trainer, step);
    } else if (!run->has_skipped) {
        job_tell(run->job, MESSAGE_NOTICE,
                 "step %" PRId64 ": every target is ignored, so this step, and any like it, makes "
                 "no update",
                 step);
        run->has_skipped = true;
    }
    return true;
}

bool run_settle(Training *run)
{
    LIST_EACH (trainer, &run->trainers)
        if (!settle(run, trainer))
            return false;
    return true;
}

bool run_visit_batches(Training *run, Trainer *trainer, BatchVisitor *visit, void *context)
{
    const Recipe *recipe = &run->recipe;
    int64_t epoch = run->step / recipe->steps_per_epoch;
    int64_t first = run_first_position(run);
    int64_t end = min_i64(first + recipe->accumulate, run->batches);
    for (int64_t position = first; position < end; position++) {
        const Tensor *batch = loader_batch(trainer->loader, epoch, position);
        if (!batch)
            return false;
        Share share = loader_share(trainer->loader);
        store_set_random_key(run->model->store, run->batching.seed, run->step,
                             position * run->batching.batch_size + share.first);
        if (run->job->team)
            store_set_presence(run->model->store, share.count > 0);
        if (!visit(context, trainer, batch))
            return false;
    }
    return true;
}

/* One phase's part of a step. */
typedef struct {
    Training *run;
    Trainer *trainer;
    int64_t samples;
} Turn;

static bool add_batch(void *context, Trainer *trainer, const Tensor *batch)
{
    Turn *turn = context;
    const Detour *detour = &turn->run->detour;
    turn->samples += loader_length(trainer->loader);
    if (detour->visit)
        return detour->visit(detour->context, trainer, batch);
    return stepper_add_batch(&trainer->stepper, batch) ||
           fail_in_step(turn->run, turn->run->step + 1);
}

static bool add_batches(void *context)
{
    Turn *turn = context;
    Training *run = turn->run;
    turn->samples = run->supply ? run->supply->count : 0;
    return run->supply ? driven_add_batches(run, turn->trainer) || fail_in_step(run, run->step + 1)
                       : run_visit_batches(run, turn->trainer, add_batch, turn);
}

/* The step before is settled only once this one's batches are queued, so a GPU never runs dry. */
static bool take_phase(Training *run, Trainer *trainer)
{
    trainer->rate = optimizer_lr(trainer->stepper.optimizer);
    Turn turn = {run, trainer};
    if (!add_batches(&turn) || !settle(run, trainer))
        return false;
    trainer->unsettled.step = run->step + 1;
    trainer->unsettled.samples = turn.samples;
    return (stepper_update(&trainer->stepper, run->step + 1) || fail_in_step(run, run->step + 1)) &&
           stepper_search(&trainer->stepper, add_batches, &turn);
}

bool run_step(Training *run, Progress *progress)
{
    LIST_EACH (trainer, &run->trainers)
        if (!take_phase(run, trainer))
            return false;
    progress->samples += run->trainers.items[0].unsettled.samples;
    progress->step = ++run->step;
    progress->epoch = run_epoch(run);
    return average_update(run->average);
}
