/* The kernels of linear algebra. Each worker takes a share of the batch, and passes one matrix at a
 * time through LAPACK, in float64. So results do not depend on the number of workers. */
#include "tensor/cpu/cpu.h"
#include "tensor/cpu/lapack.h"
#include "tensor/matrix_faults.h"

#include <limits.h>
#include <math.h>

typedef struct {
    Routine *routine;
    /* A letter for each tensor: 'm' for a matrix, 'v' for anything else, and '=' for an input
     * matrix that becomes the first output. */
    const char *inputs, *outputs;
    const char *fault; /* what an `info` above 0 says of a matrix, with the cure */
    bool gives_info;   /* it is no error unless the node is `checked` */
    bool iterates;     /* it needs finite numbers, and room for several matrices */
} Method;

enum { NOT_FINITE = INT_MIN, ALIGNMENT = 64 };

/* A share's first failure. */
typedef struct {
    int64_t item;
    int info;
} Failure;

/* Where things lie in a share's part of the workspace, which begins with its Failure. */
typedef struct {
    const Call *call;
    const Method *method;
    int batch_rank;
    int64_t items, shares, m, n, work_count;
    size_t in[3], out[3], work, reals, integers, size;
} Batch;

/* The tensor at this position of the batch. */
static Tensor item_of(const Batch *b, const Tensor *whole, int64_t item)
{
    Tensor view =
        tensor_wrap(whole->dtype, whole->rank - b->batch_rank, whole->sizes + b->batch_rank, NULL);
    view.data = whole->data ? tensor_at(whole, item * tensor_count(&view)) : NULL;
    return view;
}

/* The same as LAPACK holds it. */
static Tensor staged(const Batch *b, const Tensor *whole, char letter, void *data)
{
    Tensor view = item_of(b, whole, 0);
    view.dtype = dtype_is_float(view.dtype) ? DTYPE_FLOAT64 : DTYPE_INT32;
    view.data = data;
    if (letter != 'v') {
        view.strides[0] = view.rank == 3 ? 2 : 1;
        view.strides[1] = view.strides[0] * view.sizes[0];
    }
    return view;
}

static size_t reserve(Batch *b, int64_t doubles)
{
    size_t start = b->size;
    b->size += (size_t)round_up(doubles * (int64_t)sizeof(double), ALIGNMENT);
    return start;
}

static size_t reserve_item(Batch *b, const Tensor *whole)
{
    Tensor item = item_of(b, whole, 0);
    return reserve(b, tensor_count(&item));
}

static Batch batch_of(const Call *call, const Method *method)
{
    bool is_complex = ((const LinalgAttributes *)call->attributes)->is_complex;
    const Tensor *a = call->inputs;
    Batch b = {call, method, a->rank - 2 - is_complex, .items = 1, .size = ALIGNMENT};
    for (int axis = 0; axis < b.batch_rank; axis++)
        b.items *= a->sizes[axis];
    b.shares = min_i64(b.items, pool_size(call->pool));
    b.m = a->sizes[b.batch_rank];
    b.n = a->sizes[b.batch_rank + 1];
    for (int i = 0; i < call->output_count; i++)
        b.out[i] = reserve_item(&b, &call->outputs[i]);
    for (int i = 0; i < call->input_count; i++)
        b.in[i] = method->inputs[i] == '=' ? b.out[0] : reserve_item(&b, &call->inputs[i]);
    /* The most that any routine's manual asks for, with room for blocks of 64 columns. */
    int64_t k = min_i64(b.m, b.n);
    b.work_count = 80 * (b.m + b.n) + 8192 + (method->iterates ? 5 * k * k : 0);
    b.work = reserve(&b, b.work_count * (1 + is_complex));
    b.reals = reserve(&b, is_complex ? b.work_count + 2 * b.m * b.n : 2 * b.n);
    b.integers = reserve(&b, 4 * (k + 1));
    return b;
}

static bool is_finite(const Tensor *numbers)
{
    for (int64_t i = 0, count = tensor_count(numbers); i < count; i++)
        if (!isfinite(((const double *)numbers->data)[i]))
            return false;
    return true;
}

static int solve_item(const Batch *b, char *room, int64_t item)
{
    const Call *call = b->call;
    Problem p = {*(const LinalgAttributes *)call->attributes,
                 (int)b->m,
                 (int)b->n,
                 (int)min_i64(b->m, b->n),
                 .work = room + b->work,
                 .work_count = (int)b->work_count,
                 .reals = (void *)(room + b->reals),
                 .integers = (void *)(room + b->integers)};
    for (int i = 0; i < call->input_count; i++) {
        char letter = b->method->inputs[i];
        Tensor source = item_of(b, &call->inputs[i], item);
        Tensor target = staged(b, &call->inputs[i], letter, p.in[i] = room + b->in[i]);
        tensor_copy(&target, &source);
        if (b->method->iterates && !is_finite(&target))
            return NOT_FINITE;
        if (i == 1)
            p.width = (int)source.sizes[letter != 'v'];
    }
    for (int i = 0; i < call->output_count; i++)
        p.out[i] = room + b->out[i];
    int info = b->method->routine(&p);
    for (int i = 0; i < call->output_count; i++) {
        Tensor target = item_of(b, &call->outputs[i], item);
        Tensor source = staged(b, &call->outputs[i], b->method->outputs[i], p.out[i]);
        tensor_copy(&target, &source);
    }
    return b->method->gives_info && !p.options.checked ? 0 : info;
}

static Failure *room_of(const Batch *b, int64_t share)
{
    return (void *)((char *)b->call->workspace + (size_t)share * b->size);
}

static void solve_share(const void *job, int64_t share, const Worker *worker)
{
    const Batch *b = job;
    Failure *failure = room_of(b, share);
    int64_t end = b->items * (share + 1) / b->shares;
    *failure = (Failure){0};
    for (int64_t item = b->items * share / b->shares; item < end && !failure->info; item++)
        *failure = (Failure){item, solve_item(b, (char *)failure, item)};
}

static void report(const Batch *b, Failure failure)
{
    fail_matrix(b->call, b->batch_rank, failure.item,
                failure.info == NOT_FINITE ? MATRIX_NOT_FINITE : b->method->fault);
}

static void run(const Call *call, const Method *method)
{
    Batch b = batch_of(call, method);
    if (b.work_count > INT_MAX || b.work / sizeof(double) > INT_MAX)
        fail(call->error, "a matrix is too large for LAPACK's 32-bit sizes; divide it");
    if (failed(call->error) || !lapack_open(call->error))
        return;
    pool_run(call->pool, b.shares, solve_share, &b);
    for (int64_t share = 0; share < b.shares; share++)
        if (room_of(&b, share)->info)
            report(&b, *room_of(&b, share));
}

static size_t workspace(const Call *call, const Method *method)
{
    Batch b = batch_of(call, method);
    return b.size * (size_t)b.shares;
}

#define METHODS(X)                                                \
    X(lu, "=", "mvv", MATRIX_SINGULAR, .gives_info = true)        \
    X(swap_rows, "=v", "m", MATRIX_STRAY)                         \
    X(solve_triangular, "m=", "m", MATRIX_SINGULAR)               \
    X(cholesky, "=", "mv", MATRIX_INDEFINITE, .gives_info = true) \
    X(ldl, "=", "mvv", MATRIX_SINGULAR, .gives_info = true)       \
    X(ldl_solve, "m=v", "m", MATRIX_STRAY)                        \
    X(geqrf, "=", "mv", MATRIX_ENDLESS)                           \
    X(qr, "m", "mm", MATRIX_ENDLESS)                              \
    X(eigh, "m", "vm", MATRIX_ENDLESS, .iterates = true)          \
    X(eig, "m", "vm", MATRIX_ENDLESS, .iterates = true)           \
    X(svd, "m", "vmm", MATRIX_ENDLESS, .iterates = true)

#define X(name, ...)                                                  \
    static const Method name##_method = {lapack_##name, __VA_ARGS__}; \
    static void run_##name(const Call *call)                          \
    {                                                                 \
        run(call, &name##_method);                                    \
    }                                                                 \
    static size_t name##_workspace(const Call *call)                  \
    {                                                                 \
        return workspace(call, &name##_method);                       \
    }
METHODS(X)
#undef X

#define DENSE LAYOUT_CONTIGUOUS, LAYOUT_CONTIGUOUS, LAYOUT_CONTIGUOUS
#define X(name, ...) {&op_##name, run_##name, name##_workspace, {DENSE}, {DENSE}},
const Kernel linalg_kernels[] = {METHODS(X){0}};
#undef X
