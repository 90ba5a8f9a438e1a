/* Folders in the layout of the Hugging Face hub, as models and as weights; see tch-hub(7). Such a
 * folder is known by its config.json, whose path or contents each function takes. */
#pragma once

#include "model/model.h"

bool hub_is_config(const char *path);

/* Fills a blank model, with all but its weights. */
bool hub_open(Model *model, const File *config, Overrides *overrides);
/* Gives a model that is yet to be built the folder's tokenizer, if it has one. */
bool hub_take_schema(Model *model, const File *config);
/* The folder's weights, under the names that the model has for them, less those that it can spare.
 * `file` gets the one that held them. */
bool hub_read_weights(Model *model, const char *config, File *file, NamedTensors *weights);

/* Whether it is a snapshot's link to a blob of the same repository, as in the hub's cache. */
bool hub_is_cached(Arena *arena, const char *config);
