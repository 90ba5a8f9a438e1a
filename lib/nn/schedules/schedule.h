/* What a class of schedule provides. As in PyTorch, each works out a learning rate from the one
 * before it, which is what lets them be chained. */
#pragma once

#include "nn/family.h"
#include "nn/optim/class.h"
#include "nn/scheduler.h"

#define IN_LR_SCHEDULER IN_OPTIM ".lr_scheduler"

/* One call of scheduler.step(), or the one that a constructor makes. */
typedef struct {
    int64_t position;
    bool is_first; /* a later part of a SequentialLR is at position 0 too, but is not first */
    double initial_lr;
    double lr;       /* the schedule replaces it */
    double momentum; /* NaN, unless the schedule sets it */
    Error *error;
} Tick;

typedef enum {
    INITIAL_LR_KEPT,
    INITIAL_LR_OFFERED, /* it counts if the schedule is the first of its list */
    INITIAL_LR_IMPOSED,
} InitialLr;

/* A class's own struct begins with this one. */
struct Scheduler {
    void (*tick)(const Scheduler *scheduler, Tick *tick);
    /* Optional: what the constructor does to the optimiser. */
    bool (*prepare)(const Scheduler *scheduler, Optimizer *optimizer, Error *error);
    bool moves_each_step, observes;
    bool continues; /* in a SequentialLR it starts from the last learning rate, not the initial one
                     */
    InitialLr claim;
    double initial_lr;
    LIST(const Scheduler *) parts; /* of a SequentialLR or ChainedScheduler */
};

/* A copy of a class's struct, as an object. */
Object give_scheduler(Arguments *a, const Scheduler *scheduler, size_t size);

/* A function of the model language from a position to a factor. */
typedef struct {
    Interpreter *in; /* NULL when there is none */
    Object function;
    Graph *scratch;
    const char *name;
} Callback;

Callback arg_callback(Arguments *a, const char *name);
double callback_run(const Callback *callback, int64_t position, Error *error);
