/* Works out what made a run's numbers NaN or infinite, once they are. A step depends only on the
 * state before it, so it can be run again under culprit_find. A bad loss makes no update, so that
 * state is often at hand. Otherwise the run goes back to a checkpoint, and repeats its steps. */
#include "train/run.h"

#include "graph/ops.h"
#include "runtime/culprit.h"

#include <inttypes.h>

typedef struct {
    Training *run;
    Arena *arena;
    Divergence divergence;
    Slots watched;         /* the trained parameters, and any buffer that a search has ended at */
    int64_t searched_from; /* the first step that a replay searches; others are only watched */
    bool is_replaying;
    bool has_lead; /* which another replay would follow */
    const char *verdict;
} Inquiry;

static bool is_among(const Slots *slots, const Slot *slot)
{
    LIST_EACH (each, slots)
        if (*each == slot)
            return true;
    return false;
}

static bool is_updated(const Training *run, const Slot *slot)
{
    LIST_EACH (trainer, &run->trainers)
        LIST_EACH (update, &trainer->objective->graph->updates)
            if (update->slot == slot)
                return true;
    return false;
}

/* ---- Searching ---- */

/* A slot that training changes is no origin, but a lead. */
static void follow_slot(Inquiry *q, Slot *slot, int64_t step)
{
    bool is_watched = is_among(&q->watched, slot);
    if (!is_watched && !is_updated(q->run, slot))
        q->verdict = blame_start(q->arena, slot, 0);
    else if (is_watched && q->is_replaying) /* it was finite until an earlier phase */
        q->verdict = blame_update(q->arena, slot, step);
    else
        q->has_lead = true;
    if (!is_watched)
        LIST_PUSH(q->arena, &q->watched, slot);
}

/* Returns whether all went well: no error, and nothing found. */
static bool search(Inquiry *q, const Scene *scene, const Tensor *batch)
{
    Job *job = q->run->job;
    Culprit culprit;
    if (failed(job->error) ||
        !culprit_find(job->context, scene->graph, batch, &culprit, job->error))
        return false;
    if (culprit.value && culprit.value->slot)
        follow_slot(q, culprit.value->slot, scene->step);
    else if (culprit.value)
        q->verdict = blame_culprit(q->arena, scene, batch, &culprit);
    return !culprit.value;
}

static bool search_batch(void *context, Trainer *trainer, const Tensor *batch)
{
    Inquiry *q = context;
    Training *run = q->run;
    const Objective *objective = trainer->objective;
    Scene scene = {run->step + 1, stepper_expose(&trainer->stepper, objective, &q->watched),
                   objective->feeds, trainer->loader, run->recipe.arithmetic.precision};
    return search(q, &scene, batch);
}

static bool search_and_add(void *context, Trainer *trainer, const Tensor *batch)
{
    return search_batch(context, trainer, batch) && stepper_add_batch(&trainer->stepper, batch);
}

static void search_validation(Inquiry *q)
{
    Training *run = q->run;
    Scene scene = {run->step, .precision = run->recipe.arithmetic.precision};
    const Tensor *batch = evaluator_revisit(run->evaluator, &scene);
    average_swap(run->average);
    if (batch)
        search(q, &scene, batch);
    average_swap(run->average);
}

/* Among phases, the others have made updates since. */
static void search_in_place(Inquiry *q)
{
    Training *run = q->run;
    if (q->divergence.kind == DIVERGED_VALIDATION) {
        search_validation(q);
        return;
    }
    run->step = q->divergence.step - 1;
    if (q->divergence.kind != DIVERGED_LOSS || run->trainers.count > 1 ||
        run_visit_batches(run, run->trainers.items, search_batch, q))
        q->has_lead = true;
}

/* ---- Replaying ---- */

static Program *compile_watch(const Inquiry *q)
{
    Job *job = q->run->job;
    Graph *g = graph_new(q->arena, job->error);
    LIST_EACH (slot, &q->watched)
        graph_output(g, "alarm", graph_alarm(g, graph_slot(g, *slot)));
    return program_compile(q->arena, job->context, g, WEIGHTS_CHANGING, job->error);
}

/* The first of the watched slots that is not finite; or NULL. */
static const Slot *find_spoilt(const Inquiry *q, Program *watch, Tensor *alarms)
{
    Job *job = q->run->job;
    bool has_run = program_run(watch, job->context, NULL, alarms, job->error);
    for (int i = 0; has_run && i < q->watched.count; i++)
        if (tensor_get(&alarms[i], 0) != 0)
            return q->watched.items[i];
    return NULL;
}

static void replay(Inquiry *q)
{
    Training *run = q->run;
    Program *watch = compile_watch(q);
    Tensor *alarms = NEW_ARRAY(q->arena, Tensor, q->watched.count);
    const Slot *spoilt = watch ? find_spoilt(q, watch, alarms) : NULL;
    if (spoilt)
        q->verdict = blame_start(q->arena, spoilt, run->step);
    while (!spoilt && run->step < q->divergence.step) {
        bool searches = run->step + 1 >= q->searched_from;
        run->detour = (Detour){searches ? search_and_add : NULL, q};
        if (failed(run->job->error) || job_is_interrupted(run->job) || !run_repeat_step(run))
            return;
        spoilt = find_spoilt(q, watch, alarms);
        if (spoilt && searches) {
            q->verdict = blame_update(q->arena, spoilt, run->step);
        } else if (spoilt) {
            q->searched_from = run->step;
            q->has_lead = true;
        }
    }
}

static void say_nothing(MessageKind kind, const char *message)
{
}

/* Each replay ends in a verdict, an earlier step to search, or one more buffer to watch. */
static void follow_leads(Inquiry *q)
{
    Training *run = q->run;
    Job *job = run->job;
    void (*tell)(MessageKind, const char *) = job->tell;
    job->tell = say_nothing;
    while (q->has_lead && !failed(job->error) && run_rewind(run)) {
        if (!q->is_replaying)
            tell(MESSAGE_NOTICE,
                 text_format(q->arena,
                             "step %" PRId64 ": %s is not finite; repeating the steps from %" PRId64
                             " on, to find the cause",
                             q->divergence.step, q->divergence.what, run->step + 1));
        q->is_replaying = true;
        q->has_lead = false;
        replay(q);
    }
    job->tell = tell;
}

void run_diagnose(Training *run)
{
    if (run->divergence.step && run->job->team)
        error_append(run->job->error, "; a single process will find the cause");
    if (!run->divergence.step || run->job->team)
        return;
    Error *error = run->job->error, plain = *error;
    *error = (Error){0};
    /* The page tells of the run as it failed, and of no replay. */
    const Training stopped = *run;
    run->clerk = NULL;
    /* A bad update shows in the next step's loss, as a rule. */
    Inquiry q = {run, run->job->arena, run->divergence, run_list_trained(run),
                 .searched_from = run->divergence.step - 1};
    search_in_place(&q);
    follow_leads(&q);
    run->detour = stopped.detour;
    run->clerk = stopped.clerk;
    run->step = stopped.step;
    run->monitor = stopped.monitor;
    *error = q.verdict ? (Error){0} : plain;
    if (q.verdict)
        fail(error, "%s", q.verdict);
}
