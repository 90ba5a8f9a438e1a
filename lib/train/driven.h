/* Driven runs, whose samples come from a caller a step at a time. Such a run has no loader, no
 * validation and no folder. Its `supply` is a dataset that holds the samples of the step in hand.
 */
#pragma once

#include "train/run.h"

/* Contiguous host tensors: one for each of the model's inputs, and then any target. */
typedef struct {
    const Tensor *tensors;
    int count;
} Samples;

typedef struct {
    Samples example;         /* fixes the dtypes, and all sizes but the first */
    int64_t steps_per_epoch; /* 0 for one epoch with no end */
    const char *checkpoint;  /* to go on from; may be NULL */
} DrivenOptions;

/* The run begins as zeros, and must then stay where it is. */
bool driven_start(Training *run, Job *job, const Config *config, const DrivenOptions *options);
/* Takes a step and waits for it. After a failure the run can go on, once the error is cleared. */
bool driven_step(Training *run, Samples samples);

/* Writes the model as bytecode to `path`; or if that is NULL, into `file` in the arena. */
bool driven_save_model(Training *run, const char *path, Arena *arena, File *file);
bool driven_save_checkpoint(Training *run, const char *path);

/* ---- What run_prepare and run_step do with a supply in place of a loader ---- */

bool driven_take_example(Training *run);
bool driven_count_batches(Training *run);
bool driven_add_batches(Training *run, Trainer *trainer);
