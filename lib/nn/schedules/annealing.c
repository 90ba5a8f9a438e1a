/* The schedules that glide between learning rates: cosines, cycles and SWALR. */
#include "nn/schedules/schedule.h"

#include <math.h>

static double anneal(double from, double to, double progress, bool linear)
{
    if (linear)
        return from + (to - from) * progress;
    return to + (from - to) / 2 * (cos(M_PI * progress) + 1);
}

static bool arg_is_linear(Arguments *a)
{
    static const char *const strategies[] = {"cos", "linear", NULL};
    return arg_choice(a, "anneal_strategy", strategies) == 1;
}

static double arg_lr(Arguments *a, const char *name)
{
    return arg_real_in(a, name, 0, INFINITY);
}

/* ---- Towards one learning rate ---- */

typedef struct {
    Scheduler scheduler;
    double length, growth, last_lr;
    bool linear;
} Glide;

/* Moves the distance to last_lr in the curve's proportion, so that other factors in it remain. */
static void glide_on(const Glide *glide, Tick *tick, double position)
{
    double left = anneal(1, 0, position / glide->length, glide->linear);
    double left_before = anneal(1, 0, (position - 1) / glide->length, glide->linear);
    tick->lr = glide->last_lr + (tick->lr - glide->last_lr) * left / left_before;
}

static void tick_cosine(const Scheduler *scheduler, Tick *tick)
{
    const Glide *glide = (const Glide *)scheduler;
    double position = (double)tick->position;
    if (position == 0)
        return;
    /* The curve rises again from its foot, where there is no distance to take a proportion of. */
    if (fmod(position - 1 - glide->length, 2 * glide->length) == 0)
        tick->lr += anneal(0, tick->initial_lr - glide->last_lr, 1 / glide->length, false);
    else
        glide_on(glide, tick, position);
}

static Object cosine_annealing_lr(Arguments *a)
{
    Glide glide = {{tick_cosine},
                   .length = arg_real_in(a, "T_max", 1, INFINITY),
                   .last_lr = arg_lr(a, "eta_min")};
    return give_scheduler(a, &glide.scheduler, sizeof glide);
}

static void tick_restarts(const Scheduler *scheduler, Tick *tick)
{
    const Glide *glide = (const Glide *)scheduler;
    double position = (double)tick->position, length = glide->length;
    if (glide->growth == 1)
        position = fmod(position, length);
    while (position >= length) {
        position -= length;
        length *= glide->growth;
    }
    tick->lr = anneal(tick->initial_lr, glide->last_lr, position / length, false);
}

static Object cosine_annealing_warm_restarts(Arguments *a)
{
    Glide glide = {{tick_restarts},
                   .length = (double)arg_int_from(a, "T_0", 1),
                   .growth = (double)arg_int_from(a, "T_mult", 1),
                   .last_lr = arg_lr(a, "eta_min")};
    return give_scheduler(a, &glide.scheduler, sizeof glide);
}

static void tick_swa(const Scheduler *scheduler, Tick *tick)
{
    const Glide *glide = (const Glide *)scheduler;
    if ((double)tick->position >= glide->length)
        tick->lr = glide->last_lr;
    else if (tick->position > 0)
        glide_on(glide, tick, (double)tick->position);
}

static bool prepare_swa(const Scheduler *scheduler, Optimizer *optimizer, Error *error)
{
    optimizer_note(optimizer, "swa_lr", ((const Glide *)scheduler)->last_lr, true);
    return true;
}

static Object swa_lr(Arguments *a)
{
    Glide glide = {{tick_swa, prepare_swa, .continues = true},
                   .length = (double)arg_int_from(a, "anneal_epochs", 0),
                   .last_lr = arg_lr(a, "swa_lr"),
                   .linear = arg_is_linear(a)};
    return give_scheduler(a, &glide.scheduler, sizeof glide);
}

/* ---- Cycles, in which momentum falls as the learning rate rises ---- */

typedef struct {
    bool cycles;
    double base, max;
} Momentum;

static Momentum arg_momentum(Arguments *a)
{
    return (Momentum){arg_bool(a, "cycle_momentum"), arg_real_in(a, "base_momentum", 0, 1),
                      arg_real_in(a, "max_momentum", 0, 1)};
}

static bool prepare_momentum(const Momentum *momentum, Optimizer *optimizer, Error *error)
{
    if (!momentum->cycles)
        return true;
    optimizer_note(optimizer, "max_momentum", momentum->max, false);
    optimizer_note(optimizer, "base_momentum", momentum->base, false);
    return optimizer_set_momentum(optimizer, momentum->max) ||
           fail_usage(
               error,
               "the optimizer has no momentum to cycle; give the scheduler cycle_momentum=False");
}

typedef enum { TRIANGULAR, TRIANGULAR2, EXP_RANGE } CyclicMode;

typedef struct {
    Scheduler scheduler;
    double max_lr, up, down, gamma;
    CyclicMode mode;
    Callback scale_fn;
    bool scales_by_cycle;
    Momentum momentum;
} Cyclic;

static double cyclic_scale(const Cyclic *cyclic, const Tick *tick, double cycles_done)
{
    if (cyclic->scale_fn.in)
        return callback_run(&cyclic->scale_fn,
                            cyclic->scales_by_cycle ? (int64_t)cycles_done + 1 : tick->position,
                            tick->error);
    if (cyclic->mode == EXP_RANGE)
        return pow(cyclic->gamma, (double)tick->position);
    return cyclic->mode == TRIANGULAR2 ? pow(0.5, cycles_done) : 1;
}

static void tick_cyclic(const Scheduler *scheduler, Tick *tick)
{
    const Cyclic *cyclic = (const Cyclic *)scheduler;
    double length = cyclic->up + cyclic->down, along = fmod((double)tick->position, length);
    double height = along <= cyclic->up ? along / cyclic->up : (length - along) / cyclic->down;
    height *= cyclic_scale(cyclic, tick, floor((double)tick->position / length));
    tick->lr = anneal(scheduler->initial_lr, cyclic->max_lr, height, true);
    if (cyclic->momentum.cycles)
        tick->momentum = anneal(cyclic->momentum.max, cyclic->momentum.base, height, true);
}

static bool prepare_cyclic(const Scheduler *scheduler, Optimizer *optimizer, Error *error)
{
    return prepare_momentum(&((const Cyclic *)scheduler)->momentum, optimizer, error);
}

static Object cyclic_lr(Arguments *a)
{
    static const char *const modes[] = {"triangular", "triangular2", "exp_range", NULL};
    static const char *const scale_modes[] = {"cycle", "iterations", NULL};
    Cyclic cyclic = {{tick_cyclic, prepare_cyclic, .moves_each_step = true,
                      .claim = INITIAL_LR_OFFERED, .initial_lr = arg_lr(a, "base_lr")},
                     .max_lr = arg_lr(a, "max_lr"),
                     .up = arg_real_in(a, "step_size_up", 1, INFINITY),
                     .gamma = arg_real_in(a, "gamma", 0, INFINITY),
                     .mode = (CyclicMode)arg_choice(a, "mode", modes),
                     .scales_by_cycle = arg_choice(a, "scale_mode", scale_modes) == 0,
                     .momentum = arg_momentum(a)};
    cyclic.down =
        arg_given(a, "step_size_down") ? arg_real_in(a, "step_size_down", 0, INFINITY) : cyclic.up;
    if (arg_given(a, "scale_fn"))
        cyclic.scale_fn = arg_callback(a, "scale_fn");
    return give_scheduler(a, &cyclic.scheduler, sizeof cyclic);
}

/* A leg of a one-cycle schedule. It begins where the one before it ends. */
typedef struct {
    double end;
    double lr, momentum; /* at its end */
} Leg;

typedef struct {
    Scheduler scheduler;
    double max_lr, min_lr;
    int64_t length;
    bool linear;
    Momentum momentum;
    int leg_count;
    Leg legs[3];
} OneCycle;

static void tick_one_cycle(const Scheduler *scheduler, Tick *tick)
{
    const OneCycle *cycle = (const OneCycle *)scheduler;
    if (tick->position > cycle->length)
        fail_usage(tick->error,
                   "the schedule ends after %" PRId64
                   " steps, but the run is longer; give the scheduler total_steps=total_steps",
                   cycle->length);
    double position = (double)tick->position;
    Leg from = {0, scheduler->initial_lr, cycle->momentum.max};
    const Leg *to = cycle->legs;
    while (position > to->end && to < &cycle->legs[cycle->leg_count - 1])
        from = *to++;
    /* PyTorch divides by zero when a leg has no length. */
    double progress = to->end == from.end ? 1 : (position - from.end) / (to->end - from.end);
    tick->lr = anneal(from.lr, to->lr, progress, cycle->linear);
    if (cycle->momentum.cycles)
        tick->momentum = anneal(from.momentum, to->momentum, progress, cycle->linear);
}

static bool prepare_one_cycle(const Scheduler *scheduler, Optimizer *optimizer, Error *error)
{
    const OneCycle *cycle = (const OneCycle *)scheduler;
    optimizer_note(optimizer, "initial_lr", scheduler->initial_lr, true);
    optimizer_note(optimizer, "max_lr", cycle->max_lr, true);
    optimizer_note(optimizer, "min_lr", cycle->min_lr, true);
    return prepare_momentum(&cycle->momentum, optimizer, error);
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
    double max_lr = arg_lr(a, "max_lr"), initial_lr = max_lr / arg_real(a, "div_factor");
    OneCycle cycle = {{tick_one_cycle, prepare_one_cycle, .moves_each_step = true,
                       .claim = INITIAL_LR_IMPOSED, .initial_lr = initial_lr},
                      .max_lr = max_lr,
                      .min_lr = initial_lr / arg_real(a, "final_div_factor"),
                      .length = cycle_length(a),
                      .linear = arg_is_linear(a),
                      .momentum = arg_momentum(a)};
    if (!(initial_lr >= 0 && cycle.min_lr >= 0 && isfinite(cycle.min_lr)))
        return refuse(a, "div_factor and final_div_factor must be greater than 0");

    double rise = arg_real_in(a, "pct_start", 0, 1) * (double)cycle.length;
    Leg *leg = cycle.legs;
    *leg++ = (Leg){rise - 1, max_lr, cycle.momentum.base};
    if (arg_bool(a, "three_phase"))
        *leg++ = (Leg){2 * rise - 2, initial_lr, cycle.momentum.max};
    *leg++ = (Leg){(double)cycle.length - 1, cycle.min_lr, cycle.momentum.max};
    cycle.leg_count = (int)(leg - cycle.legs);
    return give_scheduler(a, &cycle.scheduler, sizeof cycle);
}

static const Native schedulers[] = {
    {"CosineAnnealingLR(T_max, eta_min=0.0, last_epoch=-1)", cosine_annealing_lr},
    {"CosineAnnealingWarmRestarts(T_0, T_mult=1, eta_min=0.0, last_epoch=-1)",
     cosine_annealing_warm_restarts},
    {"CyclicLR(base_lr, max_lr, step_size_up=2000, step_size_down=None, mode='triangular', "
     "gamma=1.0, scale_fn=None, scale_mode='cycle', cycle_momentum=True, base_momentum=0.8, "
     "max_momentum=0.9, last_epoch=-1)",
     cyclic_lr},
    {"OneCycleLR(max_lr, total_steps=None, epochs=None, steps_per_epoch=None, pct_start=0.3, "
     "anneal_strategy='cos', cycle_momentum=True, base_momentum=0.85, max_momentum=0.95, "
     "div_factor=25.0, final_div_factor=1e4, three_phase=False, last_epoch=-1)",
     one_cycle_lr},
    {0},
};

static const Native swa_schedulers[] = {
    {"SWALR(swa_lr, anneal_epochs=10, anneal_strategy='cos', last_epoch=-1)", swa_lr},
    {0},
};

const Table annealing_tables[] = {
    {IN_LR_SCHEDULER, schedulers}, {IN_OPTIM ".swa_utils", swa_schedulers}, {0}};
