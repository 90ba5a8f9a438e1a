/* Launches the pools. A max pool's gradient first finds which tap won each window, so that x is
 * read once and no two threads write to one place. */
#include "tensor/cuda/sweeps/pooling.h"

#include "tensor/cuda/gpu.h"
#include "tensor/geometry.h"

#include <stdio.h>

static const Window *window_of(const Call *call)
{
    return &((const PoolAttributes *)call->attributes)->window;
}

static int64_t count_taps(const Call *call)
{
    int64_t taps = 1;
    for (int i = 0; i < window_of(call)->size.count; i++)
        taps *= window_of(call)->size.items[i];
    return taps;
}

/* Whether a thread can take POOLING_WIDE bytes of each tensor. */
static bool is_wide(const Call *call)
{
    const Tensor *y = call->outputs;
    uintptr_t bits = (uintptr_t)y->data | (uintptr_t)(y->sizes[1] * dtype_size(y->dtype));
    for (int i = 0; i < call->input_count; i++)
        bits |= (uintptr_t)call->inputs[i].data;
    return bits % POOLING_WIDE == 0;
}

/* A kernel, named NAME_DTYPE or NAME_wide_DTYPE, and what it reads and writes. */
typedef struct {
    const char *name;
    bool wide;
    const Tensor *source, *result;
} Pass;

static void launch(const Call *call, Pass pass)
{
    bool backward = call->input_count == 2;
    const Tensor *x = &call->inputs[backward], *y = backward ? call->inputs : call->outputs;
    const Tensor *result = pass.result;
    int64_t channels = pass.wide ? POOLING_WIDE / dtype_size(x->dtype) : 1;
    int64_t largest = max_i64(tensor_count(x), tensor_count(y)) / x->sizes[0] / channels;
    if (max_i64(largest, count_taps(call)) > MAX_SPAN) {
        fail(call->error, "an image or a window is too large to pool on a GPU; use the CPU");
        return;
    }
    Pooling p = {pass.source->data,
                 result->data,
                 call->workspace,
                 tensor_count(result) / channels,
                 .image = extent_of(tensor_count(result) / x->sizes[0] / channels),
                 .columns = extent_of(result->sizes[result->rank - 1]),
                 .rows = extent_of(result->rank > 3 ? result->sizes[result->rank - 2] : 1),
                 .units = extent_of(x->sizes[1] / channels),
                 .count_include_pad =
                     ((const PoolAttributes *)call->attributes)->count_include_pad};
    Geometry geometry = geometry_of(window_of(call), x, y);
    for (int i = 0; i < POOLING_AXES; i++) {
        Axis axis = geometry.axes[i];
        p.axes[i] = (PoolingAxis){(int)axis.size,          (int)axis.before, (int)axis.after,
                                  (int)axis.input,         (int)axis.output, extent_of(axis.stride),
                                  extent_of(axis.dilation)};
    }
    char name[64];
    snprintf(name, sizeof name, "%s%s", pass.name, pass.wide ? "_wide" : "");
    GPU_LAUNCH(call, name, x->dtype, gpu_grid(call, p.items), p);
}

static void run_max_pool(const Call *call)
{
    launch(call, (Pass){"max_pool", is_wide(call), call->inputs, call->outputs});
}

static void run_max_pool_indices(const Call *call)
{
    launch(call, (Pass){"max_pool_indices", false, call->inputs, call->outputs});
}

static size_t winners_workspace(const Call *call)
{
    return (size_t)tensor_count(call->inputs) * sizeof(int);
}

static void run_max_pool_gradient(const Call *call)
{
    bool wide = is_wide(call) && count_taps(call) <= UINT8_MAX + 1;
    Tensor maxima = call->inputs[0];
    maxima.data = NULL;
    launch(call, (Pass){"max_pool", wide, &call->inputs[1], &maxima});
    launch(call, (Pass){"max_pool_gradient", wide, call->inputs, call->outputs});
}

static void run_avg_pool(const Call *call)
{
    launch(call, (Pass){"avg_pool", is_wide(call), call->inputs, call->outputs});
}

static void run_avg_pool_gradient(const Call *call)
{
    launch(call, (Pass){"avg_pool_gradient", is_wide(call), call->inputs, call->outputs});
}

#define IMAGES {LAYOUT_CHANNELS_LAST, LAYOUT_CHANNELS_LAST}, .outputs[0] = LAYOUT_CHANNELS_LAST

const GpuKernel pooling_gpu_kernels[] = {
    {GPU_FLOATS, {&op_max_pool, run_max_pool, NULL, IMAGES}},
    {GPU_FLOATS, {&op_max_pool_indices, run_max_pool_indices, NULL, IMAGES}},
    {GPU_FLOATS, {&op_max_pool_gradient, run_max_pool_gradient, winners_workspace, IMAGES}},
    {GPU_FLOATS, {&op_avg_pool, run_avg_pool, NULL, IMAGES}},
    {GPU_FLOATS, {&op_avg_pool_gradient, run_avg_pool_gradient, NULL, IMAGES}},
    {0},
};
