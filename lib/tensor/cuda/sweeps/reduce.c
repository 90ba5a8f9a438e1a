/* Launches reductions along any axes: by rows where neighbouring elements go into one result, and
 * else by columns. */
#include "tensor/cuda/sweeps/reduce.h"

#include "tensor/cuda/sweeps/sweep_plan.h"
#include "tensor/walk.h"

#include <string.h>

_Static_assert((int)MAX_REDUCE_LOOPS >= (int)MAX_RANK, "a nest can hold every axis");

/* Rows that are shorter, and not all of a result, are better taken by columns. */
enum { SHORT_ROW = 32 };
/* The second stage has one block for a result, so this bounds its time. */
enum { MAX_CHUNKS = 2048 };

static void add_loop(ReduceNest *nest, ReduceLoop loop)
{
    nest->loops[nest->count++] = loop;
    nest->turns *= loop.size;
}

/* Takes a loop out of the nest; for -1, gives a loop of one turn. */
static ReduceLoop take_loop(ReduceNest *nest, int at)
{
    if (at < 0)
        return (ReduceLoop){.size = 1};
    ReduceLoop loop = nest->loops[at];
    memmove(&nest->loops[at], &nest->loops[at + 1], (size_t)(--nest->count - at) * sizeof loop);
    nest->turns /= loop.size;
    return loop;
}

/* These two give -1 if there is none. */
static int longest_loop(const ReduceNest *nest)
{
    int best = -1;
    for (int i = 0; i < nest->count; i++)
        if (best < 0 || nest->loops[i].size > nest->loops[best].size)
            best = i;
    return best;
}

static int dense_loop(const ReduceNest *nest)
{
    for (int i = 0; i < nest->count; i++)
        if (nest->loops[i].x_step == 1)
            return i;
    return -1;
}

static bool steps_by_packs(const ReduceNest *nest, int width)
{
    for (int i = 0; i < nest->count; i++)
        if (nest->loops[i].x_step % width)
            return false;
    return true;
}

/* With few results, the rows of each are shared out, and cut into segments if they are few too. */
static void plan_rows(const Call *call, ReduceParameters *p)
{
    int width = sweep_width(call->inputs->dtype);
    int64_t length = p->along.size, rows = p->reduced.turns;
    Teams whole = teams_plan(p->result_count, length, width, SWEEP_BATCH);
    Grid grid = teams_grid(whole);
    int64_t batch = (int64_t)whole.size * width * SWEEP_BATCH;
    int64_t room = sweep_resident_blocks(call, grid.threads) * (grid.threads / whole.size);
    /* Twice what is sure to be resident: these kernels need few registers. */
    int64_t chunks = min_i64(2 * room / p->result_count, rows * ceil_div(length, batch) / 2);
    p->chunks = (int)max_i64(1, min_i64(chunks, MAX_CHUNKS));
    int64_t segment = round_up(ceil_div(length, ceil_div(p->chunks, rows)), batch);
    p->segments = ceil_div(length, segment);
    p->teams = (Teams){p->result_count * p->chunks, segment, whole.size};
}

static void plan_columns(const Call *call, ReduceParameters *p)
{
    int across = dense_loop(&p->kept);
    if (across < 0 || p->kept.loops[across].size * p->along.size < COLUMN_BLOCK)
        across = longest_loop(&p->kept);
    p->across = take_loop(&p->kept, across);
    int width = SWEEP_WIDTH(p->across.size, call->inputs);
    if (p->across.x_step != 1 || p->along.x_step % width || !steps_by_packs(&p->kept, width) ||
        !steps_by_packs(&p->reduced, width))
        width = 1;
    p->columns = columns_plan(call, p->kept.turns, p->along.size, p->across.size, width);
    p->chunks = p->columns.chunks;
}

static void *plan_reduce(const Call *call, Arena *arena)
{
    ReduceParameters *p = NEW(arena, ReduceParameters);
    *p = (ReduceParameters){.function = ((const ReduceAttributes *)call->attributes)->function,
                            .kept.turns = 1,
                            .reduced.turns = 1,
                            .result_count = tensor_count(call->outputs)};
    if (!tensor_count(call->inputs)) {
        add_loop(&p->kept, (ReduceLoop){p->result_count, .y_step = 1});
        plan_columns(call, p);
        return p;
    }
    Walk walk;
    walk_start(&walk, 2, (const Tensor *[]){call->inputs, call->outputs});
    for (int i = 0; i < walk.rank; i++)
        add_loop(walk.strides[1][i] ? &p->kept : &p->reduced,
                 (ReduceLoop){walk.sizes[i], walk.strides[0][i], walk.strides[1][i]});
    int dense = dense_loop(&p->reduced);
    p->by_rows = dense >= 0 && (p->reduced.count == 1 || p->reduced.loops[dense].size >= SHORT_ROW);
    p->along = take_loop(&p->reduced, p->by_rows ? dense : longest_loop(&p->reduced));
    (p->by_rows ? plan_rows : plan_columns)(call, p);
    return p;
}

static size_t reduce_workspace(const Call *call)
{
    int chunks = ((const ReduceParameters *)call->prepared)->chunks;
    return chunks > 1 ? partials_size(call->outputs, chunks, 1) : 0;
}

static void run_reduce(const Call *call)
{
    ReduceParameters p = *(const ReduceParameters *)call->prepared;
    p.x = call->inputs->data;
    p.y = call->outputs->data;
    p.partials = call->workspace;
    GPU_LAUNCH(call, p.by_rows ? "reduce_rows" : "reduce_columns", call->inputs->dtype,
               p.by_rows ? teams_grid(p.teams) : columns_grid(p.columns, p.kept.turns), p);
    if (p.chunks > 1)
        partials_merge(call, "reduce_partials", p.chunks, call->outputs, 1, p.function);
}

const GpuKernel reduce_gpu_kernels[] = {
    {GPU_ANY, {&op_reduce, run_reduce, reduce_workspace, .prepare = plan_reduce}},
    {0},
};
