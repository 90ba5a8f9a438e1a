/* ReduceLROnPlateau, the one schedule that follows the run and so has state to save. */
#include "nn/schedules/schedule.h"

#include <math.h>

typedef struct {
    Scheduler scheduler;
    double sign; /* 1 if lower is better, else -1 */
    double factor, threshold, min_lr, eps;
    bool relative;
    int64_t patience, cooldown;
} Plateau;

static void stay(const Scheduler *scheduler, Tick *tick)
{
}

static bool prepare(const Scheduler *scheduler, Optimizer *optimizer, Error *error)
{
    *optimizer_progress(optimizer) =
        (Progress){.best = ((const Plateau *)scheduler)->sign * INFINITY};
    return true;
}

static bool is_gain(const Plateau *plateau, double value, double best)
{
    double margin = plateau->sign * plateau->threshold;
    double bar = plateau->relative ? best * (1 - margin) : best - margin;
    return plateau->sign * value < plateau->sign * bar;
}

bool scheduler_maximizes(const Scheduler *scheduler)
{
    return ((const Plateau *)scheduler)->sign < 0;
}

void scheduler_observe(const Scheduler *scheduler, Optimizer *optimizer, double value)
{
    if (!scheduler->observes)
        return;
    const Plateau *plateau = (const Plateau *)scheduler;
    Progress *progress = optimizer_progress(optimizer);
    progress->position++;
    progress->bad_count++;
    if (is_gain(plateau, value, progress->best)) {
        progress->best = value;
        progress->bad_count = 0;
    }
    if (progress->cooldown > 0) {
        progress->cooldown--;
        progress->bad_count = 0;
    }
    if (progress->bad_count > plateau->patience) {
        double lr = fmax(progress->lr * plateau->factor, plateau->min_lr);
        if (progress->lr - lr > plateau->eps)
            optimizer_set_lr(optimizer, lr);
        progress->cooldown = plateau->cooldown;
        progress->bad_count = 0;
    }
}

/* The names are those of the state_dict of PyTorch's class, which can load this one. */
Document *scheduler_save(Arena *arena, const Scheduler *scheduler, const Optimizer *optimizer)
{
    if (!scheduler->observes)
        return NULL;
    const Progress *progress = optimizer_read_progress(optimizer);
    Document *saved = document_new(arena, DOCUMENT_DICT);
    document_put(arena, saved, "lr", document_float(arena, progress->lr));
    document_put(arena, saved, "best", document_float(arena, progress->best));
    document_put(arena, saved, "last_epoch", document_int(arena, progress->position));
    document_put(arena, saved, "num_bad_epochs", document_int(arena, progress->bad_count));
    document_put(arena, saved, "cooldown_counter", document_int(arena, progress->cooldown));
    return saved;
}

static bool load_count(const Document *saved, const char *name, int64_t *count)
{
    const Document *found = document_get(saved, name, DOCUMENT_INT);
    if (!found || found->integer < 0 || found->integer > INT64_MAX / 2)
        return false;
    *count = found->integer;
    return true;
}

bool scheduler_load(const Scheduler *scheduler, Optimizer *optimizer, const Document *saved,
                    Error *error)
{
    if (!scheduler->observes || !saved)
        return true;
    Progress *progress = optimizer_progress(optimizer);
    const Document *lr = document_get(saved, "lr", DOCUMENT_FLOAT);
    const Document *best = document_get(saved, "best", DOCUMENT_FLOAT);
    if (!lr || !best || !load_count(saved, "last_epoch", &progress->position) ||
        !load_count(saved, "num_bad_epochs", &progress->bad_count) ||
        !load_count(saved, "cooldown_counter", &progress->cooldown))
        return fail(error, "the scheduler's state is not that of a ReduceLROnPlateau");
    progress->best = best->real;
    optimizer_set_lr(optimizer, lr->real);
    return true;
}

static Object reduce_lr_on_plateau(Arguments *a)
{
    static const char *const modes[] = {"min", "max", NULL};
    static const char *const threshold_modes[] = {"rel", "abs", NULL};
    Plateau plateau = {{stay, prepare, .observes = true},
                       .sign = arg_choice(a, "mode", modes) == 0 ? 1 : -1,
                       .factor = arg_real(a, "factor"),
                       .threshold = arg_real_in(a, "threshold", 0, INFINITY),
                       .min_lr = arg_real_in(a, "min_lr", 0, INFINITY),
                       .eps = arg_real_in(a, "eps", 0, INFINITY),
                       .relative = arg_choice(a, "threshold_mode", threshold_modes) == 0,
                       .patience = arg_int_from(a, "patience", 0),
                       .cooldown = arg_int_from(a, "cooldown", 0)};
    if (!(plateau.factor >= 0 && plateau.factor < 1))
        return refuse(a, "factor must be at least 0 and less than 1, not %g", plateau.factor);
    return give_scheduler(a, &plateau.scheduler, sizeof plateau);
}

static const Native schedulers[] = {
    {"ReduceLROnPlateau(mode='min', factor=0.1, patience=10, threshold=1e-4, threshold_mode='rel', "
     "cooldown=0, min_lr=0, eps=1e-8)",
     reduce_lr_on_plateau},
    {0},
};

const Table plateau_tables[] = {{IN_LR_SCHEDULER, schedulers}, {0}};
