/* Objectives: a model, its loss and a dataset's columns, put together in one graph. */
#pragma once

#include "autograd/recompute.h"
#include "train/objective/target.h"
#include "train/recipe/recipe.h"

/* What an objective is built for. */
typedef struct {
    const Loss *loss;
    Mode mode;
    Arithmetic arithmetic;
    Losses metrics;
    Patterns recompute;
    int64_t first_site; /* of its random ops, so that no two phases draw the same numbers */
} Aim;

typedef struct {
    /* Its outputs are float32 scalars: the loss's terms, of which the first is minimised, and then
     * the metrics. A phase's terms have its name before theirs. */
    Graph *graph;
    int term_count;
    Value *loss;   /* the first term in its own dtype */
    Target target; /* it has no input if nothing takes one */
    Feed *feeds;   /* one for each input: the model's, and then the target if the loss uses one */
    Value *guess;  /* in evaluation, compare_guess of a target that is not opaque; else NULL */
    Spans recomputed; /* the calls of the modules that `recompute` matches */
    Words called;     /* with any such patterns, the paths of all the modules that ran */
} Objective;

/* Checks the data against the model, labels included, and settles the model's task if that is
 * unknown and something takes the target. */
bool objective_build(Model *model, const Aim *aim, const Dataset *dataset, Objective *objective);
