/* The kernels that only move elements: cast, concat, pack, and the filling of a cache. */
#include "tensor/cpu/cpu.h"
#include "tensor/ops/complex.h"
#include "tensor/ops/decoding.h"
#include "tensor/walk.h"

enum { COPY_TILE = 4096, TRANSPOSE_TILE = 64 };

typedef struct {
    Walk walk;
    const Tensor *target, *source;
    void (*transpose)(const Transposition *block); /* NULL when rows are copied */
} Copy;

static void copy_tiles(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    const Copy *copy = job;
    const Walk *walk = &copy->walk;
    WalkTile tile;
    walk_seek(walk, first, &tile);
    for (int64_t t = first; t < end; t++, walk_advance(walk, &tile)) {
        if (copy->transpose)
            copy->transpose(&(Transposition){(float *)copy->target->data + tile.offsets[0],
                                             (float *)copy->source->data + tile.offsets[1],
                                             walk->strides[0][1], walk->strides[1][0], tile.width,
                                             tile.height});
        else
            walk_copy_tile(walk, &tile, copy->target, copy->source);
    }
}

static void bring_forward(int64_t *by_loop, int loop)
{
    int64_t item = by_loop[loop];
    for (; loop > 1; loop--)
        by_loop[loop] = by_loop[loop - 1];
    by_loop[1] = item;
}

/* If the two tensors are contiguous along different loops, makes those the sides of the tiles. */
static bool tile_crosswise(Walk *walk)
{
    int loop = 0;
    while (loop < walk->rank && walk->strides[1][loop] != 1)
        loop++;
    if (walk->strides[0][0] != 1 || loop == 0 || loop == walk->rank)
        return false;
    bring_forward(walk->sizes, loop);
    bring_forward(walk->strides[0], loop);
    bring_forward(walk->strides[1], loop);
    walk->height = min_i64(walk->sizes[1], TRANSPOSE_TILE);
    walk->width = min_i64(walk->sizes[0], COPY_TILE / round_up(walk->height, PANEL_WIDTH));
    return true;
}

/* A last axis of two floats, such as the parts of complex numbers, as single elements; if it can
 * be. */
static bool join_pairs(const Tensor *x, Tensor *joined)
{
    int last = x->rank - 1;
    if (x->dtype != DTYPE_FLOAT32 || last < 1 || x->sizes[last] != 2 || x->strides[last] != 1 ||
        (uintptr_t)x->data % sizeof(int64_t))
        return false;
    *joined = *x;
    joined->dtype = DTYPE_INT64;
    joined->rank = last;
    for (int axis = 0; axis < last; axis++) {
        if (x->strides[axis] % 2)
            return false;
        joined->strides[axis] /= 2;
    }
    return true;
}

void cpu_copy(const Call *call, const Tensor *target, const Tensor *source)
{
    if (!tensor_count(target))
        return;
    Tensor joined[2];
    if (join_pairs(target, &joined[0]) && join_pairs(source, &joined[1])) {
        target = &joined[0];
        source = &joined[1];
    }
    Copy copy = {.target = target, .source = source};
    Walk *walk = &copy.walk;
    walk_start(walk, 2, (const Tensor *[]){target, source});
    if (target->dtype == source->dtype && dtype_size(target->dtype) == 4 && tile_crosswise(walk))
        copy.transpose = cpu_routines(call->device)->transpose;
    else
        walk_limit_tiles(walk, COPY_TILE);
    pool_run_ranges(call->pool, walk_count_tiles(walk), walk->width * walk->height, copy_tiles,
                    &copy);
}

static void run_cast(const Call *call)
{
    cpu_copy(call, call->outputs, call->inputs);
}

static void run_view_as(const Call *call)
{
    Tensor target = tensor_as_real(call->outputs), source = tensor_as_real(call->inputs);
    cpu_copy(call, &target, &source);
}

static void run_concat(const Call *call)
{
    int axis = (int)((const AxisAttributes *)call->attributes)->axis;
    int64_t start = 0;
    for (const Tensor *part = call->inputs; part < call->inputs + call->input_count; part++) {
        Tensor place = tensor_narrow(call->outputs, axis, start, part->sizes[axis]);
        if (place.data != part->data)
            cpu_copy(call, &place, part);
        start += part->sizes[axis];
    }
}

static void run_cache_rows(const Call *call)
{
    int axis = (int)((const AxisAttributes *)call->attributes)->axis;
    const Tensor *cache = call->outputs, *rows = &call->inputs[1];
    int64_t past = *(const int64_t *)call->inputs[2].data;
    if (past < 0 || past + rows->sizes[axis] > cache->sizes[axis]) {
        fail_index(call->error, past + rows->sizes[axis] - 1, cache->sizes[axis]);
        return;
    }
    if (cache->data != call->inputs->data)
        cpu_copy(call, cache, call->inputs);
    Tensor place = tensor_narrow(cache, axis, past, rows->sizes[axis]);
    cpu_copy(call, &place, rows);
}

/* Fills `count` panels from `first` on, each with `width` columns. */
static void fill_panels(const Call *call, int64_t first, int64_t count, int64_t width)
{
    if (!count || !width)
        return;
    int last = call->outputs->rank - 1;
    Tensor panels = tensor_narrow(call->outputs, 1, first, count);
    Tensor columns = tensor_narrow(call->inputs, 1, first * PANEL_WIDTH, count);
    if (width < PANEL_WIDTH)
        cpu_copy(call, &panels, &(Tensor){panels.dtype, .data = &(double){0}});
    columns.rank++;
    columns.sizes[last] = panels.sizes[last] = width;
    columns.strides[last] = columns.strides[1];
    columns.strides[1] *= PANEL_WIDTH;
    cpu_copy(call, &panels, &columns);
}

static void run_pack(const Call *call)
{
    int64_t columns = call->inputs->sizes[1];
    fill_panels(call, 0, columns / PANEL_WIDTH, PANEL_WIDTH);
    fill_panels(call, columns / PANEL_WIDTH, 1, columns % PANEL_WIDTH);
}

const Kernel copy_kernels[] = {
    {&op_cast, run_cast},
    {&op_view_as_real, run_view_as},
    {&op_view_as_complex, run_view_as},
    {&op_concat, run_concat, .in_place = true},
    {&op_cache_rows, run_cache_rows, .outputs = {LAYOUT_CONTIGUOUS}, .in_place = true},
    {&op_pack, run_pack, .outputs = {LAYOUT_CONTIGUOUS}},
    {0},
};
