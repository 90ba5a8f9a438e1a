/* Sums over the rows of a matrix. The rows are cut into chunks by the shape alone, each chunk
 * leaves two rows of partial results in the workspace, and those are combined in order. */
#pragma once

#include "tensor/cpu/kernels/vector.h"

typedef struct {
    const Call *call;
    int64_t rows, columns, count;
} Chunks;

static inline Chunks chunks_of(const Call *call, const Tensor *matrix, int64_t columns)
{
    enum { LEAST_ELEMENTS = 16 << 10, LEAST_ROWS = 32, MOST_CHUNKS = 512 };
    int64_t elements = tensor_count(matrix), rows = elements / max_i64(columns, 1);
    int64_t count = min_i64(min_i64(elements / LEAST_ELEMENTS, rows / LEAST_ROWS), MOST_CHUNKS);
    return (Chunks){call, rows, columns, max_i64(count / 2 * 2, 1)};
}

static inline size_t chunks_workspace(Chunks chunks)
{
    return (size_t)(2 * chunks.count * chunks.columns) * sizeof(Real);
}

static inline int64_t chunk_start(const Chunks *chunks, int64_t chunk)
{
    return chunks->rows * chunk / chunks->count;
}

/* `which` is 0 or 1. */
static inline Real *chunk_results(const Chunks *chunks, int64_t chunk, int which)
{
    return (Real *)chunks->call->workspace + (2 * chunk + which) * chunks->columns;
}

/* Adds up the chunks' rows into the call's last two outputs. It is a task, to be run once. */
static inline void add_up_chunks(const void *job, int64_t task, const Worker *worker)
{
    const Chunks *chunks = job;
    for (int which = 0; which < 2; which++) {
        Real *total = chunks->call->outputs[chunks->call->output_count - 2 + which].data;
        for (int64_t c = 0; c < chunks->columns; c += WIDTH) {
            Vector sum = {0};
            for (int64_t chunk = 0; chunk < chunks->count; chunk++)
                sum += load_part(chunk_results(chunks, chunk, which) + c, chunks->columns - c);
            store_part(total + c, sum, chunks->columns - c);
        }
    }
}
