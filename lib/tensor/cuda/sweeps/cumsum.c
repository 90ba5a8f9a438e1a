/* Running sums. A long row is cut into pieces, each of which starts from the running sum of the
 * earlier pieces' totals. */
#include "tensor/cuda/sweeps/cumsum.h"

#include "tensor/cuda/gpu.h"

/* `scratch` has room for the totals of this level and of all above it. */
static void sum_rows(const Call *call, const Tensor *x, void *y, int64_t *scratch)
{
    int64_t length = x->sizes[x->rank - 1], pieces = ceil_div(length, CUMSUM_PIECE);
    Cumsum sum = {x->data, NULL, scratch, tensor_count(x) / length, length, pieces, .lanes = 1};
    while (sum.lanes < min_i64(CUMSUM_LANES, ceil_div(length, CUMSUM_RUN)))
        sum.lanes *= 2;
    Grid grid = {ceil_div(sum.rows * pieces * sum.lanes, CUMSUM_THREADS), CUMSUM_THREADS};
    if (pieces > 1) {
        GPU_LAUNCH(call, "cumsum", x->dtype, grid, sum);
        Tensor totals = tensor_wrap(dtype_is_float(x->dtype) ? DTYPE_FLOAT64 : DTYPE_INT64, 2,
                                    (int64_t[]){sum.rows, pieces}, scratch);
        sum_rows(call, &totals, scratch, scratch + sum.rows * pieces);
    }
    sum.y = y;
    GPU_LAUNCH(call, "cumsum", x->dtype, grid, sum);
}

static size_t cumsum_workspace(const Call *call)
{
    const Tensor *x = call->inputs;
    int64_t length = x->sizes[x->rank - 1], totals = 0;
    for (int64_t pieces = length; pieces > CUMSUM_PIECE;) {
        pieces = ceil_div(pieces, CUMSUM_PIECE);
        totals += tensor_count(x) / length * pieces;
    }
    return (size_t)totals * sizeof(int64_t);
}

static void run_cumsum(const Call *call)
{
    sum_rows(call, call->inputs, call->outputs->data, call->workspace);
}

const GpuKernel cumsum_gpu_kernels[] = {
    {GPU_ANY,
     {&op_cumsum,
      run_cumsum,
      cumsum_workspace,
      {LAYOUT_CONTIGUOUS},
      {LAYOUT_CONTIGUOUS},
      .in_place = true}},
    {0},
};
