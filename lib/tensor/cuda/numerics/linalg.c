/* Linear algebra by cuSOLVER, one matrix at a time and in float64, as on the CPU.
 *
 * Some of its routines wait for the GPU, so a plan with these ops is never recorded, and they too
 * may wait, to read each matrix's `info`. Each op is one function, which is first rehearsed: it
 * then launches nothing, and only adds up the workspace that it takes. */
#include "tensor/ops/linalg.h"

#include "tensor/cuda/gpu.h"
#include "tensor/cuda/numerics/linalg.h"
#include "tensor/matrix_faults.h"

#include <cusolverDn.h>
#include <limits.h>

/* cuBLAS's functions are found through cuSOLVER, which links to the version that it needs. */
/* clang-format off */
#define SIZED(X, name) X(cusolverDn##name) X(cusolverDn##name##_bufferSize)
#define FUNCTIONS(X) \
    X(cusolverGetVersion) X(cusolverDnCreate) X(cusolverDnDestroy) X(cusolverDnSetStream) \
    SIZED(X, Dgetrf) SIZED(X, Zgetrf) SIZED(X, Dpotrf) SIZED(X, Zpotrf) SIZED(X, Dsytrf) \
    SIZED(X, Zsytrf) SIZED(X, Xsytrs) SIZED(X, Dgeqrf) SIZED(X, Zgeqrf) SIZED(X, Dorgqr) \
    SIZED(X, Zungqr) SIZED(X, Dsyevd) SIZED(X, Zheevd) SIZED(X, Dgesvd) SIZED(X, Zgesvd) \
    X(cublasCreate_v2) X(cublasDestroy_v2) X(cublasSetStream_v2) X(cublasDtrsm_v2) X(cublasZtrsm_v2)
/* clang-format on */
LIBRARY(cusolver, FUNCTIONS, "cuSOLVER", "libcusolver.so.12", "libcusolver.so.11");

#define LOWER CUBLAS_FILL_MODE_LOWER

typedef struct {
    cusolverDnHandle_t solver;
    cublasHandle_t blas;
} Handles;

/* Both libraries give 0 for success. */
static bool check(int status, const char *function, Error *error)
{
    if (status)
        fail(error, "%s failed with error %d; --device cpu does without it", function, status);
    return !failed(error);
}

/* As DRIVER does. */
#define CUSOLVER(error, function, ...) \
    check(failed(error) ? 0 : (int)cusolver.function(__VA_ARGS__), #function, error)

static int version(void)
{
    int number = 0;
    (void)cusolver.cusolverGetVersion(&number);
    return number / 1000 * 10000 + number % 1000;
}

static void release_solver(void *solver)
{
    (void)cusolver.cusolverDnDestroy(solver);
}

static void release_blas(void *blas)
{
    (void)cusolver.cublasDestroy_v2(blas);
}

static void *start(Gpu *gpu, Error *error)
{
    Handles *handles = NEW(gpu->arena, Handles);
    if (CUSOLVER(error, cusolverDnCreate, &handles->solver))
        arena_defer(gpu->arena, release_solver, handles->solver);
    if (CUSOLVER(error, cublasCreate_v2, &handles->blas))
        arena_defer(gpu->arena, release_blas, handles->blas);
    CUSOLVER(error, cusolverDnSetStream, handles->solver, gpu->stream);
    return CUSOLVER(error, cublasSetStream_v2, handles->blas, gpu->stream) ? handles : NULL;
}

const GpuLibrary cusolver_gpu_library = {"cusolver", &cusolver_library, NULL, version, 110400,
                                         start};

/* ---- What the ops share ---- */

typedef struct {
    const Call *call;
    Handles handles;
    LinalgAttributes options;
    int batch_rank, parts;
    int64_t items;
    int m, n, k; /* of the first input */
    bool is_rehearsal;
    size_t taken; /* bytes of the workspace */
} Job;

typedef struct {
    void *data;
    int count;
} Work;

/* Calls one of two routines that take the same arguments. */
#define EITHER(job, real, paired, ...)                                                          \
    ((job)->options.is_complex                                                                  \
         ? CUSOLVER((job)->call->error, cusolverDn##paired, (job)->handles.solver, __VA_ARGS__) \
         : CUSOLVER((job)->call->error, cusolverDn##real, (job)->handles.solver, __VA_ARGS__))
/* Sets a Work to the room that such a routine asks for. */
#define TAKE_WORK(job, work, real, paired, ...)                                       \
    (EITHER(job, real##_bufferSize, paired##_bufferSize, __VA_ARGS__, &(work).count), \
     (work).data = take(job, (int64_t)(work).count * (job)->parts, sizeof(double)))
#define EACH_MATRIX(i, job) for (int64_t i = 0; is_live(job) && (i) < (job)->items; (i)++)

static bool is_live(const Job *job)
{
    return !job->is_rehearsal && !failed(job->call->error);
}

static void *take(Job *job, int64_t count, size_t size)
{
    size_t start = job->taken;
    job->taken += queue_room((size_t)max_i64(count, 1) * size);
    return job->is_rehearsal ? NULL : (char *)job->call->workspace + start;
}

static int64_t item_size(Stack stack)
{
    return (int64_t)stack.rows * stack.columns * stack.parts;
}

/* As cuSOLVER holds matrices. */
static Stack take_stack(Job *job, int rows, int columns, int parts)
{
    Stack stack = {NULL, rows, columns, parts, .is_double = true, .by_columns = true};
    stack.data = take(job, job->items * item_size(stack), sizeof(double));
    return stack;
}

static void *matrix_at(Stack stack, int64_t item)
{
    return (double *)stack.data + item * item_size(stack);
}

static Stack stack_of(const Job *job, const Tensor *tensor)
{
    const int64_t *sizes = tensor->sizes + job->batch_rank;
    return (Stack){tensor->data, (int)sizes[0], (int)sizes[1], job->parts,
                   tensor->dtype == DTYPE_FLOAT64};
}

static Stack transposed(Stack s)
{
    return (Stack){s.data, s.columns, s.rows, s.parts, s.is_double, !s.by_columns};
}

#define LAUNCH(job, name, count, parameters) \
    launch(job, "linalg_" name, count, &(parameters), sizeof(parameters))

static void launch(const Job *job, const char *name, int64_t count, const void *parameters,
                   size_t size)
{
    if (is_live(job))
        gpu_launch(job->call, gpu_function(job->call, name, DTYPE_COUNT),
                   gpu_grid(job->call, count), parameters, size);
}

static void restack(const Job *job, Stack target, Stack source, Keep keep)
{
    Restacking p = {target, source, job->items, keep};
    LAUNCH(job, "restack", job->items * item_size(target), p);
}

/* A copy for cuSOLVER to work in. */
static Stack stage(Job *job, Stack source)
{
    Stack copy = take_stack(job, source.rows, source.columns, source.parts);
    restack(job, copy, source, KEEP_ALL);
    return copy;
}

static Stack stage_input(Job *job, int input)
{
    return stage(job, stack_of(job, &job->call->inputs[input]));
}

static void give(const Job *job, int output, Stack source, Keep keep)
{
    restack(job, stack_of(job, &job->call->outputs[output]), source, keep);
}

static void give_identity(const Job *job, int output)
{
    give(job, output, stack_of(job, &job->call->outputs[output]), MAKE_IDENTITY);
}

static void give_vectors(const Job *job, int output, Stack source)
{
    Stack target = source;
    target.data = job->call->outputs[output].data;
    target.is_double = job->call->outputs[output].dtype == DTYPE_FLOAT64;
    restack(job, target, source, KEEP_ALL);
}

static int *cleared(const Job *job, int *infos)
{
    if (is_live(job))
        DRIVER(job->call->error, cuMemsetD8Async, driver_address(infos), 0,
               (size_t)job->items * sizeof *infos, gpu_of(job->call->device)->stream);
    return infos;
}

static int *take_infos(Job *job)
{
    return cleared(job, take(job, job->items, sizeof(int)));
}

/* Waits, and says `fault` of the first matrix whose `info` is not 0. */
static void report(const Job *job, const int *infos, const char *fault)
{
    if (!is_live(job))
        return;
    const Call *call = job->call;
    Arena *arena = arena_new();
    int *copies = NEW_ARRAY(arena, int, job->items);
    call->device->queue->download(call->device, copies, infos, (size_t)job->items * sizeof *infos,
                                  call->error);
    EACH_MATRIX (i, job)
        if (copies[i])
            fail_matrix(call, job->batch_rank, i, fault);
    arena_free(arena);
}

/* An iteration might not end on other numbers. */
static void expect_finite(const Job *job, Inspection p)
{
    LAUNCH(job, "check_finite", job->items * item_size(p.matrices), p);
    report(job, p.infos, MATRIX_NOT_FINITE);
}

static void expect_pivots(const Job *job, Pivoting p)
{
    LAUNCH(job, "check_pivots", job->items, p);
    report(job, p.of.infos, MATRIX_STRAY);
}

/* ---- Factors and solutions ---- */

static void lu(Job *job)
{
    int *pivots = job->call->outputs[1].data, *infos = cleared(job, job->call->outputs[2].data);
    if (!job->k)
        return;
    Stack a = stage_input(job, 0);
    Work work = {0};
    TAKE_WORK(job, work, Dgetrf, Zgetrf, job->m, job->n, NULL, job->m);
    EACH_MATRIX (i, job)
        EITHER(job, Dgetrf, Zgetrf, job->m, job->n, matrix_at(a, i), job->m, work.data,
               pivots + i * job->k, infos + i);
    give(job, 0, a, KEEP_ALL);
    if (job->options.checked)
        report(job, infos, MATRIX_SINGULAR);
}

static void swap_rows(Job *job)
{
    const Tensor *pivots = &job->call->inputs[1];
    Pivoting p = {{stack_of(job, job->call->outputs), job->items, take_infos(job)},
                  pivots->data,
                  (int)pivots->sizes[job->batch_rank],
                  job->options.reverse};
    expect_pivots(job, p);
    give(job, 0, stack_of(job, job->call->inputs), KEEP_ALL);
    LAUNCH(job, "swap_rows", job->items * job->n * job->parts, p);
}

static void solve_triangular(Job *job)
{
    static const cuDoubleComplex one = {1, 0};
    Stack a = stage_input(job, 0), b = stage_input(job, 1);
    cublasFillMode_t triangle = job->options.upper ? CUBLAS_FILL_MODE_UPPER : LOWER;
    cublasDiagType_t diagonal = job->options.unit ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
#define SOLVE(routine, scale)                                                          \
    CUSOLVER(job->call->error, routine, job->handles.blas, CUBLAS_SIDE_LEFT, triangle, \
             CUBLAS_OP_N, diagonal, job->m, b.columns, scale, matrix_at(a, i), job->m, \
             matrix_at(b, i), job->m)
    EACH_MATRIX (i, job)
        job->options.is_complex ? SOLVE(cublasZtrsm_v2, &one) : SOLVE(cublasDtrsm_v2, &one.x);
#undef SOLVE
    give(job, 0, b, KEEP_ALL);
}

static void cholesky(Job *job)
{
    int n = job->n, *infos = cleared(job, job->call->outputs[1].data);
    if (!n)
        return;
    Stack a = stage_input(job, 0);
    Work work = {0};
    TAKE_WORK(job, work, Dpotrf, Zpotrf, LOWER, n, NULL, n);
    EACH_MATRIX (i, job)
        EITHER(job, Dpotrf, Zpotrf, LOWER, n, matrix_at(a, i), n, work.data, work.count, infos + i);
    Inspection p = {a, job->items, infos};
    LAUNCH(job, "check_diagonal", job->items, p);
    give(job, 0, a, KEEP_LOWER);
    if (job->options.checked)
        report(job, infos, MATRIX_INDEFINITE);
}

static void refuse_hermitian(const Job *job, const char *op)
{
    if (job->options.is_complex && job->options.hermitian)
        fail(job->call->error,
             "'%s' of a complex Hermitian matrix runs only on the CPU; give --device cpu", op);
}

static void ldl(Job *job)
{
    refuse_hermitian(job, "ldl");
    int *pivots = job->call->outputs[1].data, *infos = cleared(job, job->call->outputs[2].data);
    int n = job->n;
    if (!n)
        return;
    Stack a = stage_input(job, 0);
    Work work = {0};
    TAKE_WORK(job, work, Dsytrf, Zsytrf, n, NULL, n);
    EACH_MATRIX (i, job)
        EITHER(job, Dsytrf, Zsytrf, LOWER, n, matrix_at(a, i), n, pivots + i * n, work.data,
               work.count, infos + i);
    give(job, 0, a, KEEP_LOWER);
    if (job->options.checked)
        report(job, infos, MATRIX_SINGULAR);
}

static void ldl_solve(Job *job)
{
    refuse_hermitian(job, "ldl_solve");
    int n = job->n, *infos = take_infos(job);
    Stack a = stage_input(job, 0), b = stage_input(job, 1);
    int64_t *pivots = take(job, job->items * n, sizeof *pivots);
    expect_pivots(
        job, (Pivoting){{a, job->items, infos}, job->call->inputs[2].data, n, .paired = pivots});
    cudaDataType type = job->options.is_complex ? CUDA_C_64F : CUDA_R_64F;
    size_t size = 0, host_size = 0;
    CUSOLVER(job->call->error, cusolverDnXsytrs_bufferSize, job->handles.solver, LOWER, n,
             b.columns, type, a.data, n, pivots, type, b.data, n, &size, &host_size);
    Arena *arena = arena_new();
    void *work = take(job, (int64_t)size, 1), *host_work = NEW_ARRAY(arena, char, host_size + 1);
    EACH_MATRIX (i, job)
        CUSOLVER(job->call->error, cusolverDnXsytrs, job->handles.solver, LOWER, n, b.columns, type,
                 matrix_at(a, i), n, pivots + i * n, type, matrix_at(b, i), n, work, size,
                 host_work, host_size, infos + i);
    give(job, 0, b, KEEP_ALL);
    report(job, infos, MATRIX_SINGULAR); /* After this wait, the host's room is free. */
    arena_free(arena);
}

/* Puts R and Householder's vectors in the first n columns of `a`, and gives their factors. */
static Stack reflect(Job *job, Stack a)
{
    Stack factors = take_stack(job, job->k, 1, job->parts);
    int *infos = take_infos(job);
    Work work = {0};
    TAKE_WORK(job, work, Dgeqrf, Zgeqrf, job->m, job->n, NULL, job->m);
    EACH_MATRIX (i, job)
        EITHER(job, Dgeqrf, Zgeqrf, job->m, job->n, matrix_at(a, i), job->m, matrix_at(factors, i),
               work.data, work.count, infos + i);
    return factors;
}

static void geqrf(Job *job)
{
    Stack a = stage_input(job, 0);
    give_vectors(job, 1, reflect(job, a));
    give(job, 0, a, KEEP_ALL);
}

static void qr(Job *job)
{
    if (!job->k) {
        give_identity(job, 0);
        return;
    }
    int m = job->m, inner = job->options.full ? m : job->k, *infos = take_infos(job);
    Stack a = take_stack(job, m, (int)max_i64(job->n, inner), job->parts);
    restack(job, a, stack_of(job, job->call->inputs), KEEP_ALL);
    Stack factors = reflect(job, a);
    give(job, 1, a, KEEP_UPPER);
    Work work = {0};
    TAKE_WORK(job, work, Dorgqr, Zungqr, m, inner, job->k, NULL, m, NULL);
    EACH_MATRIX (i, job)
        EITHER(job, Dorgqr, Zungqr, m, inner, job->k, matrix_at(a, i), m, matrix_at(factors, i),
               work.data, work.count, infos + i);
    give(job, 0, a, KEEP_ALL);
}

/* ---- Spectra ---- */

static void eigh(Job *job)
{
    int n = job->n, *infos = take_infos(job);
    Stack a = stage_input(job, 0), values = take_stack(job, n, 1, 1);
    expect_finite(job, (Inspection){a, job->items, infos});
    cusolverEigMode_t mode =
        job->options.vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
    Work work = {0};
    TAKE_WORK(job, work, Dsyevd, Zheevd, mode, LOWER, n, NULL, n, NULL);
    EACH_MATRIX (i, job)
        EITHER(job, Dsyevd, Zheevd, mode, LOWER, n, matrix_at(a, i), n, matrix_at(values, i),
               work.data, work.count, infos + i);
    give_vectors(job, 0, values);
    if (job->options.vectors)
        give(job, 1, a, KEEP_ALL);
    report(job, infos, MATRIX_ENDLESS);
}

/* cuSOLVER takes no wide matrix. If the transpose of one is U S V^H, it is (V^H)^T S U^T. */
static void svd(Job *job)
{
    if (!job->k) { /* Only full vectors can then have any elements. */
        give_identity(job, 1);
        give_identity(job, 2);
        return;
    }
    bool is_wide = job->m < job->n, vectors = job->options.vectors, full = job->options.full;
    Stack input = stack_of(job, job->call->inputs);
    Stack a = stage(job, is_wide ? transposed(input) : input);
    int m = a.rows, n = a.columns, *infos = take_infos(job);
    Stack values = take_stack(job, n, 1, 1);
    Stack u = take_stack(job, vectors ? m : 0, full ? m : n, job->parts);
    Stack vh = take_stack(job, vectors ? n : 0, n, job->parts);
    double *unconverged = take(job, n, sizeof(double));
    expect_finite(job, (Inspection){a, job->items, infos});
    signed char mode = (signed char)(!vectors ? 'N' : full ? 'A' : 'S');
    Work work = {0};
    TAKE_WORK(job, work, Dgesvd, Zgesvd, m, n);
    EACH_MATRIX (i, job)
        EITHER(job, Dgesvd, Zgesvd, mode, mode, m, n, matrix_at(a, i), m, matrix_at(values, i),
               matrix_at(u, i), m, matrix_at(vh, i), n, work.data, work.count, unconverged,
               infos + i);
    give_vectors(job, 0, values);
    if (vectors) {
        give(job, 1, is_wide ? transposed(vh) : u, KEEP_ALL);
        give(job, 2, is_wide ? transposed(u) : vh, KEEP_ALL);
    }
    report(job, infos, MATRIX_ENDLESS);
}

/* ---- The table ---- */

static bool fits_in_ints(const Job *job, const Tensor *tensors, int count)
{
    for (const Tensor *tensor = tensors; tensor < tensors + count; tensor++)
        if (tensor_count(tensor) / job->items > INT_MAX)
            return false;
    return true;
}

/* Gives the job with the size of its workspace, or NULL on error. */
static Job *rehearse(const Call *call, Arena *arena, void (*method)(Job *))
{
    const Handles *handles =
        gpu_needed_library(gpu_of(call->device), &cusolver_gpu_library, call->error);
    if (!handles)
        return NULL;
    const LinalgAttributes *options = call->attributes;
    const int64_t *sizes = call->inputs->sizes;
    Job *job = NEW(arena, Job);
    *job = (Job){call,       *handles,
                 *options,   .parts = 1 + options->is_complex,
                 .items = 1, .is_rehearsal = true};
    job->batch_rank = call->inputs->rank - 1 - job->parts;
    for (int axis = 0; axis < job->batch_rank; axis++)
        job->items *= sizes[axis];
    job->m = (int)sizes[job->batch_rank];
    job->n = (int)sizes[job->batch_rank + 1];
    job->k = (int)min_i64(job->m, job->n);
    if (fits_in_ints(job, call->inputs, call->input_count) &&
        fits_in_ints(job, call->outputs, call->output_count))
        method(job);
    else
        fail(call->error, "a matrix is too large for cuSOLVER's 32-bit sizes; divide it");
    return job;
}

static size_t workspace(const Call *call)
{
    return ((const Job *)call->prepared)->taken;
}

static void perform(const Call *call, void (*method)(Job *))
{
    Job job = *(const Job *)call->prepared;
    job.call = call;
    job.is_rehearsal = false;
    job.taken = 0;
    method(&job);
}

/* clang-format off */
#define METHODS(X) \
    X(lu) X(swap_rows) X(solve_triangular) X(cholesky) X(ldl) X(ldl_solve) X(geqrf) X(qr) X(eigh) \
    X(svd)
/* clang-format on */

#define X(name)                                                 \
    static void *prepare_##name(const Call *call, Arena *arena) \
    {                                                           \
        return rehearse(call, arena, name);                     \
    }                                                           \
    static void run_##name(const Call *call)                    \
    {                                                           \
        perform(call, name);                                    \
    }
METHODS(X)
#undef X

#define DENSE LAYOUT_CONTIGUOUS, LAYOUT_CONTIGUOUS, LAYOUT_CONTIGUOUS
#define X(name)                               \
    {1 << DTYPE_FLOAT32 | 1 << DTYPE_FLOAT64, \
     {&op_##name, run_##name, workspace, {DENSE}, {DENSE}, .prepare = prepare_##name}},
const GpuKernel linalg_gpu_kernels[] = {METHODS(X){0}};
#undef X
