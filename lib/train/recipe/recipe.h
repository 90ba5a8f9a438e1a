/* The recipe: the [train] section of a config, and its phases. */
#pragma once

#include "model/patterns.h"
#include "nn/scheduler.h"
#include "passes/rounding.h"
#include "train/recipe/criteria.h"

/* A loss and what minimises it. A run with no [train.NAME] has one phase, [train] itself. */
typedef struct {
    const Section *section;
    const Loss *loss;
    Patterns freeze; /* beside the recipe's */

    const OptimizerSpec *optimizer;
    const Section *groups;      /* the section that would hold that key */
    double largest_norm;        /* 0 for no clipping */
    const Scheduler *scheduler; /* may be NULL */
    int64_t scheduler_period;   /* the steps between its moves */
    Place scheduler_place;
} Phase;

/* What the products of training and validation are computed in. */
typedef enum { PRECISION_FLOAT32, PRECISION_TF32, PRECISION_BFLOAT16, PRECISION_FLOAT16 } Precision;

typedef struct {
    Precision precision;
    Scheme scheme; /* that the model's layers are rounded to; it has no bits if they are not */
} Arithmetic;

/* What each rank of a team keeps only its share of, beside the gradients. */
typedef enum { SHARD_NONE, SHARD_OPTIMIZER, SHARD_FULL } Sharding;

typedef struct {
    const char *weights; /* NULL to start from the initial ones */
    Patterns reinit, freeze, recompute;
    Map pretrained; /* the parameters that `lora` keeps as they are, by the slot's address */
    Arithmetic arithmetic;
    Sharding sharding;
    bool compresses; /* gradients travel between ranks as bfloat16 */
    Criteria criteria;
    LIST(Phase) phases;

    int64_t accumulate; /* the batches of a step; an epoch's last may have fewer */
    double ema;         /* the decay; 0 for no average */
    int64_t total_steps, steps_per_epoch;
    int64_t valid_every, log_every;
    int64_t checkpoint_every; /* 0 for each epoch or ten minutes */
    double time_limit;        /* in seconds; 0 for none */
} Recipe;

/* Refuses a config that has no run in it, or a key that a run does not know. */
bool recipe_check_keys(const Config *config, Error *error);
/* The same, but it need name no data. */
bool recipe_check_training(const Config *config, Error *error);
/* Reads the keys that do not depend on the data: the members before the gap, in both structs. */
bool recipe_start(Model *model, Recipe *recipe);
/* Reads the rest. */
bool recipe_finish(Model *model, int64_t batches_per_epoch, Recipe *recipe);
