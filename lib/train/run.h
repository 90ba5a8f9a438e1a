/* A run: all that prepare.c puts together and train.c then steps through. */
#pragma once

#include "train/evaluate.h"
#include "train/saver.h"
#include "train/stepper.h"
#include "train/train.h"

typedef struct {
    Job *job;
    Model *model;
    Bundle bundle; /* the model as it will be exported */
    const char *config;
    Recipe recipe;
    Batching batching;
    Loader *loader;
    Stepper stepper;
    Evaluator *evaluator; /* NULL without a validation set */

    RunFolder folder;
    Saver saver;
    Arena *scratch; /* cleared at each step that uses it */

    /* With the weights and the optimiser, these are the whole state: the data's order, the schedule
     * and the random numbers all follow from the seed and the step. */
    int64_t step;
    int64_t best_step; /* 0 before there is one */
    double best_score;
    Means unlogged; /* the batches since the last line of metrics */
} Training;

/* Everything short of the folder: it writes no file. The run must then stay where it is. */
bool run_prepare(Training *run, Job *job, const Config *config);
