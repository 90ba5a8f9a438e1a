/* The inside of an optimiser: its groups, and their members' state. */
#pragma once

#include "nn/optim/lbfgs.h"

typedef struct {
    Trainable trainable;
    bool has_state;         /* false until the step is built */
    Slot *state[MAX_STATE]; /* NULL where it is not kept */
} Member;

typedef struct {
    OptimizerSpec spec; /* as the schedule has left it */
    double ratio;       /* of its learning rate to the base one */
    LIST(Member) members;
    double rates[MAX_RATES];
    double earlier_rates[MAX_RATES]; /* those of the step before */
} Group;

typedef struct {
    const char *name;
    double number;
    bool is_lr;
} Note;

struct Optimizer {
    Arena *arena;
    Store *store;
    const OptimizerClass *method;
    LIST(Group) groups;
    LIST(Note) notes;
    Tensor *inputs; /* each group's rates */
    double base_lr;
    int64_t steps;
    Progress progress;
    Lbfgs *lbfgs; /* NULL for the other classes */
};
