/* Lays grids over the rows or the columns of a matrix. */
#include "tensor/cuda/sweeps/sweep_plan.h"

enum { WARP = 32 };

/* The least that reaches `count`, but no more than `most`, which is one too. */
static int power_of_two(int64_t count, int most)
{
    int power = 1;
    while (power < count && power < most)
        power *= 2;
    return power;
}

int sweep_width(DType dtype)
{
    return dtype_is_float(dtype) ? SWEEP_PACK_BYTES / (int)dtype_size(dtype) : 1;
}

int sweep_common_width(int64_t length, const Tensor *const *tensors)
{
    int width = sweep_width(tensors[0]->dtype);
    for (; *tensors; tensors++)
        if ((uintptr_t)(*tensors)->data % SWEEP_PACK_BYTES)
            return 1;
    return length % width ? 1 : width;
}

int64_t sweep_resident_blocks(const Call *call, int threads)
{
    return (int64_t)gpu_of(call->device)->processors * (RESIDENT_THREADS / threads);
}

Teams teams_plan(int64_t rows, int64_t length, int width, int share)
{
    /* Fewer neighbours than this would each use a part of a cache line. */
    enum { SMALL_TEAM = 8 };
    int64_t packs = ceil_div(length, width);
    int64_t threads = max_i64(ceil_div(packs, share), min_i64(packs, SMALL_TEAM));
    int size = threads <= WARP ? power_of_two(threads, WARP)
                               : (int)min_i64(round_up(threads, WARP), LARGEST_TEAM);
    return (Teams){rows, length, size, .wide = width > 1};
}

Grid teams_grid(Teams teams)
{
    int threads = teams.size <= WARP ? SHARED_BLOCK : teams.size;
    return (Grid){ceil_div(teams.rows, threads / teams.size), threads};
}

/* As many threads as can each load a batch, up to `most`. */
static int threads_down(int64_t rows, int most)
{
    return power_of_two(ceil_div(rows, SWEEP_BATCH), most);
}

static Columns tile_columns(int64_t rows, int64_t columns, int width, int least_across)
{
    int64_t packs = columns / width;
    int across =
        power_of_two(packs, COLUMN_BLOCK / threads_down(rows, COLUMN_BLOCK / least_across));
    return (Columns){rows,   columns,     ceil_div(packs, across),
                     across, .chunks = 1, .wide = width > 1};
}

Grid columns_grid(Columns columns, int64_t matrices)
{
    int threads = columns.across * threads_down(columns.rows, COLUMN_BLOCK / columns.across);
    return (Grid){matrices * columns.chunks * columns.tiles, threads < WARP ? WARP : threads};
}

Columns columns_plan(const Call *call, int64_t matrices, int64_t rows, int64_t columns, int width)
{
    /* Narrow tiles leave few partial results. These still take whole cache lines. */
    Columns plan = tile_columns(rows, columns, width, width > 1 ? WARP / 2 : WARP);
    Grid grid = columns_grid(plan, matrices);
    int64_t room = sweep_resident_blocks(call, grid.threads) / grid.blocks;
    int64_t batches = rows / (grid.threads / plan.across) / SWEEP_BATCH;
    plan.chunks = (int)max_i64(1, min_i64(room, batches / 2));
    return plan;
}

size_t partials_size(const Tensor *y, int64_t rows, int terms)
{
    bool is_single = dtype_is_float(y->dtype) && y->dtype != DTYPE_FLOAT64;
    return (size_t)(rows * tensor_count(y) * terms) * (is_single ? sizeof(float) : sizeof(double));
}

void partials_merge(const Call *call, const char *name, int64_t rows, const Tensor *outputs,
                    int count, Scalar function)
{
    /* The partial results are in the cache, so what counts is that each thread has few to load. */
    enum { LEAST_ACROSS = 4 };
    MergeParameters p = {tile_columns(rows, tensor_count(outputs), 1, LEAST_ACROSS),
                         call->workspace, .function = (int)function};
    for (int i = 0; i < count; i++)
        p.results[i] = outputs[i].data;
    GPU_LAUNCH(call, name, outputs->dtype, columns_grid(p.columns, 1), p);
}
