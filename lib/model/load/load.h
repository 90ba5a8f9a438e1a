/* load(): one model as a module of another.
 *
 * The loaded model, a part, keeps its own config and interpreter but shares its host's store. The
 * host sees a mirror of its tree of modules, which holds its slots and passes calls on to it. */
#pragma once

#include "model/model.h"

/* Adds `load` to an interpreter whose slots are in the host's store. */
void load_register(Interpreter *in, Model *host);
/* Call it once the host is built, and before any other module is given a path. */
void load_settle(Model *host);
/* Tells its parts of a parameter that is never trained. ONNX has no modules to freeze. */
void load_freeze(Model *host, const Slot *parameter);
/* Whether any of its parts came with weights. */
bool load_brings_weights(const Model *host);
/* Whether the slot is one that such a part filled. */
bool load_has_weights_of(const Model *host, const Slot *slot);

/* What a checkpoint needs, beside the host's state_dict, to make its parts again without their
 * files: a list with an item for each load() that building the host ran. NULL if there were none.
 */
Document *load_describe(Arena *arena, const Model *host);
