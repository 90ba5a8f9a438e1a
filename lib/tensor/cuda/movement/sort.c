/* Sorts rows: tiles in shared memory first, then longer and longer runs. */
#include "tensor/cuda/movement/sort.h"

#include "tensor/cuda/movement/sorting.h"

size_t gpu_sort_scratch(int64_t count)
{
    return (size_t)count * (2 * sizeof(uint64_t) + sizeof(int64_t));
}

static int64_t pitch_of(int64_t length)
{
    int64_t span = 1;
    while (span < min_i64(length, SORT_TILE))
        span *= 2;
    return round_up(length, span);
}

void gpu_sort(const Call *call, const Tensor *x, bool descending, int64_t *positions, void *scratch)
{
    int64_t count = tensor_count(x), length = x->sizes[x->rank - 1];
    uint64_t *keys = scratch;
    /* Each round of merging changes sides, and the last must end on the first. */
    const SortEntries sides[] = {{keys, positions}, {keys + count, (int64_t *)keys + 2 * count}};
    int side = 0;
    for (int64_t width = SORT_TILE; width < length; width *= 2)
        side ^= 1;

    SortTiles tiles = {x->data, sides[side], count / length, length, pitch_of(length), descending};
    Grid grid = {ceil_div(tiles.rows * tiles.pitch, SORT_TILE), SORT_TILE};
    GPU_LAUNCH(call, "sort_tiles", x->dtype, grid, tiles);
    for (int64_t width = SORT_TILE; width < length; width *= 2, side ^= 1) {
        SortMerge merge = {sides[side], sides[side ^ 1], count, length, width};
        GPU_LAUNCH(call, "sort_merge", DTYPE_COUNT, gpu_grid(call, count), merge);
    }
}

static size_t argsort_workspace(const Call *call)
{
    return gpu_sort_scratch(tensor_count(call->inputs));
}

static void run_argsort(const Call *call)
{
    gpu_sort(call, call->inputs, ((const SortAttributes *)call->attributes)->descending,
             call->outputs->data, call->workspace);
}

const GpuKernel sort_gpu_kernels[] = {
    {GPU_ANY,
     {&op_argsort, run_argsort, argsort_workspace, {LAYOUT_CONTIGUOUS}, {LAYOUT_CONTIGUOUS}}},
    {0},
};
