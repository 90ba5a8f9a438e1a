/* Describes attention to cuDNN, in the cases that every version of its fused operation takes. */
#include "tensor/cuda/attention/by_cudnn.h"

enum {
    OLDEST_VERSION = 91301,
    WIDEST_HEAD = 128,
    /* cuDNN compiles a kernel for each shape, which shorter sequences would not repay. */
    SHORTEST_SEQUENCE = 128,
};

static bool runs_forward(const Tensor *tensor)
{
    for (int axis = 0; axis < tensor->rank; axis++)
        if (tensor->sizes[axis] > 1 && tensor->strides[axis] <= 0)
            return false;
    return tensor_count(tensor) > 0;
}

static bool suits(const Call *call)
{
    const AttentionAttributes *attributes = call->attributes;
    const Tensor *q = call->inputs, *k = q + 1, *v = q + 2, *mask = q + 3;
    return GPU_HALVES & 1 << q->dtype && mask->rank < 0 && !attributes->causal &&
           (float)attributes->scale > 0 && k->sizes[3] == v->sizes[3] &&
           k->sizes[3] <= WIDEST_HEAD && min_i64(q->sizes[2], k->sizes[2]) >= SHORTEST_SEQUENCE &&
           runs_forward(q) && runs_forward(k) && runs_forward(v) &&
           cudnn_version(call) >= OLDEST_VERSION;
}

/* An axis of size 1 may have any stride, but cuDNN wants one that a longer axis could have. */
static CudnnDescriptor describe_heads(CudnnGraph *graph, Tensor tensor)
{
    if (tensor.sizes[1] == 1)
        tensor.strides[1] = tensor.sizes[2] * tensor.strides[2];
    if (tensor.sizes[0] == 1)
        tensor.strides[0] =
            max_i64(tensor.sizes[1] * tensor.strides[1], tensor.sizes[2] * tensor.strides[2]);
    return cudnn_tensor(graph, &tensor);
}

const CudnnPlan *attention_cudnn_plan(const Call *call)
{
    if (!suits(call))
        return NULL;
    const Tensor *logsumexp = &call->outputs[1];
    const int64_t *sizes = logsumexp->sizes;
    Tensor column = tensor_wrap(DTYPE_FLOAT32, 4, (int64_t[]){sizes[0], sizes[1], sizes[2], 1},
                                logsumexp->data);
    CudnnGraph *graph = cudnn_begin(call);
    CudnnDescriptor q = describe_heads(graph, call->inputs[0]);
    CudnnDescriptor k = describe_heads(graph, call->inputs[1]);
    CudnnDescriptor v = describe_heads(graph, call->inputs[2]);
    CudnnDescriptor y = describe_heads(graph, call->outputs[0]);
    CudnnDescriptor statistics = cudnn_tensor(graph, &column);
    CudnnDescriptor scale = cudnn_scalar(graph, 4);
    CudnnDescriptor operation =
        CUDNN_DESCRIBE(graph, CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR,
                       cudnn_link(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC, &q),
                       cudnn_link(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC, &k),
                       cudnn_link(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC, &v),
                       cudnn_link(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC, &y),
                       cudnn_link(CUDNN_ATTR_OPERATION_SDPA_FWD_STATSDESC, &statistics),
                       cudnn_link(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC, &scale));
    return cudnn_finish(graph, operation);
}

void attention_cudnn_run(const Call *call, const CudnnPlan *plan)
{
    const Tensor *in = call->inputs, *out = call->outputs;
    float scale = (float)((const AttentionAttributes *)call->attributes)->scale;
    void *addresses[] = {in[0].data, in[1].data, in[2].data, out[0].data, out[1].data, &scale};
    cudnn_run(call, plan, addresses, call->workspace);
}
