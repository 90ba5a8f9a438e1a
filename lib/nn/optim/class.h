/* What an optimiser class provides, and what the schedules may change. */
#pragma once

#include "lang/native.h"
#include "nn/optimizer.h"

/* The options of all the classes. Each class reads those that its signature names. */
typedef struct {
    double lr, weight_decay, eps;
    double momentum, dampening, momentum_decay;
    double betas[2], alpha, rho;
    double lr_decay, initial_accumulator_value;
    double lambd, t0;
    double etas[2], step_sizes[2];
    double beta2_decay, d, eps_pair[2]; /* Adafactor's eps; NaN stands for None */
    double ns_coefficients[3];
    int64_t ns_steps;
    const char *adjust_lr_fn; /* NULL for None */
    int64_t max_iter, max_eval, history_size;
    double tolerance_grad, tolerance_change;
    const char *line_search_fn; /* NULL for None */
    bool nesterov, amsgrad, centered, maximize, decoupled_weight_decay;
} Options;

enum { MAX_RATES = 8, MAX_CARRIED = 2, MAX_STATE = 3 };

/* One parameter's step. The class replaces `parameter` and `state` with their new contents. */
typedef struct {
    const Options *options;
    const Slot *slot;       /* the parameter's */
    Value *rates;           /* a vector of the parameter's dtype */
    Value *rate[MAX_RATES]; /* its items */
    Value *proceed;         /* optimizer_build's, for an op that can heed it for nothing */
    Value *gradient;        /* already negated, to maximize */
    Value *parameter;
    Value *state[MAX_STATE]; /* zeros before the first step; NULL where it is not kept */
} Step;

typedef struct {
    const char *state_names[MAX_STATE];
    /* Whether that item of the state is kept for a parameter. `like` starts as the parameter, and
     * its sizes may be changed. Without this function every item is kept. */
    bool (*keeps)(const Options *options, int item, Tensor *like);
    bool needs_whole_tensors;                  /* an element's step depends on other elements */
    RowUse (*row_use)(const Options *options); /* NULL stands for ROWS_USELESS */
    bool has_int_step;                         /* in the state_dict, where others have a tensor */
    bool omits_step;                           /* from the state_dict */
    /* In PyTorch, Adagrad has its state from the start, and for every parameter. */
    bool starts_with_state;
    /* Rates are the numbers that may change from step to step. Steps count from 1. The first rates
     * may have names: those are carried over to the next step, and saved as float32 state. */
    int rate_count;
    const char *carried_names[MAX_CARRIED];
    void (*find_rates)(const Options *options, int64_t step, double *rates);
    void (*build)(Graph *g, Step *step); /* NULL for L-BFGS */
} OptimizerClass;

struct OptimizerSpec {
    const OptimizerClass *optimizer_class;
    Options options;
    uint64_t named;      /* a bit for each option that the class has */
    Arguments made_with; /* the constructor's call */
};

/* The constructor of a class whose options need no more than their own ranges checked. The row's
 * data are the class. */
Object new_optimizer(Arguments *a);
/* Reads a constructor's arguments. A constructor may adjust the options before it returns them. */
OptimizerSpec *spec_new(Arguments *a, const OptimizerClass *optimizer_class);
Object spec_object(OptimizerSpec *spec);
/* Gives a class an option, at its zero, that its signature does not name. */
void spec_imply(OptimizerSpec *spec, const char *name);
bool spec_has(const OptimizerSpec *spec, const char *name);
/* The options as an item of a state_dict's "param_groups". */
Document *spec_save(Arena *arena, const OptimizerSpec *spec);

/* How far a schedule has got. */
typedef struct {
    int64_t position;
    double lr;
    /* ReduceLROnPlateau's own. */
    double best;
    int64_t bad_count, cooldown;
} Progress;

Progress *optimizer_progress(Optimizer *optimizer);
const Progress *optimizer_read_progress(const Optimizer *optimizer);
/* The learning rate that a schedule starts from: the first group's that is not 0, as configured. */
double optimizer_base_lr(const Optimizer *optimizer);
/* Puts `lr` in the place of that one. The groups keep their ratios. */
void optimizer_set_lr(Optimizer *optimizer, double lr);
/* Sets each group's momentum, or its first beta. It is false if the class has neither. */
bool optimizer_set_momentum(Optimizer *optimizer, double momentum);
/* Has the state_dict give each group this entry, as a PyTorch scheduler needs in order to resume.
 * A learning rate is scaled by the group's ratio. */
void optimizer_note(Optimizer *optimizer, const char *name, double number, bool is_lr);
