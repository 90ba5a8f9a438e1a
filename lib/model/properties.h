/* What travels with a model beside its graph and weights, in checkpoints, bytecode and ONNX files.
 * Each property is defined in tch-bytecode(5). */
#pragma once

#include "model/model.h"

/* How many scores each sample has; 0 for an output that cannot be a classifier's. */
int64_t scores_width(const Value *scores);
/* Adds to a bundle how the model reads a sample. */
void properties_write_inputs(Model *model, Bundle *bundle);
/* Adds what its first output means, after checking that against the output. */
bool properties_write_task(Model *model, Bundle *bundle);
/* All of them, with no check, for a model that is a part of another. */
Properties properties_of_model(Model *model);

/* Gives the model its schema. `file` is for messages. */
bool properties_read_schema(Model *model, const Properties *properties, const char *file);
/* For bytecode and ONNX, which have no config to take them from. */
bool properties_read_transforms(Model *model, const Bundle *bundle);
