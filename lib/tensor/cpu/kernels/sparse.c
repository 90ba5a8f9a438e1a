/* A sparse matrix times a dense one: each row of the result is a weighted sum of dense rows. */
#include "tensor/cpu/sparse.h"

#include "tensor/cpu/kept.h"
#include "tensor/cpu/kernels/families.h"

enum {
    STRIP_VECTORS = 4,
    STRIP = STRIP_VECTORS * WIDTH,
    ENTRIES_AHEAD = 12,
    LINE = 64 / sizeof(Real)
};

/* Sums `vectors` of one row from column `first` on. Each of them has `room` elements. */
INLINE void sum_strip(const SparseRows *matrix, int64_t row, int64_t first, int vectors,
                      int64_t room)
{
    const Tensor *in = matrix->call->inputs;
    const Real *values = in[SPARSE_VALUES].data, *dense = in[SPARSE_DENSE].data;
    const int64_t *columns = in[SPARSE_COLUMNS].data, *order = matrix->order;
    int64_t n = in[SPARSE_DENSE].sizes[1], last = in->sizes[0] - 1;
    Vector sums[STRIP_VECTORS] = {0};
    for (int64_t i = matrix->starts[row], end = matrix->starts[row + 1]; i < end; i++) {
        int64_t entry = order ? order[i] : i, later = min_i64(i + ENTRIES_AHEAD, last);
        int64_t ahead = columns[order ? order[later] : later] * n + first;
        const Real *source = dense + columns[entry] * n + first;
        UNROLL
        for (int j = 0; j < vectors * WIDTH; j += LINE)
            prefetch(address_of(dense, ahead + j));
        UNROLL
        for (int64_t j = 0; j < vectors; j++)
            sums[j] =
                multiply_add(splat(values[entry]), load_part(source + j * WIDTH, room), sums[j]);
    }
    Real *target = (Real *)matrix->call->outputs->data + row * n + first;
    UNROLL
    for (int64_t j = 0; j < vectors; j++)
        store_part(target + j * WIDTH, sums[j], room);
}

static void sum_rows(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    const SparseRows *matrix = job;
    int64_t n = matrix->call->outputs->sizes[1];
    for (int64_t row = first; row < end; row++) {
        int64_t column = 0;
        for (; column + STRIP <= n; column += STRIP)
            sum_strip(matrix, row, column, STRIP_VECTORS, WIDTH);
        for (; column < n; column += WIDTH)
            sum_strip(matrix, row, column, 1, n - column);
    }
}

/* The same where the dense factor is a vector. */
static void sum_elements(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    const SparseRows *matrix = job;
    const Tensor *in = matrix->call->inputs;
    const Real *values = in[SPARSE_VALUES].data, *dense = in[SPARSE_DENSE].data;
    const int64_t *columns = in[SPARSE_COLUMNS].data, *order = matrix->order;
    Real *result = matrix->call->outputs->data;
    for (int64_t row = first; row < end; row++) {
        Real sum = 0;
        for (int64_t i = matrix->starts[row]; i < matrix->starts[row + 1]; i++) {
            int64_t entry = order ? order[i] : i;
            sum += values[entry] * dense[columns[entry]];
        }
        result[row] = sum;
    }
}

static void run_sparse_matmul(const Call *call)
{
    sparse_run_rows(call, call->outputs->sizes[1] == 1 ? sum_elements : sum_rows);
}

const Kernel KERNELS(sparse)[] = {
    {KERNEL(sparse_matmul, run_sparse_matmul),
     sparse_workspace,
     {CONTIGUOUS, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS},
     {CONTIGUOUS}},
    {0},
};
