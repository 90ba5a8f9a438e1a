/* Launches softmax and cross-entropy, and their gradients. */
#include "tensor/cuda/sweeps/softmax.h"

#include "tensor/cuda/sweeps/sweep_plan.h"

/* The softmax has one input, and its gradient two. */
static void launch_softmax(const Call *call, const char *name)
{
    const Tensor *first = call->inputs, *last = &first[call->input_count - 1], *y = call->outputs;
    int64_t length = y->sizes[y->rank - 1];
    SoftmaxParameters p = {
        teams_plan(tensor_count(y) / length, length, SWEEP_WIDTH(length, first, last, y),
                   SOFTMAX_HELD(dtype_size(y->dtype))),
        .inputs = {first->data, last->data},
        .output = y->data,
        .log = ((const SoftmaxAttributes *)call->attributes)->log,
    };
    GPU_LAUNCH(call, name, y->dtype, teams_grid(p.teams), p);
}

static void run_softmax(const Call *call)
{
    launch_softmax(call, "softmax");
}

static void run_softmax_gradient(const Call *call)
{
    launch_softmax(call, "softmax_gradient");
}

/* In both ops the targets follow the logits. */
static void launch_cross_entropy(const Call *call, const char *name, const Tensor *logits,
                                 CrossEntropyParameters p)
{
    p.teams =
        teams_plan(logits->sizes[0], logits->sizes[1], sweep_width(logits->dtype), SWEEP_BATCH);
    p.logits = logits[0].data;
    p.targets = logits[1].data;
    p.ignore_index = ((const CrossEntropyAttributes *)call->attributes)->ignore_index;
    p.fault = gpu_fault_site(call, fail_target);
    GPU_LAUNCH(call, name, logits->dtype, teams_grid(p.teams), p);
}

static void run_cross_entropy(const Call *call)
{
    CrossEntropyParameters p = {.loss = call->outputs[0].data, .logsumexp = call->outputs[1].data};
    launch_cross_entropy(call, "cross_entropy", &call->inputs[0], p);
}

static void run_cross_entropy_gradient(const Call *call)
{
    CrossEntropyParameters p = {
        .loss = call->inputs[0].data,
        .loss_step = call->inputs[0].strides[0],
        .logsumexp = call->inputs[3].data,
        .dlogits = call->outputs->data,
    };
    launch_cross_entropy(call, "cross_entropy_gradient", &call->inputs[1], p);
}

#define DENSE LAYOUT_CONTIGUOUS

const GpuKernel softmax_gpu_kernels[] = {
    {GPU_FLOATS, {&op_softmax, run_softmax, NULL, {DENSE}, {DENSE}, .in_place = true}},
    {GPU_FLOATS,
     {&op_softmax_gradient, run_softmax_gradient, NULL, {DENSE, DENSE}, {DENSE}, .in_place = true}},
    {GPU_FLOATS, {&op_cross_entropy, run_cross_entropy, NULL, {DENSE, DENSE}}},
    {GPU_FLOATS,
     {&op_cross_entropy_gradient,
      run_cross_entropy_gradient,
      NULL,
      {LAYOUT_ANY, DENSE, DENSE, DENSE},
      {DENSE},
      .in_place = true}},
    {0},
};
