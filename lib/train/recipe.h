/* The recipe: the [train] section of a config. */
#pragma once

#include "nn/scheduler.h"
#include "train/objective.h"

typedef struct {
    const char *weights; /* NULL to start from the initial ones */
    Loss loss;

    int64_t total_steps, steps_per_epoch;
    const OptimizerSpec *optimizer;
    const Scheduler *scheduler; /* may be NULL */
    int64_t scheduler_period;   /* the steps between its moves */
    Place scheduler_place;
    int64_t valid_every, log_every;
    int64_t checkpoint_every; /* 0 for each epoch or ten minutes */
} Recipe;

/* Refuses a config that has no run in it, or a key that a run does not know. */
bool recipe_check_keys(const Config *config, Error *error);
/* Reads the keys that do not depend on the data: the first two members. */
bool recipe_start(Model *model, Recipe *recipe);
/* Reads the rest. */
bool recipe_finish(Model *model, int64_t steps_per_epoch, Recipe *recipe);
