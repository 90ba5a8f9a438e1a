/* The schedules that multiply the learning rate by a factor. */
#include "nn/schedules/schedule.h"

#include <math.h>

typedef struct {
    Scheduler scheduler;
    double factor, end_factor, power, length;
    int64_t period;
    LIST(int64_t) milestones;
    Callback lr_lambda;
} Decay;

static Object give_decay(Arguments *a, void (*tick)(const Scheduler *, Tick *), Decay decay)
{
    decay.scheduler.tick = tick;
    return give_scheduler(a, &decay.scheduler, sizeof decay);
}

static double arg_gamma(Arguments *a)
{
    return arg_real_in(a, "gamma", 0, INFINITY);
}

/* ---- At intervals ---- */

static void tick_step(const Scheduler *scheduler, Tick *tick)
{
    const Decay *decay = (const Decay *)scheduler;
    if (tick->position > 0 && tick->position % decay->period == 0)
        tick->lr *= decay->factor;
}

static Object step_lr(Arguments *a)
{
    return give_decay(a, tick_step,
                      (Decay){.period = arg_int_from(a, "step_size", 1), .factor = arg_gamma(a)});
}

static Object exponential_lr(Arguments *a)
{
    return give_decay(a, tick_step, (Decay){.period = 1, .factor = arg_gamma(a)});
}

static void tick_milestones(const Scheduler *scheduler, Tick *tick)
{
    const Decay *decay = (const Decay *)scheduler;
    LIST_EACH (milestone, &decay->milestones)
        if (*milestone == tick->position)
            tick->lr *= decay->factor;
}

static Object multi_step_lr(Arguments *a)
{
    Decay decay = {.factor = arg_gamma(a)};
    Sequence milestones = arg_items(a, "milestones");
    LIST_EACH (milestone, &milestones)
        LIST_PUSH(a->arena, &decay.milestones, object_as_int(a->in, *milestone, "a milestone"));
    return give_decay(a, tick_milestones, decay);
}

/* ---- For total_iters positions ---- */

/* A factor that is divided out again later. */
static double arg_first_factor(Arguments *a, const char *name)
{
    double factor = arg_real(a, name);
    if (!(factor > 0 && factor <= 1))
        refuse(a, "%s must be greater than 0 and at most 1, not %g", name, factor);
    return factor;
}

static void tick_constant(const Scheduler *scheduler, Tick *tick)
{
    const Decay *decay = (const Decay *)scheduler;
    if (tick->position == 0)
        tick->lr *= decay->factor;
    else if (tick->position == decay->period)
        tick->lr /= decay->factor;
}

static Object constant_lr(Arguments *a)
{
    return give_decay(a, tick_constant,
                      (Decay){.factor = arg_first_factor(a, "factor"),
                              .period = arg_int_from(a, "total_iters", 1)});
}

static void tick_linear(const Scheduler *scheduler, Tick *tick)
{
    const Decay *decay = (const Decay *)scheduler;
    double position = (double)tick->position, rise = decay->end_factor - decay->factor;
    if (position == 0)
        tick->lr *= decay->factor;
    else if (position <= decay->length)
        tick->lr *= 1 + rise / (decay->length * decay->factor + (position - 1) * rise);
}

static Object linear_lr(Arguments *a)
{
    return give_decay(a, tick_linear,
                      (Decay){.factor = arg_first_factor(a, "start_factor"),
                              .end_factor = arg_real_in(a, "end_factor", 0, 1),
                              .length = arg_real_in(a, "total_iters", 1, INFINITY)});
}

static void tick_polynomial(const Scheduler *scheduler, Tick *tick)
{
    const Decay *decay = (const Decay *)scheduler;
    double left = decay->length - (double)tick->position;
    if (tick->position > 0 && left >= 0)
        tick->lr *= pow(left / (left + 1), decay->power);
}

static Object polynomial_lr(Arguments *a)
{
    return give_decay(a, tick_polynomial,
                      (Decay){.length = arg_real_in(a, "total_iters", 1, INFINITY),
                              .power = arg_real_in(a, "power", 0, INFINITY)});
}

/* ---- By the user's function ---- */

static void tick_lambda(const Scheduler *scheduler, Tick *tick)
{
    const Decay *decay = (const Decay *)scheduler;
    tick->lr = tick->initial_lr * callback_run(&decay->lr_lambda, tick->position, tick->error);
}

static Object lambda_lr(Arguments *a)
{
    return give_decay(a, tick_lambda, (Decay){.lr_lambda = arg_callback(a, "lr_lambda")});
}

static void tick_multiplicative(const Scheduler *scheduler, Tick *tick)
{
    const Decay *decay = (const Decay *)scheduler;
    if (!tick->is_first)
        tick->lr *= callback_run(&decay->lr_lambda, tick->position, tick->error);
}

static Object multiplicative_lr(Arguments *a)
{
    return give_decay(a, tick_multiplicative,
                      (Decay){{.continues = true}, .lr_lambda = arg_callback(a, "lr_lambda")});
}

static const Native schedulers[] = {
    {"StepLR(step_size, gamma=0.1, last_epoch=-1)", step_lr},
    {"MultiStepLR(milestones, gamma=0.1, last_epoch=-1)", multi_step_lr},
    {"ExponentialLR(gamma, last_epoch=-1)", exponential_lr},
    {"ConstantLR(factor=1 / 3, total_iters=5, last_epoch=-1)", constant_lr},
    {"LinearLR(start_factor=1 / 3, end_factor=1.0, total_iters=5, last_epoch=-1)", linear_lr},
    {"PolynomialLR(total_iters=5, power=1.0, last_epoch=-1)", polynomial_lr},
    {"LambdaLR(lr_lambda, last_epoch=-1)", lambda_lr},
    {"MultiplicativeLR(lr_lambda, last_epoch=-1)", multiplicative_lr},
    {0},
};

const Table decay_tables[] = {{IN_LR_SCHEDULER, schedulers}, {0}};
