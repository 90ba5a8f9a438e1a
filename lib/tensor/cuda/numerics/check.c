/* Stops a run in which a condition does not hold. Threads race to report, so no index is named. */
#include "tensor/cuda/numerics/check.h"

#include "tensor/cuda/gpu.h"
#include "tensor/ops/check.h"

static void run_check(const Call *call)
{
    const CheckAttributes *attributes = call->attributes;
    Check check = {call->inputs->data, call->outputs->data, tensor_count(call->inputs),
                   gpu_requirement_site(call, attributes->requirement)};
    GPU_LAUNCH(call, "check", DTYPE_COUNT, gpu_grid(call, check.count), check);
}

const GpuKernel check_gpu_kernels[] = {
    {1 << DTYPE_BOOL, {&op_check, run_check, NULL, {LAYOUT_CONTIGUOUS}, {LAYOUT_CONTIGUOUS}}},
    {0},
};
