/* The statistics by channel that batch norm needs, forward and backward. */
#include "tensor/cpu/kept.h"
#include "tensor/cpu/kernels/chunks.h"
#include "tensor/cpu/kernels/families.h"
#include "tensor/cpu/kernels/rows.h"

/* Rows are taken a few at a time, so that the sums stay in registers and memory is read in order.
 */
enum { ROW_BLOCK = 16 };

static Chunks channel_chunks(const Call *call)
{
    return chunks_of(call, call->inputs, call->inputs->sizes[1]);
}

static size_t channel_workspace(const Call *call)
{
    return chunks_workspace(channel_chunks(call));
}

/* The mean of `count` values, and the sum of their squared deviations from it. */
typedef struct {
    Vector mean, squares;
    Real count;
} Moments;

/* Chan's formula, which never subtracts two large sums. */
INLINE Moments merge(Moments a, Moments b)
{
    Real count = a.count + b.count, share = b.count / count;
    Vector gap = b.mean - a.mean;
    return (Moments){multiply_add(gap, splat(share), a.mean),
                     multiply_add(gap * (a.count * share), gap, a.squares + b.squares), count};
}

INLINE Moments moments_of(const Real *x, int64_t rows, int64_t step, int64_t room)
{
    Moments m = {.count = (Real)rows};
    for (int64_t r = 0; r < rows; r++)
        m.mean += load_part(x + r * step, room);
    m.mean *= 1 / m.count;
    for (int64_t r = 0; r < rows; r++) {
        Vector deviation = load_part(x + r * step, room) - m.mean;
        m.squares = multiply_add(deviation, deviation, m.squares);
    }
    return m;
}

INLINE Moments load_moments(const Chunks *chunks, int64_t chunk, int64_t at, int64_t rows)
{
    int64_t room = chunks->columns - at;
    return (Moments){load_part(chunk_results(chunks, chunk, 0) + at, room),
                     load_part(chunk_results(chunks, chunk, 1) + at, room), (Real)rows};
}

static void measure_chunk(const void *job, int64_t chunk, const Worker *worker)
{
    const Chunks *chunks = job;
    int64_t count = chunks->columns, first = chunk_start(chunks, chunk),
            end = chunk_start(chunks, chunk + 1);
    Real *means = chunk_results(chunks, chunk, 0), *squares = chunk_results(chunks, chunk, 1);
    memset(means, 0, 2 * (size_t)count * sizeof(Real));
    for (int64_t row = first; row < end; row += ROW_BLOCK) {
        const Real *x = (const Real *)chunks->call->inputs->data + row * count;
        EACH_VECTOR (count) {
            Moments m = merge(load_moments(chunks, chunk, i, row - first),
                              moments_of(x + i, min_i64(ROW_BLOCK, end - row), count, room));
            store_part(means + i, m.mean, room);
            store_part(squares + i, m.squares, room);
        }
    }
}

static void merge_chunks(const void *job, int64_t task, const Worker *worker)
{
    const Chunks *chunks = job;
    Real *means = chunks->call->outputs[0].data, *variances = chunks->call->outputs[1].data;
    EACH_VECTOR (chunks->columns) {
        Moments m = {0};
        for (int64_t chunk = 0; chunk < chunks->count; chunk++)
            m = merge(m, load_moments(chunks, chunk, i,
                                      chunk_start(chunks, chunk + 1) - chunk_start(chunks, chunk)));
        store_part(means + i, m.mean, room);
        store_part(variances + i, m.squares / m.count, room);
    }
}

static void run_channel_moments(const Call *call)
{
    Chunks chunks = channel_chunks(call);
    pool_run(call->pool, chunks.count, measure_chunk, &chunks);
    pool_run(call->pool, 1, merge_chunks, &chunks);
}

static void sum_chunk(const void *job, int64_t chunk, const Worker *worker)
{
    const Chunks *chunks = job;
    const Tensor *in = chunks->call->inputs;
    const Real *dy = in[0].data, *x = in[1].data, *means = in[2].data;
    int64_t count = chunks->columns, end = chunk_start(chunks, chunk + 1);
    Real *levels = chunk_results(chunks, chunk, 0), *slopes = chunk_results(chunks, chunk, 1);
    memset(levels, 0, 2 * (size_t)count * sizeof(Real));
    for (int64_t first = chunk_start(chunks, chunk); first < end; first += ROW_BLOCK) {
        EACH_VECTOR (count) {
            Vector mean = load_part(means + i, room), level = {0}, slope = {0};
            for (int64_t row = first; row < min_i64(first + ROW_BLOCK, end); row++) {
                Vector pull = load_part(dy + row * count + i, room);
                level += pull;
                slope = multiply_add(pull, load_part(x + row * count + i, room) - mean, slope);
            }
            store_part(levels + i, load_part(levels + i, room) + level, room);
            store_part(slopes + i, load_part(slopes + i, room) + slope, room);
        }
    }
}

static void run_channel_sums(const Call *call)
{
    Chunks chunks = channel_chunks(call);
    pool_run(call->pool, chunks.count, sum_chunk, &chunks);
    pool_run(call->pool, 1, add_up_chunks, &chunks);
}

const Kernel KERNELS(channel)[] = {
    {KERNEL(channel_moments, run_channel_moments), channel_workspace, {CHANNELS_LAST}},
    {KERNEL(channel_sums, run_channel_sums),
     channel_workspace,
     {CHANNELS_LAST, CHANNELS_LAST, CONTIGUOUS}},
    {0},
};
