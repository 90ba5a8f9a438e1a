/* Attention on tensor cores for broad heads. Each kernel has the largest tiles that its registers
 * and shared memory hold. */
#include "tensor/cuda/attention/tensor_cores.cuh"

template <typename T, int STEP>
using Broad = TensorCores<T, ATTENTION_BROAD, ATTENTION_SHORT, STEP>;

#define X(dtype, T)                                                                  \
    ATTENTION_KERNEL(attention_broad, dtype, attend, Broad<T, 32>)                   \
    ATTENTION_KERNEL(attention_broad_dq, dtype, differentiate_queries, Broad<T, 32>) \
    ATTENTION_KERNEL(attention_broad_dkv, dtype, differentiate_keys, Broad<T, 16>)
HALF_TYPES(X)
