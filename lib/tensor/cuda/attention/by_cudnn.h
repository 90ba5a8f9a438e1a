/* op_attention by cuDNN. Its statistics are our logsumexp, so the gradient is ours either way. */
#pragma once

#include "tensor/cuda/cudnn.h"

/* For a call whose rows all start and end at multiples of 16 bytes. NULL if it is left to us. */
const CudnnPlan *attention_cudnn_plan(const Call *call);
void attention_cudnn_run(const Call *call, const CudnnPlan *plan);
