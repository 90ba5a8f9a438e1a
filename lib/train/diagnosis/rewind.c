/* Takes a run back to its latest checkpoint, or to its start. */
#include "train/run.h"

#include "model/adapters.h"
#include "model/state.h"

#include <string.h>

/* No checkpoint holds the sums of a step that is under way. */
static bool clear_machinery(Training *run)
{
    LIST_EACH (each, &run->model->store->slots) {
        Slot *slot = *each;
        if (slot->kind != SLOT_STATE || !slot->tensor.data)
            continue;
        if (!slot_prepare_write(slot, run->job->error))
            return false;
        memset(slot->tensor.data, 0, tensor_bytes(&slot->tensor));
    }
    return true;
}

/* Keeping a copy would cost every run its memory, so the model is made again. It is given the
 * schema, since the data may have come through a pipe. */
static bool restart_weights(Training *run, Job *job)
{
    const Recipe *recipe = &run->recipe;
    const StateDict *state = &run->model->state;
    int count = state->count - run->model->adapter_entries;
    Model *twin = model_new(job, NULL);
    twin->data.schema = run->model->data.schema;
    twin->data.is_learnt = true;
    if (!model_build(twin, run->model->config) ||
        (recipe->weights && !state_load_file(twin, recipe->weights, &recipe->reinit)) ||
        !language_initialize(job, twin->in))
        return false;
    if (twin->state.count != count || run_list_unlisted(run).count)
        return fail(job->error, "the model's first state cannot be made again");
    for (int i = 0; i < count; i++) {
        const Slot *first = twin->state.items[i].slot;
        Slot *slot = state->items[i].slot;
        Type type = tensor_type(&slot->tensor), first_type = tensor_type(&first->tensor);
        if (!first->tensor.data || !shape_equal(&type.shape, &first_type.shape))
            return fail(job->error, "the first %s cannot be made again", state->items[i].name);
        if (!slot->borrowed && !slot_copy(slot, &first->tensor, job->error))
            return false;
    }
    return adapters_initialize(run->model, job);
}

static bool restart(Training *run, Job *job)
{
    run->step = 0;
    run->line = (Metrics){0};
    run->monitor.best_step = run->monitor.stale = 0;
    average_restart(run->average);
    LIST_EACH (trainer, &run->trainers) {
        trainer->unsettled.step = 0;
        if (!stepper_restart(&trainer->stepper))
            return false;
    }
    return restart_weights(run, job);
}

bool run_rewind(Training *run)
{
    Job job = *run->job;
    job.arena = arena_new();
    Resumption found = {0};
    bool has_own_files = run->folder.is_claimed && !run->folder.is_pending;
    bool done = (!has_own_files || resumption_find(&job, job.arena, &run->folder, &found)) &&
                clear_machinery(run) &&
                (found.newest.checkpoint ? run_restore(run, &found.newest) : restart(run, &job));
    arena_free(job.arena);
    return done;
}
