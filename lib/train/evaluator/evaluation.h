/* Measures a model on a dataset, as `tch eval` does. */
#pragma once

#include "train/evaluator/evaluator.h"

/* How many of the commonest confusions are reported. */
enum { MISTAKES_REPORTED = 20 };

typedef struct {
    Metrics metrics;            /* the last is "samples" */
    const Confusion *confusion; /* NULL where there are no classes to list, as for tokens */
    Score score;                /* the one that goes with a class's precision and recall */
    const char *score_name;
} Evaluation;

/* `data` is a config, an .npz file, or a folder or file of the model's medium; or NULL for the
 * model's own validation set. `decimal` is the value of --decimal, or NULL. */
bool evaluate_model(Job *job, const char *path, const char *weights, const char *data,
                    const char *decimal, Overrides *overrides, Evaluation *evaluation);

/* All of it as one JSON object, with no newline. */
const char *evaluation_json(Arena *arena, const Evaluation *evaluation);
