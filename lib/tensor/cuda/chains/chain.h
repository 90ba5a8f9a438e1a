/* What the files that run chains share. A walk over a chain has the outputs, then the inputs. */
#pragma once

#include "tensor/cuda/gpu.h"
#include "tensor/cuda/loops.h"

static inline const Tensor *chain_tensor(const Call *call, int index)
{
    return index < call->output_count ? &call->outputs[index]
                                      : &call->inputs[index - call->output_count];
}

/* Visits each part of the chain that one launch can take. */
void chain_in_parts(const Call *call, WalkVisitor *visit, void *context);
/* Runs the chain without a kernel of its own. */
void chain_interpret(const Call *call);
