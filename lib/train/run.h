/* A run: all that prepare.c puts together, start.c sets in its folder, step.c and loop.c move on,
 * clerk.c records and train.c sees through. */
#pragma once

#include "train/checkpoint/resume.h"
#include "train/checkpoint/saver.h"
#include "train/evaluator/evaluator.h"
#include "train/monitor.h"
#include "train/page/page.h"
#include "train/stepper/average.h"
#include "train/stepper/stepper.h"
#include "train/train.h"

typedef struct Clerk Clerk;

/* A phase at work. */
typedef struct {
    const Objective *objective;
    Loader *loader;
    Stepper stepper;
    Means unlogged; /* the steps since the last line of metrics */
    double rate;    /* the learning rate of the latest step */
    double loss;    /* of the latest step that was settled */
    int64_t skips;  /* the steps in a row that loss scaling has skipped */
    struct {
        int64_t step; /* 0 when there is none */
        int64_t samples;
    } unsettled; /* the step whose tally has not been read yet */
} Trainer;

typedef enum { DIVERGED_LOSS, DIVERGED_VALIDATION, DIVERGED_WEIGHT } DivergenceKind;

/* How a run first saw a NaN or an infinity. */
typedef struct {
    DivergenceKind kind;
    int64_t step;     /* 0 if it has seen none */
    const char *what; /* "the loss", or a parameter's name */
} Divergence;

/* What tells a dataset from any other. */
typedef struct {
    int64_t samples;
    uint64_t hash;
} DataPrint;

typedef bool BatchVisitor(void *context, Trainer *trainer, const Tensor *batch);

/* What takes the batches of a step in the stepper's stead. */
typedef struct {
    BatchVisitor *visit; /* NULL as a rule */
    void *context;
} Detour;

typedef struct {
    Job *job;
    Model *model;
    Bundle bundle; /* the model as it will be exported */
    const char *config;
    Recipe recipe;
    Dataset *train, *valid; /* the second may be NULL */
    DataPrint train_print, valid_print;
    Batching batching;
    int64_t batches; /* in an epoch */
    LIST(Trainer) trainers;
    Average *average;     /* NULL without `ema` */
    Evaluator *evaluator; /* NULL without a validation set */

    RunFolder folder;
    Clerk *clerk;         /* NULL but on rank 0 of a run in a folder */
    int64_t first_step;   /* the step that this process went on from */
    double began_at;      /* when it did */
    bool has_new_rule;    /* it went on with another optimizer, schedule or clipping */
    bool is_last_damaged; /* the last.pt that it found */
    bool has_skipped;     /* it has told of a step with no target that counts */
    int64_t saved_best;   /* the step that best.pt has, or will have once it is written */
    Arena *scratch;       /* cleared at each step that uses it */

    /* With the weights and the trainers, these are the whole state: the data's order, the schedule
     * and the random numbers all follow from the seed and the step. */
    int64_t step;
    Monitor monitor;
    Metrics line; /* of the latest step, if it has one; in the scratch arena */

    bool is_interrupted; /* on any rank */
    Divergence divergence;
    Detour detour;

    /* Of a run that is given its samples a step at a time, as driven.h says; else NULL. */
    Dataset *supply;
    int64_t supplied_epoch; /* the steps of an epoch; 0 if it has no end */
} Training;

/* Everything short of the folder: it writes no file. The run begins as zeros, but for a
 * `first_step` and any supply, and must then stay where it is. */
bool run_prepare(Training *run, Job *job, const Config *config);

/* Claims the folder too, and restores the run that is there if the options say so. If that is
 * finished, it prepares nothing, and sets `last_line` instead. */
bool run_start(Training *run, Job *job, Config *config, const TrainOptions *options,
               const char **last_line);

/* The parameters that any phase moves. */
Slots run_list_trained(const Training *run);

/* The tensors of a full batch, with their sizes: the model's inputs, and then any target. */
Inputs run_list_batch(const Training *run);

/* Runs each phase on the next batches, and moves the progress on. It does not wait for a GPU. */
bool run_step(Training *run, Progress *progress);
/* Waits for the latest step, and adds its losses to the trainers'. One that is not finite is an
 * error. */
bool run_settle(Training *run);
/* Loads each of a phase's batches for the next step, with its random key, until a visit fails. */
bool run_visit_batches(Training *run, Trainer *trainer, BatchVisitor *visit, void *context);

/* In its epoch, of the next step's first batch. */
static inline int64_t run_first_position(const Training *run)
{
    return run->step % run->recipe.steps_per_epoch * run->recipe.accumulate;
}

/* Records an error that says what is not finite, and when. */
bool run_diverged(Training *run, Divergence divergence);
/* If that is the job's error, puts the cause in its place where one can be found. The checkpoints
 * must have been written, and the run cannot go on afterwards. */
void run_diagnose(Training *run);
/* Goes back to the folder's newest checkpoint, or else to the start. */
bool run_rewind(Training *run);
/* Takes the next step as the loop does, after any validation, but logs and saves nothing. */
bool run_repeat_step(Training *run);

/* Trains until the run is over, the job is interrupted or the clerk's time is up. The latest
 * step is then unsaved, and its line is unlogged if the run is over. */
bool run_loop(Training *run, void (*watch)(const Progress *));
/* Whether it has had all its steps or all its patience, and its last validation. */
bool run_is_over(const Training *run);
/* `reason` may be NULL. */
Standing run_standing(const Training *run, RunState state, const char *reason);
/* Appends what the trainers have gathered since the last line. */
void run_report(Training *run, Metrics *line);
/* Saves the latest step as last.pt, and as best.pt if it is the best. */
bool run_save(Training *run, Haste haste);
/* Rounds the weights of a bundle for good, if the recipe asks for that. Its store gains slots. */
bool run_quantize(const Training *run, Job *job, Bundle *bundle);

/* The epoch, counted from 1, that the latest step was in. */
static inline int64_t run_epoch(const Training *run)
{
    return ceil_div(run->step, run->recipe.steps_per_epoch);
}

/* ---- together.c. Every rank calls each, and they do no harm to a run that is alone. ---- */

/* These refuse ranks that differ. */
bool run_compare_configs(Job *job, const Config *config, const TrainOptions *options);
bool run_compare_inputs(const Training *run);
/* Gives the others what rank 0 has found in the folder, before the run is prepared; */
bool run_share_resumption(Training *run, Job *job, Arena *arena, Resumption *resumption,
                          const char **last_line);
/* and what it has made of that, with the folder's path. */
bool run_share_standing(Training *run);
/* As train.shard says. It comes before the graphs that use the shards. */
bool run_divide_parameters(Training *run);
/* Puts best.pt's weights into the model; of a hollow slot, this rank's share. */
bool run_load_best(Training *run);

static inline bool run_is_sharded(const Training *run)
{
    return run->job->team && run->recipe.sharding != SHARD_NONE;
}

/* ---- checkpoint/ ---- */

/* The run as a checkpoint, in the scratch arena. Its tensors are views, good until a step. */
const Document *run_describe(const Training *run);
/* The reverse, for a run that is prepared or under way. It keeps nothing of the checkpoint. */
bool run_restore(Training *run, const Saved *saved);
/* What a checkpoint knows of the data under `key` of [data]; false if nothing. */
bool run_recall_data(const Saved *saved, const char *key, DataPrint *print);
/* The buffers that training changes, but that no state_dict holds. */
StateDict run_list_unlisted(const Training *run);
