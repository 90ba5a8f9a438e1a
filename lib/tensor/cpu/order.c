/* The kernels that go along each row in order: sorting and running sums. */
#include "tensor/cpu/cpu.h"
#include "tensor/cpu/kept.h"

#include <math.h>

enum { CHUNK = 256 };

static int64_t length_of(const Call *call)
{
    return call->inputs->sizes[call->inputs->rank - 1];
}

static int64_t count_rows(const Call *call)
{
    return tensor_count(call->inputs) / length_of(call);
}

/* The type that holds every number of a dtype's kind. */
static DType widest(DType dtype)
{
    return dtype_is_float(dtype) ? DTYPE_FLOAT64 : DTYPE_INT64;
}

typedef union {
    double real;
    uint64_t bits;
} Number;

typedef struct {
    Number key;
    int64_t position;
} Entry;

/* Bits that compare, unsigned, as the numbers do. */
static uint64_t sortable(Number number, bool is_real)
{
    const uint64_t sign = UINT64_C(1) << 63;
    if (!is_real)
        return number.bits ^ sign;
    if (isnan(number.real))
        return UINT64_MAX;
    return number.real < 0 ? ~number.bits : number.bits | sign;
}

/* A merge sort, from the bottom up. Returns whichever of the two arrays ends up sorted. */
static const Entry *sort_entries(Entry *from, Entry *to, int64_t count)
{
    for (int64_t width = 1; width < count; width *= 2) {
        for (int64_t start = 0; start < count; start += 2 * width) {
            int64_t middle = min_i64(start + width, count), end = min_i64(middle + width, count);
            for (int64_t i = start, j = middle, k = start; k < end; k++)
                to[k] =
                    from[j == end || (i < middle && from[i].key.bits <= from[j].key.bits) ? i++
                                                                                          : j++];
        }
        Entry *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

static int64_t count_sorters(const Call *call)
{
    return min_i64(pool_size(call->pool), count_rows(call));
}

static void sort_rows(const void *job, int64_t task, const Worker *worker)
{
    const Call *call = job;
    const Tensor *x = call->inputs;
    int64_t count = length_of(call), rows = count_rows(call), tasks = count_sorters(call);
    uint64_t flip = ((const SortAttributes *)call->attributes)->descending ? UINT64_MAX : 0;
    Entry *entries = (Entry *)call->workspace + 2 * count * task;
    for (int64_t row = rows * task / tasks; row < rows * (task + 1) / tasks; row++) {
        dtype_convert(entries, widest(x->dtype), sizeof(Entry) / sizeof(Number),
                      tensor_at(x, row * count), x->dtype, 1, count);
        for (int64_t i = 0; i < count; i++)
            entries[i] =
                (Entry){{.bits = sortable(entries[i].key, dtype_is_float(x->dtype)) ^ flip}, i};
        const Entry *sorted = sort_entries(entries, entries + count, count);
        int64_t *positions = tensor_at(call->outputs, row * count);
        for (int64_t i = 0; i < count; i++)
            positions[i] = sorted[i].position;
    }
}

static size_t argsort_workspace(const Call *call)
{
    return (size_t)(2 * length_of(call) * count_sorters(call)) * sizeof(Entry);
}

static void run_argsort(const Call *call)
{
    pool_run(call->pool, count_sorters(call), sort_rows, call);
}

/* The sum runs in the widest type, as PyTorch's does. */
static void sum_rows(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    const Call *call = job;
    DType dtype = call->inputs->dtype;
    int64_t count = length_of(call);
    for (int64_t row = first; row < end; row++) {
        Number total = {0}, chunk[CHUNK];
        for (int64_t at = row * count, left = count; left > 0; at += CHUNK, left -= CHUNK) {
            int64_t length = min_i64(CHUNK, left);
            dtype_convert(chunk, widest(dtype), 1, tensor_at(call->inputs, at), dtype, 1, length);
            for (int64_t i = 0; i < length; i++)
                chunk[i] = total = dtype_is_float(dtype)
                                       ? (Number){.real = total.real + chunk[i].real}
                                       : (Number){.bits = total.bits + chunk[i].bits};
            dtype_convert(tensor_at(call->outputs, at), dtype, 1, chunk, widest(dtype), 1, length);
        }
    }
}

static void run_cumsum(const Call *call)
{
    pool_run_ranges(call->pool, count_rows(call), length_of(call), sum_rows, call);
}

const Kernel order_kernels[] = {
    {KERNEL(argsort, run_argsort), argsort_workspace, {LAYOUT_CONTIGUOUS}, {LAYOUT_CONTIGUOUS}},
    {KERNEL(cumsum, run_cumsum), NULL, {LAYOUT_CONTIGUOUS}, {LAYOUT_CONTIGUOUS}, .in_place = true},
    {0},
};
