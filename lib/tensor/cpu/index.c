/* Picks rows by index, and puts them back. */
#include "tensor/cpu/cpu.h"
#include "tensor/cpu/kept.h"

#include <string.h>

enum { PIECE = 128 };
/* The rows of a table that no cache holds are asked for early. */
enum { LARGE_TABLE = 1 << 20, ROWS_AHEAD = 16 };

/* x is [outer, size, inner], and the rows are [outer, count, inner]. */
typedef struct {
    const Call *call;
    const int64_t *indices;
    int64_t outer, size, count, inner;
    Loop *combine; /* NULL when rows replace what was there */
} Selection;

static bool describe(const Call *call, Selection *s)
{
    int axis = (int)((const AxisAttributes *)call->attributes)->axis;
    const Tensor *x = &call->inputs[0], *indices = &call->inputs[1];
    *s = (Selection){call, indices->data, 1, x->sizes[axis], tensor_count(indices), 1};
    for (int i = 0; i < x->rank; i++)
        if (i != axis)
            *(i < axis ? &s->outer : &s->inner) *= x->sizes[i];
    for (int64_t i = 0; i < s->count; i++)
        if (s->indices[i] < 0 || s->indices[i] >= s->size)
            return fail_index(call->error, s->indices[i], s->size);
    return true;
}

static int64_t offset_in_x(const Selection *s, int64_t row)
{
    return (row / s->count * s->size + s->indices[row % s->count]) * s->inner;
}

static void select_rows(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    const Selection *s = job;
    const Tensor *x = s->call->inputs, *y = s->call->outputs;
    size_t bytes = (size_t)(s->inner * dtype_size(x->dtype));
    bool is_large = (size_t)s->size * bytes > LARGE_TABLE;
    for (int64_t row = first; row < end; row++) {
        if (is_large && row + ROWS_AHEAD < end)
            __builtin_prefetch(tensor_at(x, offset_in_x(s, row + ROWS_AHEAD)));
        memcpy(tensor_at(y, row * s->inner), tensor_at(x, offset_in_x(s, row)), bytes);
    }
}

static void run_index_select(const Call *call)
{
    Selection s;
    if (describe(call, &s))
        pool_run_ranges(call->pool, s.outer * s.count, s.inner, select_rows, &s);
}

static void combine_piece(const Selection *s, void *total, const void *piece, int64_t count)
{
    DType dtype = s->call->outputs->dtype, working = cpu_working_dtype(dtype);
    if (!s->combine) {
        memcpy(total, piece, (size_t)(count * dtype_size(dtype)));
    } else if (dtype == working) {
        s->combine(total, (const void *[]){total, piece}, count);
    } else {
        double a[PIECE], b[PIECE];
        dtype_convert(a, working, 1, total, dtype, 1, count);
        dtype_convert(b, working, 1, piece, dtype, 1, count);
        s->combine(a, (const void *[]){a, b}, count);
        dtype_convert(total, dtype, 1, a, working, 1, count);
    }
}

/* An item is one piece of the rows at one outer position, so no two items meet. */
static void place_rows(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    const Selection *s = job;
    const Tensor *rows = &s->call->inputs[2], *y = s->call->outputs;
    int64_t pieces = ceil_div(s->inner, PIECE);
    for (int64_t item = first; item < end; item++) {
        int64_t start = item % pieces * PIECE, first_row = item / pieces * s->count;
        for (int64_t row = first_row; row < first_row + s->count; row++)
            combine_piece(s, tensor_at(y, offset_in_x(s, row) + start),
                          tensor_at(rows, row * s->inner + start),
                          min_i64(PIECE, s->inner - start));
    }
}

/* `function` is SCALAR_COUNT for none. */
static void place(const Call *call, Scalar function)
{
    Selection s;
    if (!describe(call, &s))
        return;
    if (function != SCALAR_COUNT)
        s.combine = cpu_loop(call->device, function, cpu_working_dtype(call->outputs->dtype));
    if (call->outputs->data != call->inputs->data)
        cpu_copy(call, call->outputs, call->inputs);
    pool_run_ranges(call->pool, s.outer * ceil_div(s.inner, PIECE),
                    s.count * min_i64(s.inner, PIECE), place_rows, &s);
}

static void run_index_add(const Call *call)
{
    place(call, SCALAR_ADD);
}

static void run_index_put(const Call *call)
{
    place(call, SCALAR_COUNT);
}

static void run_index_reduce(const Call *call)
{
    place(call, ((const IndexReduceAttributes *)call->attributes)->function);
}

#define PLACING                                               \
    NULL, {LAYOUT_ANY, LAYOUT_CONTIGUOUS, LAYOUT_CONTIGUOUS}, \
    {                                                         \
        LAYOUT_CONTIGUOUS                                     \
    }

const Kernel index_kernels[] = {
    {KERNEL(index_select, run_index_select),
     NULL,
     {LAYOUT_CONTIGUOUS, LAYOUT_CONTIGUOUS},
     {LAYOUT_CONTIGUOUS}},
    {KERNEL(index_add, run_index_add), PLACING},
    {KERNEL(index_put, run_index_put), PLACING, .in_place = true},
    {KERNEL(index_reduce, run_index_reduce), PLACING},
    {0},
};
