/* Matmul, with a bias and a residual. */
#include "tensor/cuda/products/multiplication.h"

static void *prepare_matmul(const Call *call, Arena *arena)
{
    const Tensor *in = call->inputs;
    Tensor tensors[] = {in[PRODUCT_INPUT], in[PRODUCT_WEIGHT], in[PRODUCT_BIAS],
                        in[PRODUCT_RESIDUAL], call->outputs[0]};
    return multiplication_plan(call, arena, tensors);
}

static size_t matmul_workspace(const Call *call)
{
    return multiplication_workspace(call->prepared);
}

static void run_matmul(const Call *call)
{
    const Tensor *in = call->inputs;
    void *data[] = {in[PRODUCT_INPUT].data, in[PRODUCT_WEIGHT].data, in[PRODUCT_BIAS].data,
                    in[PRODUCT_RESIDUAL].data, call->outputs->data};
    multiplication_run(call, call->prepared, data, call->workspace);
}

const GpuKernel matmul_gpu_kernels[] = {
    {GPU_FLOATS,
     {&op_lowered_matmul,
      run_matmul,
      matmul_workspace,
      {LAYOUT_ANY, LAYOUT_ANY, LAYOUT_CONTIGUOUS, LAYOUT_CONTIGUOUS},
      {LAYOUT_CONTIGUOUS},
      .prepare = prepare_matmul}},
    {0},
};
