/* Calls LAPACK by its Fortran names, which OpenBLAS has, so that no second library is needed. The
 * ones that end each call are the lengths of its strings. */
#include "tensor/cpu/lapack.h"

#include "base/library.h"
#include "tensor/cpu/cpu.h"

#include <cblas.h>
#include <lapack.h>
#include <string.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(dgetrf_) X(zgetrf_) X(dlaswp_) X(zlaswp_) X(cblas_dtrsm) X(cblas_ztrsm) X(dpotrf_) X(zpotrf_) \
    X(dsytrf_) X(zsytrf_) X(zhetrf_) X(dsytrs_) X(zsytrs_) X(zhetrs_) X(dgeqrf_) X(zgeqrf_) \
    X(dorgqr_) X(zungqr_) X(dsyevd_) X(zheevd_) X(dgeev_) X(zgeev_) X(dgesdd_) X(zgesdd_)
/* clang-format on */
LIBRARY(lapack, FUNCTIONS, "OpenBLAS", "libopenblas.so.0");

/* Calls one of two routines that take the same arguments. */
#define EITHER(p, real, paired, ...) \
    ((p)->options.is_complex ? lapack.paired(__VA_ARGS__) : lapack.real(__VA_ARGS__))
/* The distance between columns, which may not be 0. */
#define LEADING(rows) (&(int){(rows) > 1 ? (rows) : 1})

bool lapack_open(Error *error)
{
    blas_matmul_kernel(); /* This keeps OpenBLAS to the thread that calls it. */
    return library_open(&lapack_library, error);
}

static size_t bytes_of(const Problem *p, int64_t count)
{
    return (size_t)count * sizeof(double) * (p->options.is_complex ? 2 : 1);
}

static void *number_at(const Problem *p, void *numbers, int64_t index)
{
    return (char *)numbers + bytes_of(p, index);
}

static void clear_above_diagonal(const Problem *p, void *square)
{
    for (int64_t column = 0; column < p->n; column++)
        memset(number_at(p, square, column * p->n), 0, bytes_of(p, column));
}

int lapack_lu(const Problem *p)
{
    int info = 0;
    EITHER(p, dgetrf_, zgetrf_, &p->m, &p->n, p->out[0], LEADING(p->m), p->out[1], &info);
    return *(int *)p->out[2] = info;
}

int lapack_swap_rows(const Problem *p)
{
    const int *pivots = p->in[1];
    for (int i = 0; i < p->width; i++)
        if (pivots[i] < 1 || pivots[i] > p->m)
            return i + 1;
    if (p->width)
        EITHER(p, dlaswp_, zlaswp_, &p->n, p->out[0], &p->m, &(int){1}, &p->width, pivots,
               &(int){p->options.reverse ? -1 : 1});
    return 0;
}

int lapack_solve_triangular(const Problem *p)
{
    CBLAS_UPLO triangle = p->options.upper ? CblasUpper : CblasLower;
    CBLAS_DIAG diagonal = p->options.unit ? CblasUnit : CblasNonUnit;
    if (p->options.is_complex)
        lapack.cblas_ztrsm(CblasColMajor, CblasLeft, triangle, CblasNoTrans, diagonal, p->m,
                           p->width, (double[]){1, 0}, p->in[0], p->m, p->out[0], p->m);
    else
        lapack.cblas_dtrsm(CblasColMajor, CblasLeft, triangle, CblasNoTrans, diagonal, p->m,
                           p->width, 1, p->in[0], p->m, p->out[0], p->m);
    return 0;
}

int lapack_cholesky(const Problem *p)
{
    int info = 0;
    EITHER(p, dpotrf_, zpotrf_, "L", &p->n, p->out[0], LEADING(p->n), &info, 1);
    /* OpenBLAS lets a NaN through, where LAPACK itself stops. */
    for (int i = 0; !info && i < p->n; i++)
        if (!(*(double *)number_at(p, p->out[0], i * (p->n + INT64_C(1))) > 0))
            info = i + 1;
    clear_above_diagonal(p, p->out[0]);
    return *(int *)p->out[1] = info;
}

int lapack_ldl(const Problem *p)
{
    int info = 0;
    if (p->options.hermitian)
        EITHER(p, dsytrf_, zhetrf_, "L", &p->n, p->out[0], LEADING(p->n), p->out[1], p->work,
               &p->work_count, &info, 1);
    else
        EITHER(p, dsytrf_, zsytrf_, "L", &p->n, p->out[0], LEADING(p->n), p->out[1], p->work,
               &p->work_count, &info, 1);
    clear_above_diagonal(p, p->out[0]);
    return *(int *)p->out[2] = info;
}

int lapack_ldl_solve(const Problem *p)
{
    const int *pivots = p->in[2];
    /* A block of two rows has the same negative pivot twice. */
    for (int i = 0; i < p->m; i += pivots[i] < 0 ? 2 : 1)
        if (!pivots[i] || pivots[i] > p->m || pivots[i] < -p->m ||
            (pivots[i] < 0 && (i + 1 == p->m || pivots[i + 1] != pivots[i])))
            return i + 1;
    int info = 0;
    if (p->options.hermitian)
        EITHER(p, dsytrs_, zhetrs_, "L", &p->m, &p->width, p->in[0], &p->m, pivots, p->out[0],
               &p->m, &info, 1);
    else
        EITHER(p, dsytrs_, zsytrs_, "L", &p->m, &p->width, p->in[0], &p->m, pivots, p->out[0],
               &p->m, &info, 1);
    return info;
}

static int reflect(const Problem *p, void *a, void *factors)
{
    int info = 0;
    EITHER(p, dgeqrf_, zgeqrf_, &p->m, &p->n, a, LEADING(p->m), factors, p->work, &p->work_count,
           &info);
    return info;
}

int lapack_geqrf(const Problem *p)
{
    return reflect(p, p->out[0], p->out[1]);
}

int lapack_qr(const Problem *p)
{
    void *a = p->in[0], *q = p->out[0], *r = p->out[1], *factors = p->reals;
    int inner = p->options.full ? p->m : p->k, info = reflect(p, a, factors);
    memset(r, 0, bytes_of(p, (int64_t)inner * p->n));
    for (int64_t column = 0; column < p->n; column++)
        memcpy(number_at(p, r, column * inner), number_at(p, a, column * p->m),
               bytes_of(p, min_i64(column + 1, inner)));
    memcpy(q, a, bytes_of(p, (int64_t)p->m * p->k));
    EITHER(p, dorgqr_, zungqr_, &p->m, &inner, &p->k, q, LEADING(p->m), factors, p->work,
           &p->work_count, &info);
    return info;
}

int lapack_eigh(const Problem *p)
{
    const char *job = p->options.vectors ? "V" : "N";
    int info = 0, integer_count = 8 * (p->k + 1);
    if (p->options.is_complex)
        lapack.zheevd_(job, "L", &p->n, p->in[0], &p->n, p->out[0], p->work, &p->work_count,
                       p->reals, &p->work_count, p->integers, &integer_count, &info, 1, 1);
    else
        lapack.dsyevd_(job, "L", &p->n, p->in[0], &p->n, p->out[0], p->work, &p->work_count,
                       p->integers, &integer_count, &info, 1, 1);
    if (p->options.vectors)
        memcpy(p->out[1], p->in[0], bytes_of(p, (int64_t)p->n * p->n));
    return info;
}

/* Two conjugate vectors of a real matrix come as two columns: a real and an imaginary part. */
static void unpack_eigenvectors(int64_t n, const double *heights, const double *packed,
                                double (*vectors)[2])
{
    for (int64_t column = 0; column < n; column++) {
        double sign = heights[column] < 0 ? -1 : 1;
        const double *first = packed + (heights[column] < 0 ? column - 1 : column) * n;
        for (int64_t row = 0; row < n; row++) {
            vectors[column * n + row][0] = first[row];
            vectors[column * n + row][1] = heights[column] == 0 ? 0 : sign * first[n + row];
        }
    }
}

int lapack_eig(const Problem *p)
{
    const char *job = p->options.vectors ? "V" : "N";
    int info = 0, n = p->n;
    if (p->options.is_complex) {
        lapack.zgeev_("N", job, &n, p->in[0], &n, p->out[0], NULL, &n, p->out[1], &n, p->work,
                      &p->work_count, p->reals, &info, 1, 1);
        return info;
    }
    double *packed = p->work, *heights = p->reals + n, (*values)[2] = p->out[0];
    lapack.dgeev_("N", job, &n, p->in[0], &n, p->reals, heights, NULL, &n, packed, &n,
                  packed + (int64_t)n * n, &(int){p->work_count - n * n}, &info, 1, 1);
    for (int i = 0; !info && i < n; i++) {
        values[i][0] = p->reals[i];
        values[i][1] = heights[i];
    }
    if (!info && p->options.vectors)
        unpack_eigenvectors(n, heights, packed, p->out[1]);
    return info;
}

static void set_identity(const Problem *p, void *square, int64_t n)
{
    memset(square, 0, bytes_of(p, n * n));
    for (int64_t i = 0; i < n; i++)
        *(double *)number_at(p, square, i * (n + 1)) = 1;
}

int lapack_svd(const Problem *p)
{
    if (!p->k) { /* Only full vectors can then have any elements. */
        set_identity(p, p->out[1], p->m);
        set_identity(p, p->out[2], p->n);
        return 0;
    }
    const char *job = !p->options.vectors ? "N" : p->options.full ? "A" : "S";
    int info = 0, rows = p->options.full ? p->n : p->k;
    if (p->options.is_complex)
        lapack.zgesdd_(job, &p->m, &p->n, p->in[0], &p->m, p->out[0], p->out[1], &p->m, p->out[2],
                       &rows, p->work, &p->work_count, p->reals, p->integers, &info, 1);
    else
        lapack.dgesdd_(job, &p->m, &p->n, p->in[0], &p->m, p->out[0], p->out[1], &p->m, p->out[2],
                       &rows, p->work, &p->work_count, p->integers, &info, 1);
    return info;
}
