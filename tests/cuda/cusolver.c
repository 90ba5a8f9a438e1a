/* The false cuSOLVER, with the triangular solve of the cuBLAS that the real one links to. It checks
 * sizes, ranges and alignments, computes by LAPACK, and spoils what the real one may. */
#include "cuda/double.h"

#include <cblas.h>
#include <cusolverDn.h>
#include <lapacke.h>
#include <stdlib.h>
#include <string.h>

enum { HOST_WORK_SIZE = 24 };

struct cusolverDnContext {
    CUstream stream;
};

struct cublasContext {
    CUstream stream;
};

/* The arguments of any routine. `b` is a right-hand side, Householder's factors, or U. */
typedef struct Task {
    int (*compute)(const struct Task *task);
    int parts, m, n, k;
    void *a, *b, *vh, *pivots, *work;
    double *values;
    int work_count, *info;
    char mode;
    bool upper, unit;
} Task;

static void expect(bool holds, const char *rule)
{
    if (!holds)
        double_die("cuSOLVER's double expects %s", rule);
}

static void check_array(const void *start, int64_t count, size_t size, const char *what)
{
    if ((uintptr_t)start % size)
        double_die("cuSOLVER's %s is not aligned", what);
    double_check_range(start, (size_t)count * size, what);
}

static void check_matrix(const void *a, int rows, int columns, int64_t leading, int parts)
{
    expect(rows > 0 && columns > 0 && leading == rows, "dense matrices that are not empty");
    check_array(a, (int64_t)rows * columns, (size_t)parts * sizeof(double), "matrix");
}

/* It differs by routine and by size, so that the answer to another question will not do. */
static int work_count(const char *routine, int m, int n)
{
    return 37 * m + 11 * n + routine[0] + routine[2];
}

static cusolverStatus_t ask(const char *function, const char *routine, int m, int n, int *count)
{
    expect(m > 0 && n > 0, "sizes above 0");
    *count = work_count(routine, m, n);
    return double_enter(function) ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_INTERNAL_ERROR;
}

static void run_task(const void *job)
{
    const Task *t = job;
    int info = t->compute(t);
    expect(info >= 0, "arguments that LAPACK accepts");
    if (t->info) {
        *t->info = info;
        memset(t->work, 0xff, (size_t)t->work_count * (size_t)t->parts * sizeof(double));
    }
}

static bool enqueue(const char *function, CUstream stream, Task t, int64_t leading)
{
    expect(stream && !double_is_capturing(), "a stream that is not being captured");
    check_matrix(t.a, t.m, t.n, leading, t.parts);
    if (!double_enter(function))
        return false;
    double_enqueue(stream, run_task, &t, sizeof t);
    return true;
}

static cusolverStatus_t submit(const char *function, const char *routine, cusolverDnHandle_t handle,
                               Task t, int64_t leading)
{
    expect(t.work_count == work_count(routine, t.m, t.n), "the work space that it asked for");
    check_array(t.work, t.work_count, (size_t)t.parts * sizeof(double), "work space");
    check_array(t.info, 1, sizeof(int), "info");
    return enqueue(function, handle->stream, t, leading) ? CUSOLVER_STATUS_SUCCESS
                                                         : CUSOLVER_STATUS_EXECUTION_FAILED;
}

static void expect_lower(cublasFillMode_t triangle)
{
    expect(triangle == CUBLAS_FILL_MODE_LOWER, "the lower triangle");
}

/* ---- Handles ---- */

cusolverStatus_t cusolverGetVersion(int *version)
{
    *version = CUSOLVER_VERSION;
    return CUSOLVER_STATUS_SUCCESS;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define HANDLE(Status, Handle, create, destroy, set_stream, FAILURE) \
    Status create(Handle *handle)                                    \
    {                                                                \
        if (!double_enter(__func__))                                 \
            return FAILURE;                                          \
        LAPACKE_set_nancheck(0);                                     \
        *handle = calloc(1, sizeof **handle);                        \
        return (Status)0;                                            \
    }                                                                \
    Status destroy(Handle handle)                                    \
    {                                                                \
        free(handle);                                                \
        return (Status)0;                                            \
    }                                                                \
    Status set_stream(Handle handle, cudaStream_t streamId)          \
    {                                                                \
        handle->stream = streamId;                                   \
        return (Status)0;                                            \
    }
HANDLE(cusolverStatus_t, cusolverDnHandle_t, cusolverDnCreate, cusolverDnDestroy,
       cusolverDnSetStream, CUSOLVER_STATUS_ALLOC_FAILED)
HANDLE(cublasStatus_t, cublasHandle_t, cublasCreate_v2, cublasDestroy_v2, cublasSetStream_v2,
       CUBLAS_STATUS_ALLOC_FAILED)
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- What the routines compute ---- */

#define EITHER(t, real, paired, ...)                                   \
    ((t)->parts == 2 ? LAPACKE_##paired(LAPACK_COL_MAJOR, __VA_ARGS__) \
                     : LAPACKE_##real(LAPACK_COL_MAJOR, __VA_ARGS__))

static int getrf(const Task *t)
{
    return EITHER(t, dgetrf, zgetrf, t->m, t->n, t->a, t->m, t->pivots);
}

static int potrf(const Task *t)
{
    return EITHER(t, dpotrf, zpotrf, 'L', t->n, t->a, t->n);
}

static int sytrf(const Task *t)
{
    return EITHER(t, dsytrf, zsytrf, 'L', t->n, t->a, t->n, t->pivots);
}

static int sytrs(const Task *t)
{
    int *pivots = calloc((size_t)t->n, sizeof *pivots);
    for (int i = 0; i < t->n; i++)
        pivots[i] = (int)((const int64_t *)t->pivots)[i];
    int info = EITHER(t, dsytrs, zsytrs, 'L', t->n, t->k, t->a, t->n, pivots, t->b, t->n);
    free(pivots);
    return info;
}

static int geqrf(const Task *t)
{
    return EITHER(t, dgeqrf, zgeqrf, t->m, t->n, t->a, t->m, t->b);
}

static int orgqr(const Task *t)
{
    return EITHER(t, dorgqr, zungqr, t->m, t->n, t->k, t->a, t->m, t->b);
}

static int syevd(const Task *t)
{
    return EITHER(t, dsyevd, zheevd, t->mode, 'L', t->n, t->a, t->n, t->values);
}

static int gesvd(const Task *t)
{
    return EITHER(t, dgesvd, zgesvd, t->mode, t->mode, t->m, t->n, t->a, t->m, t->values, t->b,
                  t->m, t->vh, t->n, t->work);
}

static int trsm(const Task *t)
{
    CBLAS_UPLO triangle = t->upper ? CblasUpper : CblasLower;
    CBLAS_DIAG diagonal = t->unit ? CblasUnit : CblasNonUnit;
    if (t->parts == 2)
        cblas_ztrsm(CblasColMajor, CblasLeft, triangle, CblasNoTrans, diagonal, t->m, t->k,
                    (double[]){1, 0}, t->a, t->m, t->b, t->m);
    else
        cblas_dtrsm(CblasColMajor, CblasLeft, triangle, CblasNoTrans, diagonal, t->m, t->k, 1, t->a,
                    t->m, t->b, t->m);
    return 0;
}

/* ---- The routines. NVIDIA's headers hold each to its prototype. ---- */

/* NOLINTBEGIN(bugprone-macro-parentheses, readability-*-parameter*) */
#define ROUTINE(name, ...) cusolverStatus_t cusolverDn##name(cusolverDnHandle_t handle, __VA_ARGS__)
#define QUERY(name, routine, m, n, ...)                 \
    ROUTINE(name##_bufferSize, __VA_ARGS__, int *count) \
    {                                                   \
        return ask(__func__, #routine, m, n, count);    \
    }
#define SUBMIT(routine, ...)                                                                     \
    submit(__func__, #routine, handle, (Task){routine, __VA_ARGS__, .work = work, .info = info}, \
           lda)

#define FACTORS(X, T, PARTS)                                                                 \
    QUERY(X##getrf, getrf, m, n, int m, int n, T *a, int lda)                                \
    ROUTINE(X##getrf, int m, int n, T *a, int lda, T *work, int *pivots, int *info)          \
    {                                                                                        \
        check_array(pivots, m < n ? m : n, sizeof *pivots, "pivots");                        \
        return SUBMIT(getrf, PARTS, m, n, .a = a, .pivots = pivots,                          \
                      .work_count = work_count("getrf", m, n));                              \
    }                                                                                        \
    QUERY(X##potrf, potrf, n, n, cublasFillMode_t triangle, int n, T *a, int lda)            \
    ROUTINE(X##potrf, cublasFillMode_t triangle, int n, T *a, int lda, T *work, int count,   \
            int *info)                                                                       \
    {                                                                                        \
        expect_lower(triangle);                                                              \
        return SUBMIT(potrf, PARTS, n, n, .a = a, .work_count = count);                      \
    }                                                                                        \
    QUERY(X##sytrf, sytrf, n, n, int n, T *a, int lda)                                       \
    ROUTINE(X##sytrf, cublasFillMode_t triangle, int n, T *a, int lda, int *pivots, T *work, \
            int count, int *info)                                                            \
    {                                                                                        \
        expect_lower(triangle);                                                              \
        check_array(pivots, n, sizeof *pivots, "pivots");                                    \
        return SUBMIT(sytrf, PARTS, n, n, .a = a, .pivots = pivots, .work_count = count);    \
    }

#define REFLECTIONS(X, T, PARTS, generate)                                                  \
    QUERY(X##geqrf, geqrf, m, n, int m, int n, T *a, int lda)                               \
    ROUTINE(X##geqrf, int m, int n, T *a, int lda, T *tau, T *work, int count, int *info)   \
    {                                                                                       \
        check_array(tau, m < n ? m : n, sizeof *tau, "tau");                                \
        return SUBMIT(geqrf, PARTS, m, n, .a = a, .b = tau, .work_count = count);           \
    }                                                                                       \
    QUERY(generate, orgqr, m, n, int m, int n, int k, const T *a, int lda, const T *tau)    \
    ROUTINE(generate, int m, int n, int k, T *a, int lda, const T *tau, T *work, int count, \
            int *info)                                                                      \
    {                                                                                       \
        expect(m >= n && n >= k, "m >= n >= k");                                            \
        check_array(tau, k, sizeof *tau, "tau");                                            \
        return SUBMIT(orgqr, PARTS, m, n, k, a, (void *)tau, .work_count = count);          \
    }

#define SPECTRA(X, T, PARTS, diagonalise)                                                         \
    QUERY(diagonalise, syevd, n, n, cusolverEigMode_t mode, cublasFillMode_t triangle, int n,     \
          const T *a, int lda, const double *values)                                              \
    ROUTINE(diagonalise, cusolverEigMode_t mode, cublasFillMode_t triangle, int n, T *a, int lda, \
            double *values, T *work, int count, int *info)                                        \
    {                                                                                             \
        expect_lower(triangle);                                                                   \
        check_array(values, n, sizeof *values, "values");                                         \
        return SUBMIT(syevd, PARTS, n, n, .a = a, .values = values, .work_count = count,          \
                      .mode = mode == CUSOLVER_EIG_MODE_VECTOR ? 'V' : 'N');                      \
    }                                                                                             \
    QUERY(X##gesvd, gesvd, m, n, int m, int n)                                                    \
    ROUTINE(X##gesvd, signed char mode, signed char right_mode, int m, int n, T *a, int lda,      \
            double *values, T *u, int ldu, T *vh, int ldvh, T *work, int count, double *rest,     \
            int *info)                                                                            \
    {                                                                                             \
        expect(m >= n && ldu >= m && ldvh >= n, "no wide matrix in gesvd");                       \
        expect(mode == right_mode && strchr("ASN", mode), "one job of A, S and N");               \
        check_array(values, n, sizeof *values, "values");                                         \
        check_array(rest, n - 1, sizeof *rest, "rwork");                                          \
        if (mode != 'N') {                                                                        \
            check_matrix(u, m, mode == 'A' ? m : n, ldu, PARTS);                                  \
            check_matrix(vh, n, n, ldvh, PARTS);                                                  \
        }                                                                                         \
        return SUBMIT(gesvd, PARTS, m, n, .a = a, .b = u, .vh = vh, .values = values,             \
                      .work_count = count, .mode = (char)mode);                                   \
    }

#define TRIANGULAR_SOLVE(X, T, PARTS)                                                          \
    cublasStatus_t cublas##X##trsm_v2(cublasHandle_t handle, cublasSideMode_t side,            \
                                      cublasFillMode_t triangle, cublasOperation_t operation,  \
                                      cublasDiagType_t diagonal, int m, int n, const T *scale, \
                                      const T *a, int lda, T *b, int ldb)                      \
    {                                                                                          \
        double parts[2] = {0};                                                                 \
        memcpy(parts, scale, sizeof *scale);                                                   \
        expect(side == CUBLAS_SIDE_LEFT && operation == CUBLAS_OP_N && parts[0] == 1 &&        \
                   parts[1] == 0,                                                              \
               "a plain solve from the left");                                                 \
        check_matrix(b, m, n, ldb, PARTS);                                                     \
        Task t = {trsm,                                                                        \
                  PARTS,                                                                       \
                  m,                                                                           \
                  m,                                                                           \
                  n,                                                                           \
                  (void *)a,                                                                   \
                  b,                                                                           \
                  .upper = triangle == CUBLAS_FILL_MODE_UPPER,                                 \
                  .unit = diagonal == CUBLAS_DIAG_UNIT};                                       \
        return enqueue(__func__, handle->stream, t, lda) ? CUBLAS_STATUS_SUCCESS               \
                                                         : CUBLAS_STATUS_EXECUTION_FAILED;     \
    }

FACTORS(D, double, 1)
FACTORS(Z, cuDoubleComplex, 2)
REFLECTIONS(D, double, 1, Dorgqr)
REFLECTIONS(Z, cuDoubleComplex, 2, Zungqr)
SPECTRA(D, double, 1, Dsyevd)
SPECTRA(Z, cuDoubleComplex, 2, Zheevd)
TRIANGULAR_SOLVE(D, double, 1)
TRIANGULAR_SOLVE(Z, cuDoubleComplex, 2)

static size_t number_size(cudaDataType type)
{
    expect(type == CUDA_R_64F || type == CUDA_C_64F, "doubles or pairs of them");
    return sizeof(double) * (type == CUDA_C_64F ? 2 : 1);
}

ROUTINE(Xsytrs_bufferSize, cublasFillMode_t triangle, int64_t n, int64_t width, cudaDataType type,
        const void *a, int64_t lda, const int64_t *pivots, cudaDataType b_type, void *b,
        int64_t ldb, size_t *size, size_t *host_size)
{
    int count;
    cusolverStatus_t status = ask(__func__, "sytrs", (int)n, (int)n, &count);
    *size = (size_t)count * number_size(type);
    *host_size = HOST_WORK_SIZE;
    return status;
}

ROUTINE(Xsytrs, cublasFillMode_t triangle, int64_t n, int64_t width, cudaDataType type,
        const void *a, int64_t lda, const int64_t *pivots, cudaDataType b_type, void *b,
        int64_t ldb, void *work, size_t size, void *host_work, size_t host_size, int *info)
{
    int parts = (int)(number_size(type) / sizeof(double));
    expect_lower(triangle);
    expect(type == b_type && host_size >= HOST_WORK_SIZE, "one type, and room on the host");
    memset(host_work, 0xff, host_size);
    check_array(pivots, n, sizeof *pivots, "pivots");
    check_matrix(b, (int)n, (int)width, ldb, parts);
    return SUBMIT(sytrs, parts, (int)n, (int)n, (int)width, (void *)a, b, .pivots = (void *)pivots,
                  .work_count = (int)(size / number_size(type)));
}
/* NOLINTEND(bugprone-macro-parentheses, readability-*-parameter*) */
