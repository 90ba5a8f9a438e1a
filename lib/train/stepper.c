/* Builds and runs the two programs of a step. */
#include "train/stepper.h"

#include "autograd/autograd.h"

#include <math.h>

static bool add_gradients(Stepper *stepper, Model *model, const Objective *objective)
{
    Arena *arena = stepper->job->arena;
    Graph *g = objective->graph;
    StateDict parameters = module_parameters(model->in, model->root);
    LIST(Value *) sources = {0};
    LIST(Trainable *) owners = {0};
    LIST_EACH (entry, &parameters)
        LIST_PUSH(arena, &stepper->parameters, (Trainable){entry->slot});
    LIST_EACH (member, &stepper->parameters) {
        if (parameter_requires_grad(model->in, member->parameter)) {
            LIST_PUSH(arena, &sources, graph_slot_before(g, member->parameter));
            LIST_PUSH(arena, &owners, member);
        }
    }
    Value **gradients = NEW_ARRAY(arena, Value *, sources.count);
    autograd_gradients(g, objective->loss, sources.count, sources.items, gradients);

    LIST(Slot *) bucket = {0};
    for (int i = 0; i < owners.count && !failed(g->error); i++) {
        if (!gradients[i])
            continue;
        const Slot *parameter = owners.items[i]->parameter;
        const Tensor *like = &parameter->tensor;
        Slot *slot = store_add(model->store, text_format(arena, "%s.grad", parameter->name),
                               SLOT_STATE, like->dtype, like->rank, like->sizes);
        graph_update(g, slot, gradients[i]);
        owners.items[i]->gradient = slot;
        LIST_PUSH(arena, &bucket, slot);
    }
    if (bucket.count == 0)
        return fail_at(
            g->error, stepper->recipe->loss.place,
            "the loss depends on no parameter of the model, so there is nothing to train");
    return !failed(g->error) && store_allocate(model->store, bucket.items, bucket.count, g->error);
}

/* A schedule that ends before the run does is found out now. */
static bool start_schedule(Stepper *stepper)
{
    const Recipe *recipe = stepper->recipe;
    const Scheduler *scheduler = recipe->scheduler;
    int64_t last = recipe->total_steps / recipe->scheduler_period;
    Error fault = {0};
    if (!scheduler || (scheduler_start(scheduler, stepper->optimizer, &fault) &&
                       scheduler_seek(scheduler, stepper->optimizer, last, &fault) &&
                       scheduler_seek(scheduler, stepper->optimizer, 0, &fault)))
        return true;
    return fail_at(stepper->job->error, recipe->scheduler_place, "%s", fault.message);
}

bool stepper_init(Stepper *stepper, Model *model, const Recipe *recipe, const Objective *objective)
{
    Job *job = model->job;
    *stepper = (Stepper){job, recipe};
    stepper->terms = NEW_ARRAY(job->arena, Tensor, objective->graph->outputs.count);
    if (!add_gradients(stepper, model, objective))
        return false;
    ParameterGroup group = {recipe->optimizer, stepper->parameters.count,
                            stepper->parameters.items};
    stepper->optimizer = optimizer_new(job->arena, model->store, 1, &group);
    if (!start_schedule(stepper))
        return false;
    Graph *update = graph_new(job->arena, job->error);
    optimizer_build(stepper->optimizer, update);
    if (failed(job->error))
        return false;
    stepper->gradients =
        program_compile(job->arena, job->context, objective->graph, WEIGHTS_CHANGING, job->error);
    if (stepper->gradients)
        stepper->update =
            program_compile(job->arena, job->context, update, WEIGHTS_CHANGING, job->error);
    return stepper->update != NULL;
}

bool stepper_gradients(Stepper *stepper, const Tensor *batch)
{
    Job *job = stepper->job;
    return program_run(stepper->gradients, job->context, batch, stepper->terms, job->error);
}

bool stepper_update(Stepper *stepper, int64_t step)
{
    Job *job = stepper->job;
    const Recipe *recipe = stepper->recipe;
    const Tensor *rates = optimizer_advance(stepper->optimizer);
    if (!program_run(stepper->update, job->context, rates, NULL, job->error))
        return false;
    return !recipe->scheduler || step % recipe->scheduler_period ||
           scheduler_seek(recipe->scheduler, stepper->optimizer, step / recipe->scheduler_period,
                          job->error);
}

static bool is_finite(const Tensor *tensor)
{
    enum { CHUNK = 1024 };
    float chunk[CHUNK];
    for (int64_t start = 0, count = tensor_count(tensor); start < count; start += CHUNK) {
        int64_t length = min_i64(CHUNK, count - start);
        dtype_convert(chunk, DTYPE_FLOAT32, 1, tensor_at(tensor, start), tensor->dtype, 1, length);
        bool finite = true;
        for (int64_t i = 0; i < length; i++)
            finite &= isfinite(chunk[i]) != 0;
        if (!finite)
            return false;
    }
    return true;
}

const char *stepper_find_nonfinite(const Stepper *stepper)
{
    LIST_EACH (member, &stepper->parameters)
        if (member->gradient && !is_finite(&member->parameter->tensor))
            return member->parameter->name;
    return NULL;
}
