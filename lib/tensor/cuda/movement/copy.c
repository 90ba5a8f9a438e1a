/* The kernels that only move elements: cast and concat. */
#include "tensor/cuda/movement/copy.h"

#include "tensor/cuda/chains/chain.h"
#include "tensor/ops/complex.h"

#include <stdio.h>

enum { TARGET, SOURCE, WIDEST_COPY = 16 /* bytes */ };

typedef struct {
    const Call *call;
    const Tensor *target, *source;
} Move;

static CUfunction sized_function(const Call *call, const char *stem, int64_t size)
{
    char name[32];
    snprintf(name, sizeof name, "%s_%d", stem, (int)size);
    return gpu_function(call, name, DTYPE_COUNT);
}

static Copying copying_of(const Walk *walk, void *target, void *source)
{
    return (Copying){loops_of(walk), strided_of(walk, TARGET, target),
                     strided_of(walk, SOURCE, source)};
}

/* Where rows are contiguous on both sides, several elements travel as one. */
static void copy_rows(const Call *call, Walk walk, void *target, void *source, int64_t size)
{
    for (; size < WIDEST_COPY && walk.sizes[0] % 2 == 0 &&
           walk_has_packs(&walk, TARGET, target, size, 2) &&
           walk_has_packs(&walk, SOURCE, source, size, 2);
         size *= 2) {
        walk.sizes[0] /= 2;
        for (int loop = 1; loop < walk.rank; loop++) {
            walk.strides[TARGET][loop] /= 2;
            walk.strides[SOURCE][loop] /= 2;
        }
    }
    Copying p = copying_of(&walk, target, source);
    Grid grid = {ceil_div(p.loops.count, (int64_t)COPY_THREADS * COPIES_PER_THREAD), COPY_THREADS};
    gpu_launch(call, sized_function(call, "copy", size), grid, &p, sizeof p);
}

/* The loop along which the source is contiguous, if tiles are worth it; or 0. With a short side
 * most of a tile would be idle, and the cache gathers such near neighbours anyway. */
static int find_columns(const Walk *walk)
{
    enum { SHORTEST_SIDE = 8 };
    if (walk->strides[TARGET][0] != 1 || walk->strides[SOURCE][0] == 0 ||
        walk->strides[SOURCE][0] == 1 || walk->sizes[0] < SHORTEST_SIDE)
        return 0;
    for (int loop = 1; loop < walk->rank; loop++)
        if (walk->strides[SOURCE][loop] == 1 && walk->sizes[loop] >= SHORTEST_SIDE)
            return loop;
    return 0;
}

static void copy_tiles(const Call *call, const Walk *walk, int columns, void *target, void *source,
                       int64_t size)
{
    Walk tiles = *walk;
    for (int loop = 0; loop < walk->rank; loop++) {
        int from = loop == 1 ? columns : loop == columns ? 1 : loop;
        int64_t step = loop < 2 ? SIDE : 1;
        tiles.sizes[loop] = ceil_div(walk->sizes[from], step);
        tiles.strides[TARGET][loop] = walk->strides[TARGET][from] * step;
        tiles.strides[SOURCE][loop] = walk->strides[SOURCE][from] * step;
    }
    Transposing p = {copying_of(&tiles, target, source), (int32_t)walk->sizes[0],
                     (int32_t)walk->sizes[columns], (int32_t)walk->strides[TARGET][columns],
                     (int32_t)walk->strides[SOURCE][0]};
    gpu_launch(call, sized_function(call, "transpose", size),
               (Grid){p.tiles.loops.count, COPY_THREADS}, &p, sizeof p);
}

static void copy_part(const Walk *walk, const int64_t *offsets, void *context)
{
    const Move *move = context;
    void *target = tensor_at(move->target, offsets[TARGET]);
    void *source = tensor_at(move->source, offsets[SOURCE]);
    int64_t size = dtype_size(move->target->dtype);
    int columns = find_columns(walk);
    if (columns)
        copy_tiles(move->call, walk, columns, target, source, size);
    else
        copy_rows(move->call, *walk, target, source, size);
}

static void convert(const Call *call, const Tensor *target, const Tensor *source)
{
    ChainAttributes chain = {.count = 1,
                             .output_count = 1,
                             .instructions = {{true, .dtype = target->dtype}},
                             .outputs = {1}};
    chain_interpret(
        &(Call){&chain, 1, 1, source, target, .device = call->device, .error = call->error});
}

void gpu_copy_tensor(const Call *call, const Tensor *target, const Tensor *source)
{
    if (!tensor_count(target))
        return;
    if (target->dtype != source->dtype) {
        convert(call, target, source);
        return;
    }
    Walk walk;
    walk_start(&walk, 2, (const Tensor *[]){target, source});
    walk_in_parts(&walk, MAX_SPAN, copy_part, &(Move){call, target, source});
}

static void run_cast(const Call *call)
{
    gpu_copy_tensor(call, call->outputs, call->inputs);
}

static void run_view_as(const Call *call)
{
    Tensor target = tensor_as_real(call->outputs), source = tensor_as_real(call->inputs);
    gpu_copy_tensor(call, &target, &source);
}

static void run_concat(const Call *call)
{
    int axis = (int)((const AxisAttributes *)call->attributes)->axis;
    int64_t start = 0;
    for (const Tensor *part = call->inputs; part < call->inputs + call->input_count; part++) {
        Tensor place = tensor_narrow(call->outputs, axis, start, part->sizes[axis]);
        gpu_copy_tensor(call, &place, part);
        start += part->sizes[axis];
    }
}

const GpuKernel copy_gpu_kernels[] = {
    {GPU_ANY, {&op_cast, run_cast}},
    {GPU_ANY, {&op_view_as_real, run_view_as}},
    {GPU_ANY, {&op_view_as_complex, run_view_as}},
    {GPU_ANY, {&op_concat, run_concat}},
    {0},
};
