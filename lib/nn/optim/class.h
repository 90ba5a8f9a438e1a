/* What an optimiser class provides, and what the schedules may change. */
#pragma once

#include "lang/native.h"
#include "nn/optimizer.h"

/* The options of all the classes. Each class reads those that its signature names. */
typedef struct {
    double lr, weight_decay, eps;
    double momentum, dampening;
    double betas[2];
    bool nesterov, amsgrad, maximize, decoupled_weight_decay;
} Options;

enum { MAX_RATES = 8, MAX_STATE = 3 };

/* One parameter's step. The class replaces `parameter` and `state` with their new contents. */
typedef struct {
    const Options *options;
    Value *rates;           /* a vector of the parameter's dtype */
    Value *rate[MAX_RATES]; /* its items */
    Value *gradient;        /* already negated, to maximize */
    Value *parameter;
    Value *state[MAX_STATE]; /* zeros before the first step */
} Step;

typedef struct {
    const char *state_names[MAX_STATE];
    /* How many of those it keeps under these options. */
    int (*state_count)(const Options *options);
    bool saves_step;
    /* Rates are the numbers that may change from step to step. Steps count from 1. */
    int rate_count;
    void (*find_rates)(const Options *options, int64_t step, double *rates);
    void (*build)(Graph *g, Step *step);
} OptimizerClass;

struct OptimizerSpec {
    const OptimizerClass *optimizer_class;
    Options options;
    uint32_t named; /* a bit for each option that the class has */
};

/* Reads a constructor's arguments. A constructor may adjust the options before it returns them. */
OptimizerSpec *spec_new(Arguments *a, const OptimizerClass *optimizer_class);
Object spec_object(OptimizerSpec *spec);
/* Gives a class an option, at its zero, that its signature does not name. */
void spec_imply(OptimizerSpec *spec, const char *name);
bool spec_has(const OptimizerSpec *spec, const char *name);
/* The options as an item of a state_dict's "param_groups". */
Document *spec_save(Arena *arena, const OptimizerSpec *spec);

/* The learning rate that a schedule starts from: the first group's that is not 0, as configured. */
double optimizer_base_lr(const Optimizer *optimizer);
/* Puts `lr` in the place of that one. The groups keep their ratios. */
void optimizer_set_lr(Optimizer *optimizer, double lr);
/* Sets each group's momentum, or its first beta. */
void optimizer_set_momentum(Optimizer *optimizer, double momentum);
/* Has the state_dict give each group this entry, as a PyTorch scheduler needs in order to resume.
 * A learning rate is scaled by the group's ratio. */
void optimizer_note(Optimizer *optimizer, const char *name, double number, bool is_lr);
