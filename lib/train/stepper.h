/* A training step, as two programs: one leaves a batch's gradients in a flat bucket, and the other
 * moves the parameters by them. */
#pragma once

#include "train/recipe.h"

typedef struct {
    Job *job;
    const Recipe *recipe;
    Optimizer *optimizer;
    Program *gradients, *update;
    LIST(Trainable) parameters;
    Tensor *terms; /* the loss's, after stepper_gradients, until the context's next run */
} Stepper;

/* Extends the objective's graph with its gradients. The recipe must outlive the stepper. */
bool stepper_init(Stepper *stepper, Model *model, const Recipe *recipe, const Objective *objective);

bool stepper_gradients(Stepper *stepper, const Tensor *batch);
/* Makes update number `step`, counted from 1, and moves the schedule on. */
bool stepper_update(Stepper *stepper, int64_t step);

/* The name of a parameter that holds a NaN or an infinity; NULL when all are finite. */
const char *stepper_find_nonfinite(const Stepper *stepper);
