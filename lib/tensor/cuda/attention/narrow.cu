/* Attention on tensor cores for narrow heads. Each kernel has the largest tiles that its registers
 * hold. */
#include "tensor/cuda/attention/tensor_cores.cuh"

template <typename T, int OWNED, int STEP>
using Narrow = TensorCores<T, ATTENTION_NARROW, OWNED, STEP>;

#define X(dtype, T)                                                                  \
    ATTENTION_KERNEL(attention_narrow, dtype, attend, Narrow<T, ATTENTION_TALL, 64>) \
    ATTENTION_KERNEL(attention_narrow_dq, dtype, differentiate_queries,              \
                     Narrow<T, ATTENTION_TALL, 32>)                                  \
    ATTENTION_KERNEL(attention_narrow_dkv, dtype, differentiate_keys,                \
                     Narrow<T, ATTENTION_SHORT, 64>)
HALF_TYPES(X)
