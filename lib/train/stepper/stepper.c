/* Builds and runs the two programs of a step. */
#include "train/stepper/stepper.h"

#include "autograd/autograd.h"
#include "graph/collectives.h"
#include "graph/ops.h"
#include "model/adapters.h"
#include "passes/team.h"
#include "train/objective/divisor.h"
#include "train/stepper/rows.h"

#include <math.h>
#include <string.h>

/* By position among the parameters; NULL for those that get none. Those that are to be kept by rows
 * also fill their item of `lookups`. */
static Value **find_gradients(const Stepper *stepper, Model *model, const Recipe *recipe, Graph *g,
                              Value *loss, Lookups *lookups)
{
    int count = stepper->parameters.count;
    Values sources = {0};
    int *positions = NEW_ARRAY(g->arena, int, count);
    for (int i = 0; i < count; i++) {
        Slot *parameter = stepper->parameters.items[i].parameter;
        if (parameter_is_trained(model, recipe, stepper->phase, parameter)) {
            positions[sources.count] = i;
            LIST_PUSH(g->arena, &sources, graph_slot_before(g, parameter));
        }
    }
    Value **found = NEW_ARRAY(g->arena, Value *, sources.count);
    autograd_gradients(g, scaler_raise(stepper->scaler, g, loss), sources.count, sources.items,
                       found);
    Value **gradients = NEW_ARRAY(g->arena, Value *, count);
    for (int i = 0; i < sources.count; i++) {
        Lookups own;
        if (found[i] && rows_find(model, stepper->phase, sources.items[i]->slot, g, found[i], &own))
            lookups[positions[i]] =
                (Lookups){own.indices, scaler_lower(stepper->scaler, g, own.rows)};
        if (found[i] && stepper->job->team)
            found[i] = graph_sum_gradients(g, found[i], sources.items[i]->slot, recipe->compresses);
        gradients[positions[i]] = found[i] ? scaler_lower(stepper->scaler, g, found[i]) : NULL;
    }
    return gradients;
}

/* With no blend, the gradients replace what the bucket holds. */
static bool fill_bucket(Stepper *stepper, Store *store, Graph *g, Value *const *gradients,
                        const Lookups *lookups, const Blend *blend)
{
    bool has_lists = false;
    LIST(Slot *) bucket = {0};
    for (int i = 0; i < stepper->parameters.count && !failed(g->error); i++) {
        if (!gradients[i])
            continue;
        Trainable *member = &stepper->parameters.items[i];
        if (lookups[i].rows) {
            rows_add(g, member, lookups[i], blend);
            has_lists = true;
            continue;
        }
        const Tensor *like = &slot_own(member->parameter)->tensor;
        Slot *slot = store_add(store, text_format(g->arena, "%s.grad", member->parameter->name),
                               SLOT_STATE, like->dtype, like->rank, like->sizes);
        graph_update(g, slot, blend ? bucket_add(g, blend, slot, gradients[i]) : gradients[i]);
        slot->transient = true;
        member->gradient = slot;
        LIST_PUSH(g->arena, &bucket, slot);
    }
    if (bucket.count == 0 && has_lists)
        return !failed(g->error);
    if (bucket.count == 0)
        return fail_at(g->error, stepper->phase->loss->place,
                       "the loss depends on no parameter of the model, or only on frozen ones, so "
                       "there is nothing to train; freeze less, or have the loss use the output");
    return !failed(g->error) && store_allocate(store, bucket.items, bucket.count, g->error);
}

/* What the batch counts for among others: the divisor of its mean, or else its samples. */
static Value *weigh_batch(Graph *g, Value *divisor)
{
    Value *weight = divisor ? graph_reshape(g, divisor, (Shape){0})
                            : graph_size(g, value_dim(g->inputs.items[0], 0));
    return graph_cast(g, weight, DTYPE_FLOAT32);
}

/* This rank's part of the whole batch's loss, so that the ranks' gradients need only be added. A
 * share with no weight must give zeros, and not the NaNs of 0 / 0. */
static Value *share_loss(const Stepper *stepper, const Objective *objective, const Value *divisor,
                         Value *whole_weight)
{
    Graph *g = objective->graph;
    Value *has_weight = graph_cast(g, stepper->weight, DTYPE_BOOL);
    Value *share =
        stepper->tally.is_summed ? graph_scalar(g, 1) : graph_div(g, stepper->weight, whole_weight);
    share = graph_where(g, has_weight, share, graph_scalar(g, 0));
    return graph_mul(g, divisor ? divisor_guard(g, objective->loss, divisor) : objective->loss,
                     graph_detach(g, share));
}

static Program *compile(const Stepper *stepper, const Graph *g)
{
    Job *job = stepper->job;
    return failed(job->error)
               ? NULL
               : program_compile(job->arena, job->context, g, WEIGHTS_CHANGING, job->error);
}

static const Graph *recompute(const Stepper *stepper, const Objective *objective, const Graph *g)
{
    const Spans *spans = &objective->recomputed;
    return spans->count ? autograd_recompute(g, spans, stepper->backward) : g;
}

/* `total` is bucket_blend's, or NULL where a step has one batch. */
static Program *compile_gradients(Stepper *stepper, Model *model, const Recipe *recipe,
                                  const Objective *objective, Slot *total)
{
    Graph *g = objective->graph;
    NamedValue loss = g->outputs.items[0];
    stepper->loss = (NamedValue){text_format(g->arena, "the %s", loss.name), loss.value};
    Job *job = stepper->job;
    Value *divisor = divisor_find(g, objective->loss, objective->target.input);
    stepper->weight = weigh_batch(g, divisor);
    if (job->team)
        stepper->weight =
            graph_mul(g, stepper->weight, graph_slot(g, store_presence(model->store)));
    g->outputs.items[0].value = objective->loss; /* a search needs all its digits */
    Value *weight = tally_add(&stepper->tally, g, stepper->weight, job->team);
    Blend blend = total ? bucket_blend(g, total, weight, stepper->tally.is_summed) : (Blend){0};
    Value *minimised =
        job->team ? share_loss(stepper, objective, divisor, weight) : objective->loss;
    stepper->backward = g->nodes.count;
    Lookups *lookups = NEW_ARRAY(g->arena, Lookups, stepper->parameters.count);
    stepper->derivatives = find_gradients(stepper, model, recipe, g, minimised, lookups);
    if (!fill_bucket(stepper, model->store, g, stepper->derivatives, lookups,
                     total ? &blend : NULL))
        return NULL;
    const Graph *whole = recompute(stepper, objective, g);
    if (job->team)
        whole =
            pass_overlap(job->arena, pass_gather_shards(job->arena, whole, job->error), job->error);
    return compile(stepper, whole);
}

/* Where only the optimiser is sharded, each rank needs the others' updates. */
static void gather_parameters(const Stepper *stepper, Graph *g)
{
    LIST_EACH (member, &stepper->parameters) {
        Slot *slot = member->parameter;
        if (member->gradient && slot->shard && !slot->is_hollow)
            graph_update(g, slot, graph_gather(g, slot, graph_slot(g, slot->shard)));
    }
}

static Program *compile_update(const Stepper *stepper, Slot *total)
{
    Graph *g = graph_new(stepper->job->arena, stepper->job->error);
    rows_open(g, &stepper->parameters);
    Value *proceed =
        scaler_judge(stepper->scaler, g, &stepper->parameters, tally_is_sound(&stepper->tally, g));
    int judged = g->updates.count;
    if (stepper->phase->largest_norm > 0)
        bucket_clip(g, &stepper->parameters, stepper->phase->largest_norm);
    int clipped = g->updates.count - judged;
    optimizer_build(stepper->optimizer, g, proceed);
    gather_parameters(stepper, g);
    tally_close(&stepper->tally, g, proceed);
    if (total)
        graph_update(g, total, graph_full(g, (Shape){0}, DTYPE_FLOAT32, 0));
    /* Nothing but the optimiser reads the clipped gradients, so they are not stored. */
    for (int i = judged + clipped; i < g->updates.count; i++)
        g->updates.items[i - clipped] = g->updates.items[i];
    g->updates.count -= clipped;
    return compile(stepper, g);
}

/* A schedule that ends before the run does is found out now. */
static bool start_schedule(Stepper *stepper, int64_t total_steps)
{
    const Phase *phase = stepper->phase;
    const Scheduler *scheduler = phase->scheduler;
    int64_t last = total_steps / phase->scheduler_period;
    Error fault = {0};
    if (!scheduler || (scheduler_start(scheduler, stepper->optimizer, &fault) &&
                       scheduler_check(scheduler, stepper->optimizer, last, &fault)))
        return true;
    return fail_at(stepper->job->error, phase->scheduler_place, "%s", fault.message);
}

static bool check_search(const Recipe *recipe, const Phase *phase, Error *error)
{
    const char *key = section_entry(phase->groups, "groups")              ? "groups"
                      : phase->largest_norm > 0                           ? "clip_grad_norm"
                      : recipe->arithmetic.precision == PRECISION_FLOAT16 ? "precision = float16"
                                                                          : NULL;
    return !key || !optimizer_searches(phase->optimizer) ||
           fail_at(error, phase->section->place,
                   "LBFGS cannot go with %s; leave that out, or choose another optimizer", key);
}

bool stepper_init(Stepper *stepper, Model *model, const Recipe *recipe, const Phase *phase,
                  const Objective *objective)
{
    Job *job = model->job;
    *stepper = (Stepper){job, phase};
    if (!check_search(recipe, phase, job->error))
        return false;
    stepper->tally = tally_new(model->store, objective->graph->outputs.count,
                               loss_is_summed(phase->loss), recipe->accumulate > 1);
    if (recipe->arithmetic.precision == PRECISION_FLOAT16)
        stepper->scaler = scaler_new(model->store, job->error);
    StateDict parameters = model_parameters(model);
    LIST_EACH (entry, &parameters)
        LIST_PUSH(job->arena, &stepper->parameters, (Trainable){entry->slot});
    Slot *total = recipe->accumulate > 1
                      ? store_add(model->store, "accumulated", SLOT_STATE, DTYPE_FLOAT32, 0, NULL)
                      : NULL;
    stepper->gradients = compile_gradients(stepper, model, recipe, objective, total);
    if (stepper->gradients)
        stepper->optimizer = parameters_group(model, phase, &stepper->parameters);
    if (stepper->optimizer && start_schedule(stepper, recipe->total_steps))
        stepper->update = compile_update(stepper, total);
    return stepper->update != NULL;
}

bool stepper_add_batch(Stepper *stepper, const Tensor *batch)
{
    return program_run(stepper->gradients, stepper->job->context, batch, NULL, stepper->job->error);
}

bool stepper_update(Stepper *stepper, int64_t step)
{
    Job *job = stepper->job;
    const Phase *phase = stepper->phase;
    const Tensor *rates = optimizer_advance(stepper->optimizer);
    if (!program_run(stepper->update, job->context, rates, NULL, job->error) ||
        !slot_prefetch(stepper->tally.report, job->error))
        return false;
    return !phase->scheduler || step % phase->scheduler_period ||
           scheduler_seek(phase->scheduler, stepper->optimizer, step / phase->scheduler_period,
                          job->error);
}

bool stepper_settle(Stepper *stepper)
{
    if (!tally_read(&stepper->tally, stepper->job->error))
        return false;
    if (!stepper->tally.has_moved)
        optimizer_retreat(stepper->optimizer);
    return true;
}

/* An update with no weight moves nothing, but empties what batches add to. */
bool stepper_discard(Stepper *stepper, int64_t step)
{
    Slot *sums = stepper->tally.sums;
    if (!slot_prepare_write(sums, stepper->job->error))
        return false;
    memset(sums->tensor.data, 0, tensor_bytes(&sums->tensor));
    return stepper_update(stepper, step) && stepper_settle(stepper);
}

bool stepper_restart(Stepper *stepper)
{
    const Scheduler *scheduler = stepper->phase->scheduler;
    Error *error = stepper->job->error;
    optimizer_restart(stepper->optimizer);
    return (!stepper->scaler || scaler_restart(stepper->scaler, error)) &&
           (!scheduler || scheduler_start(scheduler, stepper->optimizer, error));
}

/* A batch with no weight counts for nothing, whatever it gives. */
static void expose(const Stepper *stepper, Graph *g, const char *name, Value *value)
{
    Value *zero = graph_scalar(g, 0);
    graph_output(g, name,
                 graph_where(g, graph_binary(g, SCALAR_EQUAL, stepper->weight, zero), zero, value));
}

const Graph *stepper_expose(const Stepper *stepper, const Objective *objective,
                            const Slots *watched)
{
    Graph *g = objective->graph;
    g->outputs.count = 0;
    expose(stepper, g, stepper->loss.name, stepper->loss.value);
    for (int i = 0; !stepper->scaler && i < stepper->parameters.count; i++) {
        const char *name = stepper->parameters.items[i].parameter->name;
        if (stepper->derivatives[i])
            expose(stepper, g, text_format(g->arena, "the gradient of %s", name),
                   stepper->derivatives[i]);
    }
    LIST_EACH (update, &g->updates)
        LIST_EACH (slot, watched)
            if (update->slot == *slot)
                graph_output(g, (*slot)->name ? (*slot)->name : "a buffer", update->value);
    return recompute(stepper, objective, g);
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
        if (member->gradient && !is_finite(&slot_own(member->parameter)->tensor))
            return member->parameter->name;
    return NULL;
}
