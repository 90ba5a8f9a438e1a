/* What travels with a model beside its graph and weights, in checkpoints, bytecode and ONNX files:
 *
 *     task      "classify", for a model whose first output is [batch, classes]; or is one
 *               logit a sample, for the second of two classes
 *     classes   their names, as a JSON array of strings
 *     inputs    "raw", for a model whose graph begins with transforms */
#pragma once

#include "model/model.h"

/* How many scores each sample has; 0 for an output that cannot be a classifier's. */
int64_t scores_width(const Value *scores);
/* Adds the model's properties to a bundle, after checking them against its first output. */
bool properties_write(const Model *model, Bundle *bundle);
/* Takes from them what the model's own config does not say. */
bool properties_read(Model *model, const Properties *properties);
/* Whether the bundle's task is to classify. */
bool bundle_classifies(const Bundle *bundle);
