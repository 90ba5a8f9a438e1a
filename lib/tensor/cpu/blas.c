/* Float64 matmul by OpenBLAS, which is opened on first use and runs on our workers alone. */
#include "base/library.h"
#include "tensor/cpu/cpu.h"

#include <cblas.h>
#include <limits.h>
#include <pthread.h>

#define FUNCTIONS(X) X(cblas_dgemm) X(openblas_set_num_threads)
LIBRARY(blas, FUNCTIONS, "OpenBLAS", "libopenblas.so.0");

/* Fixed, because where a row falls in its block can change how OpenBLAS rounds it. */
enum { BLOCK_ROWS = 256 };

typedef struct {
    const double *a, *b;
    double *c;
    int64_t m, n, k;
} Matrices;

static void multiply_block(const void *job, int64_t task, const Worker *worker)
{
    const Matrices *p = job;
    int64_t blocks = ceil_div(p->m, BLOCK_ROWS), batch = task / blocks,
            first = task % blocks * BLOCK_ROWS;
    int64_t row = batch * p->m + first;
    blas.cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans,
                     (int)min_i64(BLOCK_ROWS, p->m - first), (int)p->n, (int)p->k, 1,
                     p->a + row * p->k, (int)max_i64(p->k, 1), p->b + batch * p->k * p->n,
                     (int)p->n, 0, p->c + row * p->n, (int)p->n);
}

static void run_matmul(const Call *call)
{
    const Tensor *a = &call->inputs[0], *b = &call->inputs[1], *c = call->outputs;
    Matrices p = {a->data,
                  b->data,
                  c->data,
                  c->sizes[c->rank - 2],
                  c->sizes[c->rank - 1],
                  a->sizes[a->rank - 1]};
    int64_t rows = tensor_count(c) / p.n;
    p.m = b->rank == 2 ? rows : p.m;
    if (p.n > INT_MAX || p.k > INT_MAX)
        fail(call->error, "a float64 matrix is too wide for OpenBLAS");
    else
        pool_run(call->pool, rows / p.m * ceil_div(p.m, BLOCK_ROWS), multiply_block, &p);
}

static bool available;

static void open_blas(void)
{
    available = library_open(&blas_library, &(Error){0});
    if (available)
        blas.openblas_set_num_threads(1);
}

const Kernel *blas_matmul_kernel(void)
{
    static const Kernel kernel = {
        &op_matmul, run_matmul, NULL, {LAYOUT_CONTIGUOUS, LAYOUT_CONTIGUOUS}, {LAYOUT_CONTIGUOUS}};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_blas);
    return available ? &kernel : NULL;
}
