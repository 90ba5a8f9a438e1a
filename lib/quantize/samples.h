/* Draws the samples that a model is calibrated on, with a fixed seed. */
#pragma once

#include "train/given.h"

/* Each holds a tensor for each of the model's inputs. */
typedef LIST(const Tensor *) Draws;

/* At most `limit`, and at least one: of a config's training set, or else of whatever `tch infer`
 * finds at the path. They last as long as the job. `graph` is the model's. */
bool samples_draw(Model *model, const Graph *graph, const Given *given, int64_t limit,
                  Draws *draws);
