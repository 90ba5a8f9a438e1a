/* Launches the statistics by channel that batch norm needs, forward and backward. */
#include "tensor/cuda/sweeps/channel.h"

#include "tensor/cuda/sweeps/sweep_plan.h"

/* The moments have one image among their inputs, and the sums two. */
static void *plan_channels(const Call *call, Arena *arena)
{
    const Tensor *first = call->inputs, *x = &call->inputs[call->input_count > 1];
    int64_t channels = x->sizes[1];
    Columns *columns = NEW(arena, Columns);
    *columns = columns_plan(call, 1, tensor_count(x) / channels, channels,
                            SWEEP_WIDTH(channels, first, x));
    return columns;
}

/* Enough for the moments, which have three terms. */
static size_t channel_workspace(const Call *call)
{
    return partials_size(call->outputs, ((const Columns *)call->prepared)->chunks, 3);
}

static void run_stages(const Call *call, const char *first, const char *second, ChannelParameters p)
{
    p.columns = *(const Columns *)call->prepared;
    p.partials = call->workspace;
    GPU_LAUNCH(call, first, call->inputs->dtype, columns_grid(p.columns, 1), p);
    partials_merge(call, second, p.columns.chunks, call->outputs, 2, SCALAR_ADD);
}

static void run_channel_moments(const Call *call)
{
    run_stages(call, "channel_moments", "merge_moments",
               (ChannelParameters){.x = call->inputs->data});
}

static void run_channel_sums(const Call *call)
{
    const Tensor *in = call->inputs;
    run_stages(call, "channel_sums", "add_sum_pairs",
               (ChannelParameters){.dy = in[0].data, .x = in[1].data, .mean = in[2].data});
}

const GpuKernel channel_gpu_kernels[] = {
    {GPU_FLOATS,
     {&op_channel_moments,
      run_channel_moments,
      channel_workspace,
      {LAYOUT_CHANNELS_LAST},
      .prepare = plan_channels}},
    {GPU_FLOATS,
     {&op_channel_sums,
      run_channel_sums,
      channel_workspace,
      {LAYOUT_CHANNELS_LAST, LAYOUT_CHANNELS_LAST, LAYOUT_CONTIGUOUS},
      .prepare = plan_channels}},
    {0},
};
