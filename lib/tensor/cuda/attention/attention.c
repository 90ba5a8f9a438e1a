/* Attention and its gradient: chooses among cuDNN, tensor cores and ordinary arithmetic. */
#include "tensor/cuda/attention/attention.h"

#include "tensor/cuda/attention/by_cudnn.h"

typedef enum { PASS_FORWARD, PASS_QUERIES, PASS_KEYS, PASS_COUNT } Pass;

/* A kernel, and the rows and columns of a result that each of its blocks has. */
typedef struct {
    const char *name;
    int rows, columns;
} Variant;

static size_t accumulator_size(DType dtype)
{
    return dtype == DTYPE_FLOAT64 ? sizeof(double) : sizeof(float);
}

static Variant choose_variant(const AttentionParameters *p, DType dtype, Pass pass)
{
    static const char *const ordinary[PASS_COUNT] = {"attention", "attention_dq", "attention_dkv"};
    static const Variant tensor_cores[][PASS_COUNT] = {
        {{"attention_narrow", ATTENTION_TALL, ATTENTION_NARROW},
         {"attention_narrow_dq", ATTENTION_TALL, ATTENTION_NARROW},
         {"attention_narrow_dkv", ATTENTION_SHORT, ATTENTION_NARROW}},
        {{"attention_broad", ATTENTION_SHORT, ATTENTION_BROAD},
         {"attention_broad_dq", ATTENTION_SHORT, ATTENTION_BROAD},
         {"attention_broad_dkv", ATTENTION_SHORT, ATTENTION_BROAD}},
    };
    for (int i = 0; i < COUNT_OF(tensor_cores) && p->aligned && GPU_HALVES & 1 << dtype; i++)
        if (max_i64(p->k.columns, p->v.columns) <= tensor_cores[i][pass].columns)
            return tensor_cores[i][pass];
    int side = (int)(ATTENTION_SIDE_BYTES / accumulator_size(dtype));
    return (Variant){ordinary[pass], side, side};
}

static void launch(const Call *call, AttentionParameters p, Pass pass, int rows, int columns)
{
    DType dtype = call->inputs[0].dtype;
    Variant variant = choose_variant(&p, dtype, pass);
    p.tiles = (int)ceil_div(rows, variant.rows);
    /* A result without columns still has its statistics. */
    p.slices = (int)max_i64(1, ceil_div(columns, variant.columns));
    Grid grid = {(int64_t)p.heads * p.tiles * p.slices, ATTENTION_THREADS};
    GPU_LAUNCH(call, variant.name, dtype, grid, p);
}

/* The kernels count rows and columns in an int, and look a few tiles beyond the last. */
static int count_of(const Call *call, int64_t size)
{
    if (size <= INT32_MAX / 2)
        return (int)size;
    fail(call->error, "attention on a GPU takes sizes up to %d; use smaller ones", INT32_MAX / 2);
    return 0;
}

static HeadMatrices matrices_of(const Call *call, const Tensor *tensor)
{
    const int64_t *strides = tensor->strides;
    if (tensor->rank < 0)
        return (HeadMatrices){0};
    /* A lone row may have any stride, which must not misalign the absent rows below it. */
    return (HeadMatrices){tensor->data,
                          strides[0],
                          strides[1],
                          tensor->sizes[2] > 1 ? strides[2] : 0,
                          count_of(call, tensor->sizes[2]),
                          count_of(call, tensor->sizes[3])};
}

static bool are_aligned(const Tensor *tensors, int count)
{
    uint64_t offsets = 0;
    for (const Tensor *t = tensors; t < tensors + count; t++) {
        uint64_t elements = (uint64_t)t->sizes[3];
        for (int axis = 0; axis < 3; axis++)
            elements |= t->sizes[axis] > 1 ? (uint64_t)t->strides[axis] : 0;
        offsets |= (uintptr_t)t->data | elements * dtype_size(t->dtype);
    }
    return offsets % ATTENTION_ALIGNMENT == 0;
}

/* What both directions share. */
static AttentionParameters describe(const Call *call, const Tensor *qkv, const Tensor *mask,
                                    const Tensor *y_and_logsumexp)
{
    const AttentionAttributes *attributes = call->attributes;
    return (AttentionParameters){
        .q = matrices_of(call, &qkv[0]),
        .k = matrices_of(call, &qkv[1]),
        .v = matrices_of(call, &qkv[2]),
        .mask = matrices_of(call, mask),
        .y = matrices_of(call, y_and_logsumexp),
        .logsumexp = y_and_logsumexp[1].data,
        .scale = attributes->scale,
        .heads = count_of(call, qkv->sizes[0] * qkv->sizes[1]),
        .heads_per_sample = (int)qkv->sizes[1],
        .causal = attributes->causal,
        .aligned = are_aligned(qkv, 3) && are_aligned(y_and_logsumexp, 1),
    };
}

static void *prepare_attention(const Call *call, Arena *arena)
{
    bool aligned = are_aligned(call->inputs, 3) && are_aligned(call->outputs, 1);
    return aligned ? (void *)attention_cudnn_plan(call) : NULL;
}

static size_t attention_workspace(const Call *call)
{
    return call->prepared ? cudnn_workspace(call->prepared) : 0;
}

static void run_attention(const Call *call)
{
    AttentionParameters p = describe(call, call->inputs, &call->inputs[3], call->outputs);
    if (call->prepared)
        attention_cudnn_run(call, call->prepared);
    else
        launch(call, p, PASS_FORWARD, p.y.rows, p.y.columns);
}

static size_t gradient_workspace(const Call *call)
{
    const Tensor *logsumexp = &call->inputs[5];
    return tensor_bytes(logsumexp);
}

static void run_attention_gradient(const Call *call)
{
    const Tensor *in = call->inputs, *out = call->outputs;
    AttentionParameters p = describe(call, &in[1], &in[6], &in[4]);
    p.dy = matrices_of(call, &in[0]);
    p.dq = matrices_of(call, &out[0]);
    p.dk = matrices_of(call, &out[1]);
    p.dv = matrices_of(call, &out[2]);
    p.levels = call->workspace;
    p.aligned = p.aligned && are_aligned(in, 1) && are_aligned(out, 3);
    launch(call, p, PASS_QUERIES, p.dq.rows, p.dq.columns);
    launch(call, p, PASS_KEYS, p.dk.rows, (int)max_i64(p.dk.columns, p.dv.columns));
}

#define ROWS LAYOUT_ROWS

const GpuKernel attention_gpu_kernels[] = {
    {GPU_FLOATS,
     {&op_attention,
      run_attention,
      attention_workspace,
      {ROWS, ROWS, ROWS, ROWS},
      {ROWS, LAYOUT_CONTIGUOUS},
      .prepare = prepare_attention}},
    {GPU_FLOATS,
     {&op_attention_gradient,
      run_attention_gradient,
      gradient_workspace,
      {ROWS, ROWS, ROWS, ROWS, ROWS, LAYOUT_CONTIGUOUS, ROWS},
      {ROWS, ROWS, ROWS}}},
    {0},
};
