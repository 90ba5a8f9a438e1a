/* A model's low-rank adapters, which only a run of training keeps apart from their weights.
 *
 * In a state_dict, the adapter of NAME is NAME.lora_A, NAME.lora_B and NAME.lora_scale. */
#pragma once

#include "model/model.h"

/* Adds one to the model, and to the end of its state. It is empty until adapters_initialize. */
void adapters_add(Model *model, Slot *weight, int64_t rank, double scale);
/* Gives them their first contents, with which they change nothing. Call it once a graph has been
 * through pass_adapters. */
bool adapters_initialize(const Model *model, Job *job);

/* Module.named_parameters(), and then the adapters' factors. */
StateDict model_parameters(const Model *model);

/* Adds the adapters among the tensors of the file `name` to their weights, and drops them. */
bool adapters_merge(Arena *arena, NamedTensors *weights, const char *name, Error *error);
/* The same for a bundle of the model. The model's own slots stay as they are. */
bool adapters_merge_bundle(Arena *arena, const Model *model, Bundle *bundle, Error *error);
