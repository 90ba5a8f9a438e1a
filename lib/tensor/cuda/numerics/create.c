/* The kernels that make numbers: sizes, ranges and random draws. */
#include "tensor/cuda/numerics/create.h"

#include "tensor/cuda/gpu.h"

static void count_from(const Call *call, int64_t first)
{
    Counting p = {call->outputs->data, first, tensor_count(call->outputs)};
    GPU_LAUNCH(call, "count_up", DTYPE_COUNT, gpu_grid(call, p.count), p);
}

static void run_size(const Call *call)
{
    Dim size = ((const SizeAttributes *)call->attributes)->size;
    count_from(call, dim_substitute(size, call->bindings).constant);
}

static void run_arange(const Call *call)
{
    count_from(call, 0);
}

static void run_random(const Call *call)
{
    const Tensor *y = call->outputs;
    int64_t count = tensor_count(y), site = ((const RandomAttributes *)call->attributes)->site;
    Randomising p = {y->data, call->inputs->data, (uint64_t)site,
                     (uint64_t)(y->rank ? count / y->sizes[0] : 1), count};
    GPU_LAUNCH(call, "fill_random", DTYPE_COUNT, gpu_grid(call, count), p);
}

const GpuKernel create_gpu_kernels[] = {
    {GPU_ANY, {&op_size, run_size}},
    {GPU_ANY, {&op_arange, run_arange}},
    {GPU_ANY, {&op_random, run_random, NULL, {LAYOUT_CONTIGUOUS}, {LAYOUT_CONTIGUOUS}}},
    {0},
};
