/* The kernel of Fourier transforms. It deals rows into the lanes of vectors, which the library
 * then transforms as if they were single numbers. */
#include "tensor/ops/fourier.h"

#include "tensor/cpu/cpu.h"

#include <stdatomic.h>
#include <string.h>

enum { FEWEST_FOR_VECTORS = 4, MOST_LANES = 16 };

typedef struct {
    const Call *call;
    const Fft *fft;
    atomic_bool *lacks_memory;
} Job;

/* Rows that are transformed together. */
typedef struct {
    int64_t count, lanes;
    int64_t offsets[MOST_LANES]; /* in the input */
    char *cells;
} Bundle;

static int64_t row_size(const Tensor *x)
{
    return x->sizes[x->rank - 2] * x->sizes[x->rank - 1];
}

static int64_t count_rows(const Call *call)
{
    return tensor_count(call->inputs) / max_i64(row_size(call->inputs), 1);
}

static int64_t row_offset(const Tensor *x, int64_t row)
{
    int64_t offset = 0;
    for (int axis = x->rank - 3; axis >= 0; row /= x->sizes[axis--])
        offset += row % x->sizes[axis] * x->strides[axis];
    return offset;
}

/* How many rows from `first` on are evenly spaced. */
static int64_t count_even(const Bundle *b, int64_t first, int64_t *step)
{
    int64_t end = first + 1;
    *step = end < b->count ? b->offsets[end] - b->offsets[first] : 0;
    while (end < b->count && b->offsets[end] - b->offsets[end - 1] == *step)
        end++;
    return end - first;
}

static void gather_dense(const Call *call, const Bundle *b, float *cells)
{
    for (int64_t lane = 0, count, step; lane < b->count; lane += count) {
        count = count_even(b, lane, &step);
        cpu_routines(call->device)
            ->transpose(&(Transposition){cells + lane, tensor_at(call->inputs, b->offsets[lane]),
                                         b->lanes, step, count, row_size(call->inputs)});
    }
}

#define GATHER_STRIDED(Real)                                                        \
    for (int64_t point = 0, cell = 0; point < x->sizes[x->rank - 2]; point++)       \
        for (int64_t part = 0; part < parts; part++, cell += b->lanes) {            \
            const Real *source = (Real *)x->data + point * step + part * part_step; \
            for (int64_t lane = 0; lane < b->count; lane++)                         \
                ((Real *)cells)[cell + lane] = source[b->offsets[lane]];            \
        }

static void gather(const Call *call, const Bundle *b, void *cells)
{
    const Tensor *x = call->inputs;
    int64_t parts = x->sizes[x->rank - 1];
    int64_t step = x->strides[x->rank - 2], part_step = x->strides[x->rank - 1];
    bool is_dense = step == parts && (parts == 1 || part_step == 1);
    if (is_dense && b->lanes == 1)
        memcpy(cells, tensor_at(x, b->offsets[0]), (size_t)row_size(x) * dtype_size(x->dtype));
    else if (is_dense && x->dtype == DTYPE_FLOAT32)
        gather_dense(call, b, cells);
    else if (x->dtype == DTYPE_FLOAT32)
        GATHER_STRIDED(float)
    else
        GATHER_STRIDED(double)
}

static void scatter(const Call *call, const Bundle *b, const void *cells, int64_t first_row)
{
    int64_t size = row_size(call->outputs);
    void *rows = tensor_at(call->outputs, first_row * size);
    if (b->lanes == 1)
        memcpy(rows, cells, (size_t)size * dtype_size(call->outputs->dtype));
    else if (call->outputs->dtype == DTYPE_FLOAT32)
        cpu_routines(call->device)
            ->transpose(&(Transposition){rows, cells, size, b->lanes, size, b->count});
    else
        for (int64_t lane = 0; lane < b->count; lane++)
            for (int64_t i = 0; i < size; i++)
                ((double *)rows)[lane * size + i] = ((const double *)cells)[i * b->lanes + lane];
}

static int64_t count_bundles(const Call *call)
{
    return ceil_div(count_rows(call), ((const Fft *)call->prepared)->engine->lanes);
}

static size_t room_of(const Fft *fft)
{
    return fft->size <= WORKER_SCRATCH_SIZE
               ? 0
               : (size_t)round_up((int64_t)fft->size, BUFFER_ALIGNMENT);
}

static void transform_bundles(const void *opaque, int64_t first, int64_t end, const Worker *worker)
{
    const Job *job = opaque;
    const Call *call = job->call;
    const Fft *fft = job->fft;
    size_t place = (size_t)(count_bundles(call) < pool_size(call->pool) ? first : worker->index);
    Bundle b = {.lanes = fft->engine->lanes};
    b.cells = room_of(fft) ? (char *)call->workspace + place * room_of(fft) : worker->scratch;
    for (int64_t row = first * b.lanes; row < end * b.lanes; row += b.lanes) {
        b.count = min_i64(b.lanes, count_rows(call) - row);
        for (int64_t lane = 0; lane < b.count; lane++)
            b.offsets[lane] = row_offset(call->inputs, row + lane);
        if (b.count < b.lanes)
            memset(b.cells, 0, fft->size);
        gather(call, &b, b.cells + fft->input_at);
        if (!fft_run(fft, b.cells, fft_scale(call->attributes, fft->length)))
            *job->lacks_memory = true;
        scatter(call, &b, b.cells + fft->output_at, row);
    }
}

static void run_fft(const Call *call)
{
    atomic_bool lacks_memory = false;
    Job job = {call, call->prepared, &lacks_memory};
    pool_run_ranges(call->pool, count_bundles(call), (int64_t)job.fft->size, transform_bundles,
                    &job);
    if (lacks_memory)
        fail_memory(call->error, job.fft->size);
}

static size_t fft_workspace(const Call *call)
{
    if (!call->prepared)
        return 0;
    return room_of(call->prepared) * (size_t)min_i64(count_bundles(call), pool_size(call->pool));
}

/* Every engine does the same arithmetic, so a row's result does not depend on its batch. */
static void *prepare_fft(const Call *call, Arena *arena)
{
    const FftAttributes *a = call->attributes;
    const Tensor *x = call->inputs;
    const char *variant = count_rows(call) < FEWEST_FOR_VECTORS ? "plain" : call->device->variant;
    if (x->dtype == DTYPE_FLOAT64)
        variant = text_starts_with(variant, "avx") ? "avx_float64" : "float64";
    int64_t length = fft_length(a, dim_of(x->sizes[x->rank - 2])).constant;
    return (void *)fft_new(arena, variant, a->kind, length, call->error);
}

const Kernel fourier_kernels[] = {
    {&op_fft, run_fft, fft_workspace, {LAYOUT_ANY}, {LAYOUT_CONTIGUOUS}, .prepare = prepare_fft},
    {0},
};
