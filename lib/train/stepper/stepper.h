/* One phase of a training step, as two programs: one adds a batch's gradients to a flat bucket, and
 * the other moves the parameters by them. Neither waits for a GPU. */
#pragma once

#include "train/metrics.h"
#include "train/objective/objective.h"
#include "train/stepper/average.h"
#include "train/stepper/scaler.h"
#include "train/stepper/tally.h"

typedef struct {
    Job *job;
    const Phase *phase;
    Optimizer *optimizer;
    Scaler *scaler; /* NULL but in float16 */
    Program *gradients, *update;
    Trainables parameters;
    StepTally tally;

    /* In the objective's graph, for stepper_expose. */
    NamedValue loss; /* named as a message would speak of it */
    Value *weight;
    Value **derivatives; /* by position among the parameters; NULL for those that get none */
    int backward;        /* the first node of the backward pass */
} Stepper;

/* Extends the objective's graph with its gradients. The phase must outlive the stepper. */
bool stepper_init(Stepper *stepper, Model *model, const Recipe *recipe, const Phase *phase,
                  const Objective *objective);

bool stepper_add_batch(Stepper *stepper, const Tensor *batch);
/* Ends step number `step`, counted from 1, and moves the schedule on. The update is made unless the
 * tally has no weight, the loss is not finite, or float16 gradients have overflowed. */
bool stepper_update(Stepper *stepper, int64_t step);
/* Comes after stepper_update, and does nothing unless the optimiser searches. `add_batches` adds
 * the step's batches again. The step reports the loss that it began with. */
bool stepper_search(Stepper *stepper, bool (*add_batches)(void *context), void *context);
/* Waits for the last update and reads its tally. It must come once before the next update, and may
 * come after the next step's batches. */
bool stepper_settle(Stepper *stepper);
/* Drops the batches that have been added since step number `step` was settled. */
bool stepper_discard(Stepper *stepper, int64_t step);

/* Puts the optimiser, the schedule and the scale of the loss where they began. The optimiser's
 * slots must have been zeroed. */
bool stepper_restart(Stepper *stepper);

/* A batch's graph, whose outputs are what a sound step needs to be finite: the loss, the gradients
 * unless they are scaled, and what it puts into any of the slots that are `watched`. */
const Graph *stepper_expose(const Stepper *stepper, const Objective *objective,
                            const Slots *watched);

/* The name of a parameter that holds a NaN or an infinity; NULL when all are finite. The store
 * must have been fetched. */
const char *stepper_find_nonfinite(const Stepper *stepper);
