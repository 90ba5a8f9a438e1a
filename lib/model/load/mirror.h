/* The modules that stand for a loaded model in its host's interpreter. */
#pragma once

#include "model/model.h"

/* For the call of load() in `a`. `output`, which may be NULL, names the output or the layer whose
 * result it gives. */
Module *mirror_new(Arguments *a, Model *host, Model *model, const char *output);

/* Numbers the constants among a store's slots from `first` on, since two models may each have one
 * of the same name. */
void mirror_rename_constants(Store *store, int first);
