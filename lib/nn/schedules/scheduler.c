/* Runs a schedule, and makes schedules of other schedules. */
#include "nn/nn.h"
#include "nn/schedules/schedule.h"

#include <math.h>

static const OpaqueClass scheduler_class = {"a scheduler such as StepLR(10)"};

Object give_scheduler(Arguments *a, const Scheduler *scheduler, size_t size)
{
    if (arg_given(a, "last_epoch") && arg_int(a, "last_epoch") != -1)
        return refuse(a, "last_epoch must be -1; --resume continues a schedule");
    return object_opaque(&scheduler_class, arena_copy(a->arena, scheduler, size));
}

const Scheduler *object_as_scheduler(Interpreter *in, Object object, const char *what)
{
    return object_as_opaque(in, object, what, &scheduler_class);
}

Callback arg_callback(Arguments *a, const char *name)
{
    Object function = arg(a, name);
    if (function.kind != OBJECT_FUNCTION)
        object_refuse(a->in, function, name, "one function, such as lambda epoch: 0.95 ** epoch");
    Graph *scratch = graph_new(a->arena, a->g->error);
    scratch->place = a->g->place;
    return (Callback){a->in, function, scratch, text_format(a->arena, "the result of %s", name)};
}

double callback_run(const Callback *callback, int64_t position, Error *error)
{
    /* Each call is a trace, so that evaluation is bounded by the call and not by the run. */
    Interpreter *in = callback->in;
    callback->scratch->error = error;
    interpreter_begin_trace(in, callback->scratch, MODE_EVALUATION);
    Object result = interpreter_call(in, callback->function, OBJECTS(object_int(position)));
    double factor = object_as_real(in, result, callback->name);
    if (!isfinite(factor))
        interpreter_fail(in, "%s is %g at %" PRId64, callback->name, factor, position);
    interpreter_end_trace(in);
    return factor;
}

/* ---- Schedules of schedules ---- */

/* The group's "initial_lr" once the schedule has been constructed. */
static double initial_lr_after(const Scheduler *scheduler, double before)
{
    return scheduler->claim == INITIAL_LR_IMPOSED ? scheduler->initial_lr : before;
}

static bool prepare_parts(const Scheduler *scheduler, Optimizer *optimizer, Error *error)
{
    LIST_EACH (part, &scheduler->parts)
        if ((*part)->prepare && !(*part)->prepare(*part, optimizer, error))
            return false;
    return true;
}

static Scheduler arg_parts(Arguments *a)
{
    Scheduler whole = {.prepare = prepare_parts};
    Sequence items = arg_items(a, "schedulers");
    if (items.count == 0)
        refuse(a, "%s needs at least one scheduler", a->name);
    LIST_EACH (item, &items) {
        const Scheduler *part = object_as_scheduler(a->in, *item, "an item of schedulers");
        if (!part)
            break;
        if (part->observes)
            refuse(a, "ReduceLROnPlateau cannot be a part of %s; use it alone", a->name);
        if (whole.parts.count == 0 && part->claim != INITIAL_LR_KEPT) {
            whole.claim = INITIAL_LR_OFFERED;
            whole.initial_lr = part->initial_lr;
        }
        whole.moves_each_step |= part->moves_each_step;
        LIST_PUSH(a->arena, &whole.parts, part);
    }
    return whole;
}

static void tick_chain(const Scheduler *chain, Tick *tick)
{
    LIST_EACH (part, &chain->parts) {
        tick->initial_lr = initial_lr_after(*part, tick->initial_lr);
        (*part)->tick(*part, tick);
    }
}

static Object chained_scheduler(Arguments *a)
{
    Scheduler chain = arg_parts(a);
    chain.tick = tick_chain;
    return give_scheduler(a, &chain, sizeof chain);
}

typedef struct {
    Scheduler scheduler;
    LIST(int64_t) starts; /* of the parts */
} Succession;

static void tick_succession(const Scheduler *scheduler, Tick *tick)
{
    const Succession *succession = (const Succession *)scheduler;
    Tick inner = *tick;
    const Scheduler *current = scheduler->parts.items[0];
    double last_initial_lr = tick->initial_lr;
    for (int i = 0; i < scheduler->parts.count; i++) {
        last_initial_lr = initial_lr_after(scheduler->parts.items[i], last_initial_lr);
        if (succession->starts.items[i] <= tick->position) {
            current = scheduler->parts.items[i];
            inner.position = tick->position - succession->starts.items[i];
            inner.initial_lr = last_initial_lr;
        }
    }
    if (tick->position == 0)
        inner.lr = last_initial_lr;
    else if (inner.position == 0 && !current->continues)
        inner.lr = inner.initial_lr;
    current->tick(current, &inner);
    tick->lr = inner.lr;
    tick->momentum = inner.momentum;
}

static Object sequential_lr(Arguments *a)
{
    Succession succession = {arg_parts(a)};
    succession.scheduler.tick = tick_succession;
    Sequence milestones = arg_items(a, "milestones");
    if (milestones.count != succession.scheduler.parts.count - 1)
        return refuse(a, "SequentialLR needs one milestone between each two schedulers: %d, not %d",
                      succession.scheduler.parts.count - 1, milestones.count);
    int64_t start = 0;
    LIST_PUSH(a->arena, &succession.starts, start);
    LIST_EACH (milestone, &milestones) {
        int64_t previous = start;
        start = object_as_int(a->in, *milestone, "a milestone");
        if (start < max_i64(previous, 1))
            return refuse(a, "the milestones must be at least 1, and in order");
        LIST_PUSH(a->arena, &succession.starts, start);
    }
    return give_scheduler(a, &succession.scheduler, sizeof succession);
}

/* ---- Running ---- */

bool scheduler_moves_each_step(const Scheduler *scheduler)
{
    return scheduler->moves_each_step;
}

bool scheduler_observes(const Scheduler *scheduler)
{
    return scheduler->observes;
}

static double first_initial_lr(const Scheduler *scheduler, const Optimizer *optimizer)
{
    return scheduler->claim == INITIAL_LR_KEPT ? optimizer_base_lr(optimizer)
                                               : scheduler->initial_lr;
}

static Tick tick_at(const Scheduler *scheduler, Optimizer *optimizer, int64_t position,
                    Error *error)
{
    double initial_lr = first_initial_lr(scheduler, optimizer);
    Tick tick = {.position = position,
                 .is_first = position == 0,
                 .initial_lr = initial_lr,
                 .lr = position == 0 ? initial_lr : optimizer_progress(optimizer)->lr,
                 .momentum = NAN,
                 .error = error};
    scheduler->tick(scheduler, &tick);
    return tick;
}

static bool move_to(const Scheduler *scheduler, Optimizer *optimizer, int64_t position,
                    Error *error)
{
    Tick tick = tick_at(scheduler, optimizer, position, error);
    if (failed(error))
        return false;
    optimizer_progress(optimizer)->position = position;
    optimizer_set_lr(optimizer, tick.lr);
    if (!isnan(tick.momentum))
        optimizer_set_momentum(optimizer, tick.momentum);
    return true;
}

bool scheduler_start(const Scheduler *scheduler, Optimizer *optimizer, Error *error)
{
    if (!scheduler->observes)
        optimizer_note(optimizer, "initial_lr", first_initial_lr(scheduler, optimizer), true);
    return (!scheduler->prepare || scheduler->prepare(scheduler, optimizer, error)) &&
           move_to(scheduler, optimizer, 0, error);
}

bool scheduler_check(const Scheduler *scheduler, Optimizer *optimizer, int64_t last_position,
                     Error *error)
{
    tick_at(scheduler, optimizer, last_position, error);
    return !failed(error);
}

bool scheduler_seek(const Scheduler *scheduler, Optimizer *optimizer, int64_t position,
                    Error *error)
{
    const Progress *progress = optimizer_progress(optimizer);
    if (scheduler->observes)
        return true;
    if (position < progress->position && !scheduler_start(scheduler, optimizer, error))
        return false;
    while (progress->position < position)
        if (!move_to(scheduler, optimizer, progress->position + 1, error))
            return false;
    return true;
}

static const Native schedulers[] = {
    {"SequentialLR(schedulers, milestones, last_epoch=-1)", sequential_lr},
    {"ChainedScheduler(schedulers)", chained_scheduler},
    {0},
};

const Table scheduler_tables[] = {{IN_LR_SCHEDULER, schedulers}, {0}};
