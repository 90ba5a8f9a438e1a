/* A model's state_dict, to and from files. */
#pragma once

#include "model/model.h"
#include "model/patterns.h"

/* Views of the slots, which must be filled. */
NamedTensors state_tensors(Arena *arena, const StateDict *state);

/* Fills the model's slots, and may borrow the tensors. Every name and shape must match; each one
 * that does not is told to the job as a problem. `name` is the file's. */
bool state_load(Model *model, const NamedTensors *weights, const char *name);
/* The same from a file of weights in any format, a run folder or a hub folder. What `reinit`
 * matches, in the file or in the model, is passed over; it is NULL where a config has no say. */
bool state_load_file(Model *model, const char *path, const Patterns *reinit);
/* If the weights at `path` are a hub folder, lends its tokenizer to a training set of text. */
bool state_borrow_tokenizer(Model *model, const char *path);
/* If the weights are a checkpoint's or a hub folder's, gives its schema to a model that is yet to
 * be built. */
void state_take_schema(Model *model, const char *path);
