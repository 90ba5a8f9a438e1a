/* One phase of a training step, as two programs: one adds a batch's gradients to a flat bucket, and
 * the other moves the parameters by them. */
#pragma once

#include "train/metrics.h"
#include "train/objective.h"
#include "train/parameters.h"

/* The batches of one step. */
typedef struct {
    double *terms; /* the loss's, as they would be for one large batch */
    double weight; /* 0 if every target was ignored */
    int64_t samples;
} Tally;

typedef struct {
    Job *job;
    const Phase *phase;
    Optimizer *optimizer;
    Program *gradients, *update;
    Trainables parameters;

    int term_count;
    bool is_summed;   /* the loss is a sum, so batches add up */
    bool has_divisor; /* the output after the terms is the batch's weight; else its samples are */
    Tensor *outputs;
    Tally tally;
} Stepper;

/* Extends the objective's graph with its gradients. The phase must outlive the stepper. */
bool stepper_init(Stepper *stepper, Model *model, const Recipe *recipe, const Phase *phase,
                  const Objective *objective);

/* Empties the tally. */
void stepper_begin(Stepper *stepper);
bool stepper_add_batch(Stepper *stepper, const Tensor *batch);
/* Ends step number `step`, counted from 1: makes the update, unless the tally has no weight, and
 * moves the schedule on. */
bool stepper_update(Stepper *stepper, int64_t step);

/* The name of a parameter that holds a NaN or an infinity; NULL when all are finite. */
const char *stepper_find_nonfinite(const Stepper *stepper);
