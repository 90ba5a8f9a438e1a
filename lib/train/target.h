/* Works out what a dataset's target is to a model: class labels, or values. */
#pragma once

#include "train/objective.h"

typedef struct {
    Feed feed;
    Value *value;    /* an input of the graph */
    Value *scores;   /* the first output with its classes last, if the target holds their labels */
    int64_t ignored; /* the label that counts for nothing */
} Target;

/* Adds the target to the inputs of a model's graph, in the dtype and shape that suit the loss.
 * `bindings` has the sizes that the dataset gives to the free dimensions. */
bool target_add(Graph *g, const Loss *loss, const Dataset *dataset, const Bindings *bindings,
                Target *target);

/* Once the loss is in the graph, checks that each label names a class. Where the loss does its own
 * arithmetic on the target, numbers outside the range only show that they are not labels. */
bool target_check_labels(const Graph *g, const Loss *loss, const Dataset *dataset, Target *target);
