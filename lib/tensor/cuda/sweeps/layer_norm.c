/* Launches layer norm and its gradient. */
#include "tensor/cuda/sweeps/layer_norm.h"

#include "tensor/cuda/sweeps/sweep_plan.h"

static void run_layer_norm(const Call *call)
{
    const Tensor *in = call->inputs, *out = call->outputs;
    int64_t length = in->sizes[in->rank - 1];
    int width = SWEEP_WIDTH(length, &in[0], &in[1], &in[2], &out[0]);
    LayerNormParameters p = {
        teams_plan(tensor_count(&out[1]), length, width, NORM_HELD),
        .x = in[0].data,
        .weight = in[1].data,
        .bias = in[2].data,
        .y = out[0].data,
        .mean = out[1].data,
        .inverse = out[2].data,
        .eps = ((const NormAttributes *)call->attributes)->eps,
    };
    GPU_LAUNCH(call, "layer_norm", in->dtype, teams_grid(p.teams), p);
}

static void *plan_gradient(const Call *call, Arena *arena)
{
    const Tensor *in = call->inputs;
    int64_t length = in->sizes[in->rank - 1];
    int width = SWEEP_WIDTH(length, &in[0], &in[1], &in[4], call->outputs);
    Teams *teams = NEW(arena, Teams);
    *teams =
        teams_plan(tensor_count(&in[2]), length, width, NORM_GRADIENT_HELD(dtype_size(in->dtype)));
    return teams;
}

/* Each block leaves a row of partial results, so there are only as many as run at once. */
static Grid gradient_grid(const Call *call)
{
    Grid grid = teams_grid(*(const Teams *)call->prepared);
    grid.blocks = min_i64(grid.blocks, sweep_resident_blocks(call, grid.threads));
    return grid;
}

static size_t gradient_workspace(const Call *call)
{
    return partials_size(&call->outputs[1], gradient_grid(call).blocks, 2);
}

static void run_layer_norm_gradient(const Call *call)
{
    const Tensor *in = call->inputs;
    const Teams *teams = call->prepared;
    LayerNormGradientParameters p = {
        *teams,
        .groups = teams_grid(*teams).blocks,
        .dy = in[0].data,
        .x = in[1].data,
        .mean = in[2].data,
        .inverse = in[3].data,
        .weight = in[4].data,
        .dx = call->outputs->data,
        .partials = call->workspace,
    };
    Grid grid = gradient_grid(call);
    GPU_LAUNCH(call, "layer_norm_gradient", in->dtype, grid, p);
    partials_merge(call, "add_sum_pairs", grid.blocks, &call->outputs[1], 2, SCALAR_ADD);
}

#define DENSE LAYOUT_CONTIGUOUS

const GpuKernel layer_norm_gpu_kernels[] = {
    {GPU_FLOATS,
     {&op_layer_norm, run_layer_norm, NULL, {DENSE, DENSE, DENSE}, {DENSE, DENSE, DENSE}}},
    {GPU_FLOATS,
     {&op_layer_norm_gradient,
      run_layer_norm_gradient,
      gradient_workspace,
      {DENSE, DENSE, DENSE, DENSE, DENSE},
      {DENSE},
      .prepare = plan_gradient}},
    {0},
};
