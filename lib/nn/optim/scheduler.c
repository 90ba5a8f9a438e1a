/* The learning-rate schedules, each in closed form. */
#include "nn/family.h"
#include "nn/nn.h"
#include "nn/optim/class.h"

#include <math.h>

/* A stretch of a one-cycle schedule. It begins where the one before it ends. */
typedef struct {
    double end;
    double lr, momentum; /* at its end */
} Phase;

typedef struct {
    double initial_lr, max_lr, min_lr, base_momentum, max_momentum;
    bool linear, cycle_momentum;
    int phase_count;
    Phase phases[3];
} Cycle;

struct Scheduler {
    void (*seek)(const Scheduler *scheduler, Optimizer *optimizer, int64_t position);
    bool moves_each_step;
    int64_t last_position; /* 0 for a schedule without end */
    int64_t period;
    double gamma, eta_min;
    LIST(int64_t) milestones;
    const Cycle *cycle;
};

static const OpaqueClass scheduler_class = {"a scheduler such as StepLR(10)"};

static Object give_scheduler(Arguments *a, Scheduler scheduler)
{
    if (arg_int(a, "last_epoch") != -1)
        return refuse(a, "last_epoch must be -1; --resume continues a schedule");
    return object_opaque(&scheduler_class, arena_copy(a->arena, &scheduler, sizeof scheduler));
}

/* ---- Decay by a factor ---- */

static void seek_step(const Scheduler *scheduler, Optimizer *optimizer, int64_t position)
{
    int64_t decays = position / scheduler->period;
    optimizer_set_lr(optimizer,
                     optimizer_base_lr(optimizer) * pow(scheduler->gamma, (double)decays));
}

static Object step_lr(Arguments *a)
{
    return give_scheduler(a, (Scheduler){.seek = seek_step,
                                         .period = arg_int_from(a, "step_size", 1),
                                         .gamma = arg_real_in(a, "gamma", 0, INFINITY)});
}

static Object exponential_lr(Arguments *a)
{
    return give_scheduler(
        a,
        (Scheduler){.seek = seek_step, .period = 1, .gamma = arg_real_in(a, "gamma", 0, INFINITY)});
}

static void seek_milestones(const Scheduler *scheduler, Optimizer *optimizer, int64_t position)
{
    double lr = optimizer_base_lr(optimizer);
    LIST_EACH (milestone, &scheduler->milestones)
        if (*milestone >= 0 && *milestone <= position)
            lr *= scheduler->gamma;
    optimizer_set_lr(optimizer, lr);
}

static Object multi_step_lr(Arguments *a)
{
    Scheduler scheduler = {.seek = seek_milestones, .gamma = arg_real_in(a, "gamma", 0, INFINITY)};
    Sequence milestones = arg_items(a, "milestones");
    LIST_EACH (milestone, &milestones)
        LIST_PUSH(a->arena, &scheduler.milestones, object_as_int(a->in, *milestone, "a milestone"));
    return give_scheduler(a, scheduler);
}

/* ---- Annealing ---- */

static double anneal(double from, double to, double progress, bool linear)
{
    if (linear)
        return from + (to - from) * progress;
    return to + (from - to) / 2 * (cos(M_PI * progress) + 1);
}

static void seek_cosine(const Scheduler *scheduler, Optimizer *optimizer, int64_t position)
{
    double progress = (double)position / (double)scheduler->period;
    optimizer_set_lr(optimizer,
                     anneal(optimizer_base_lr(optimizer), scheduler->eta_min, progress, false));
}

static Object cosine_annealing_lr(Arguments *a)
{
    return give_scheduler(a, (Scheduler){.seek = seek_cosine,
                                         .period = arg_int_from(a, "T_max", 1),
                                         .eta_min = arg_real_in(a, "eta_min", 0, INFINITY)});
}

/* ---- One cycle ---- */

static void seek_cycle(const Scheduler *scheduler, Optimizer *optimizer, int64_t position)
{
    const Cycle *cycle = scheduler->cycle;
    Phase from = {0, cycle->initial_lr, cycle->max_momentum};
    const Phase *to = cycle->phases;
    while ((double)position > to->end && to < &cycle->phases[cycle->phase_count - 1])
        from = *to++;
    /* PyTorch divides by zero when a phase has no length. */
    double progress =
        to->end == from.end ? 1 : ((double)position - from.end) / (to->end - from.end);
    optimizer_set_lr(optimizer, anneal(from.lr, to->lr, progress, cycle->linear));
    if (cycle->cycle_momentum)
        optimizer_set_momentum(optimizer,
                               anneal(from.momentum, to->momentum, progress, cycle->linear));
}

static void note_cycle(const Cycle *cycle, Optimizer *optimizer)
{
    optimizer_note(optimizer, "initial_lr", cycle->initial_lr, true);
    optimizer_note(optimizer, "max_lr", cycle->max_lr, true);
    optimizer_note(optimizer, "min_lr", cycle->min_lr, true);
    if (cycle->cycle_momentum) {
        optimizer_note(optimizer, "max_momentum", cycle->max_momentum, false);
        optimizer_note(optimizer, "base_momentum", cycle->base_momentum, false);
    }
}

static int64_t cycle_length(Arguments *a)
{
    if (arg_given(a, "total_steps"))
        return arg_int_from(a, "total_steps", 1);
    if (!arg_given(a, "epochs") || !arg_given(a, "steps_per_epoch"))
        refuse(a, "OneCycleLR needs its length; add total_steps=total_steps");
    int64_t length = 1;
    if (__builtin_mul_overflow(arg_int_from(a, "epochs", 1), arg_int_from(a, "steps_per_epoch", 1),
                               &length))
        refuse(a, "epochs times steps_per_epoch is too large");
    return length;
}

static Object one_cycle_lr(Arguments *a)
{
    static const char *const strategies[] = {"cos", "linear", NULL};
    Cycle *cycle = NEW(a->arena, Cycle);
    cycle->max_lr = arg_real_in(a, "max_lr", 0, INFINITY);
    cycle->initial_lr = cycle->max_lr / arg_real(a, "div_factor");
    cycle->min_lr = cycle->initial_lr / arg_real(a, "final_div_factor");
    if (!(cycle->initial_lr >= 0 && cycle->min_lr >= 0 && isfinite(cycle->min_lr)))
        return refuse(a, "div_factor and final_div_factor must be greater than 0");
    cycle->base_momentum = arg_real_in(a, "base_momentum", 0, 1);
    cycle->max_momentum = arg_real_in(a, "max_momentum", 0, 1);
    cycle->linear = arg_choice(a, "anneal_strategy", strategies) == 1;
    cycle->cycle_momentum = arg_bool(a, "cycle_momentum");

    int64_t length = cycle_length(a);
    double rise = arg_real_in(a, "pct_start", 0, 1) * (double)length;
    Phase *phase = cycle->phases;
    *phase++ = (Phase){rise - 1, cycle->max_lr, cycle->base_momentum};
    if (arg_bool(a, "three_phase"))
        *phase++ = (Phase){2 * rise - 2, cycle->initial_lr, cycle->max_momentum};
    *phase++ = (Phase){(double)length - 1, cycle->min_lr, cycle->max_momentum};
    cycle->phase_count = (int)(phase - cycle->phases);
    return give_scheduler(a, (Scheduler){.seek = seek_cycle,
                                         .moves_each_step = true,
                                         .last_position = length,
                                         .cycle = cycle});
}

/* ---- The interface ---- */

const Scheduler *object_as_scheduler(Interpreter *in, Object object, const char *what)
{
    return object_as_opaque(in, object, what, &scheduler_class);
}

bool scheduler_moves_each_step(const Scheduler *scheduler)
{
    return scheduler->moves_each_step;
}

bool scheduler_start(const Scheduler *scheduler, Optimizer *optimizer, Error *error)
{
    if (scheduler->cycle)
        note_cycle(scheduler->cycle, optimizer);
    else
        optimizer_note(optimizer, "initial_lr", optimizer_base_lr(optimizer), true);
    return scheduler_seek(scheduler, optimizer, 0, error);
}

bool scheduler_seek(const Scheduler *scheduler, Optimizer *optimizer, int64_t position,
                    Error *error)
{
    if (scheduler->last_position > 0 && position > scheduler->last_position)
        return fail_usage(error,
                          "the schedule ends after %" PRId64 " steps, but the run is longer; give "
                          "the scheduler total_steps=total_steps",
                          scheduler->last_position);
    scheduler->seek(scheduler, optimizer, position);
    return true;
}

static const Native schedulers[] = {
    {"StepLR(step_size, gamma=0.1, last_epoch=-1)", step_lr},
    {"MultiStepLR(milestones, gamma=0.1, last_epoch=-1)", multi_step_lr},
    {"ExponentialLR(gamma, last_epoch=-1)", exponential_lr},
    {"CosineAnnealingLR(T_max, eta_min=0.0, last_epoch=-1)", cosine_annealing_lr},
    {"OneCycleLR(max_lr, total_steps=None, epochs=None, steps_per_epoch=None, pct_start=0.3, "
     "anneal_strategy='cos', cycle_momentum=True, base_momentum=0.85, max_momentum=0.95, "
     "div_factor=25.0, final_div_factor=1e4, three_phase=False, last_epoch=-1)",
     one_cycle_lr},
    {0},
};

const Table scheduler_tables[] = {{IN_OPTIM ".lr_scheduler", schedulers}, {0}};
