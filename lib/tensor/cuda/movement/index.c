/* Picks rows by index, and puts them back. Sorting the indices brings together the rows that meet,
 * which one thread then combines in the CPU's order. */
#include "tensor/cuda/movement/index.h"

#include "tensor/cuda/movement/sorting.h"

#include <stdio.h>

enum { WIDEST_UNIT = 16 };

static int axis_of(const Call *call)
{
    return (int)((const AxisAttributes *)call->attributes)->axis;
}

static int64_t row_bytes(const Call *call)
{
    const Tensor *x = call->inputs;
    int64_t bytes = dtype_size(x->dtype);
    for (int axis = axis_of(call) + 1; axis < x->rank; axis++)
        bytes *= x->sizes[axis];
    return bytes;
}

/* The most bytes that can be moved at once between the two. */
static int64_t widest_unit(const Call *call, const Tensor *x, const Tensor *rows)
{
    uintptr_t bits =
        (uintptr_t)x->data | (uintptr_t)rows->data | (uintptr_t)row_bytes(call) | WIDEST_UNIT;
    return (int64_t)(bits & -bits);
}

static Selection describe(const Call *call, const Tensor *x, const Tensor *rows, int64_t unit)
{
    const Tensor *indices = &call->inputs[1];
    int64_t count = tensor_count(indices), width = row_bytes(call) / unit;
    return (Selection){x->data,
                       rows->data,
                       indices->data,
                       (int64_t)tensor_bytes(rows) / unit,
                       x->sizes[axis_of(call)],
                       count,
                       width,
                       extent_of(min_i64(count, MAX_SPAN)),
                       extent_of(min_i64(width, MAX_SPAN)),
                       gpu_fault_site(call, fail_index)};
}

static void run_index_select(const Call *call)
{
    int64_t unit = widest_unit(call, call->inputs, call->outputs);
    Selection s = describe(call, call->inputs, call->outputs, unit);
    char name[32];
    snprintf(name, sizeof name, "index_select_%d", (int)unit);
    GPU_LAUNCH(call, name, DTYPE_COUNT, gpu_grid(call, s.items), s);
}

/* The order of the indices, and then the sort's scratch. */
static size_t placing_workspace(const Call *call)
{
    int64_t count = tensor_count(&call->inputs[1]);
    return (size_t)count * sizeof(int64_t) + gpu_sort_scratch(count);
}

static void place(const Call *call, Scalar function)
{
    const Tensor *y = call->outputs, *rows = &call->inputs[2];
    int64_t count = tensor_count(&call->inputs[1]), *order = call->workspace;
    gpu_copy_tensor(call, y, call->inputs);
    if (!count)
        return;
    Tensor indices = tensor_wrap(DTYPE_INT64, 1, &count, call->inputs[1].data);
    gpu_sort(call, &indices, false, order, order + count);
    bool wide = dtype_is_float(y->dtype) && widest_unit(call, y, rows) == WIDEST_UNIT;
    Selection s = describe(call, y, rows, wide ? WIDEST_UNIT : dtype_size(y->dtype));
    s.order = order;
    s.function = function;
    GPU_LAUNCH(call, wide ? "index_place_wide" : "index_place", y->dtype, gpu_grid(call, s.items),
               s);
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

#define PLACING                                                            \
    placing_workspace, {LAYOUT_ANY, LAYOUT_CONTIGUOUS, LAYOUT_CONTIGUOUS}, \
        .outputs[0] = LAYOUT_CONTIGUOUS

const GpuKernel index_gpu_kernels[] = {
    {GPU_ANY,
     {&op_index_select,
      run_index_select,
      NULL,
      {LAYOUT_CONTIGUOUS, LAYOUT_CONTIGUOUS},
      {LAYOUT_CONTIGUOUS}}},
    {GPU_ANY, {&op_index_add, run_index_add, PLACING}},
    {GPU_ANY, {&op_index_put, run_index_put, PLACING}},
    {GPU_ANY, {&op_index_reduce, run_index_reduce, PLACING}},
    {0},
};
