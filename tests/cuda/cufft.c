/* The false cuFFT, for dense rows. It checks ranges and alignments, sums by the definition, and
 * spoils what the real one may. */
#include "cuda/double.h"
#include "tensor/dtype.h"

#include <complex.h>
#include <cufftXt.h>
#include <math.h>
#include <string.h>

enum { MOST_PLANS = 4096, WORK_SIZE = 512 };

/* A plan, and with its addresses a job. */
typedef struct {
    bool exists, allocates, takes_real, gives_real;
    DType dtype;
    long long length, rows;
    CUstream stream;
    char *work, *input, *output;
    int sign;
} Transform;

static Transform plans[MOST_PLANS];

static Transform *plan_of(cufftHandle handle)
{
    if (handle < 0 || handle >= MOST_PLANS || !plans[handle].exists)
        double_die("cuFFT has no plan %d", handle);
    return &plans[handle];
}

cufftResult cufftGetVersion(int *version)
{
    *version = CUFFT_VERSION;
    return CUFFT_SUCCESS;
}

cufftResult cufftCreate(cufftHandle *handle)
{
    for (*handle = 0; *handle < MOST_PLANS && plans[*handle].exists;)
        ++*handle;
    if (!double_enter(__func__) || *handle == MOST_PLANS)
        return CUFFT_ALLOC_FAILED;
    plans[*handle] = (Transform){.exists = true, .allocates = true};
    return CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle plan)
{
    plan_of(plan)->exists = false;
    return CUFFT_SUCCESS;
}

cufftResult cufftSetAutoAllocation(cufftHandle plan, int autoAllocate)
{
    plan_of(plan)->allocates = autoAllocate;
    return CUFFT_SUCCESS;
}

cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream)
{
    plan_of(plan)->stream = stream;
    return CUFFT_SUCCESS;
}

cufftResult cufftSetWorkArea(cufftHandle plan, void *workArea)
{
    double_check_range(workArea, WORK_SIZE, "cuFFT's work area");
    plan_of(plan)->work = workArea;
    return CUFFT_SUCCESS;
}

/* NOLINTBEGIN(readability-non-const-parameter) */
cufftResult cufftXtMakePlanMany(cufftHandle plan, int rank, long long *n, long long *inembed,
                                long long istride, long long idist, cudaDataType inputtype,
                                long long *onembed, long long ostride, long long odist,
                                cudaDataType outputtype, long long batch, size_t *workSize,
                                cudaDataType executiontype)
/* NOLINTEND(readability-non-const-parameter) */
{
    if (!double_enter(__func__))
        return CUFFT_ALLOC_FAILED;
    Transform *t = plan_of(plan);
    cudaDataType real = executiontype == CUDA_C_64F ? CUDA_R_64F : CUDA_R_32F;
    t->dtype = real == CUDA_R_64F ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    t->takes_real = inputtype == real;
    t->gives_real = outputtype == real;
    if ((t->takes_real ? outputtype : inputtype) != executiontype ||
        (t->gives_real ? inputtype : outputtype) != executiontype || executiontype == real)
        double_die("cuFFT's types do not go together");
    if (rank != 1 || inembed || onembed || t->allocates || *n < 1 || batch < 1 ||
        double_is_capturing())
        double_die("this plan of cuFFT has no double");
    t->length = *n;
    t->rows = batch;
    *workSize = WORK_SIZE;
    return CUFFT_SUCCESS;
}

/* The numbers in a row of one side, given which sides are real. */
static long long row_size(const Transform *t, bool is_real, bool other_is_real)
{
    return is_real ? t->length : 2 * (other_is_real ? t->length / 2 + 1 : t->length);
}

static size_t side_bytes(const Transform *t, bool is_real, bool other_is_real)
{
    return (size_t)(t->rows * row_size(t, is_real, other_is_real) * dtype_size(t->dtype));
}

static double complex point_at(const Transform *t, long long row, long long j)
{
    if (t->gives_real && 2 * j > t->length)
        return conj(point_at(t, row, t->length - j));
    int count = t->takes_real ? 1 : 2;
    long long at = row * row_size(t, t->takes_real, t->gives_real) + j * count;
    double parts[2] = {0};
    dtype_convert(parts, DTYPE_FLOAT64, 1, t->input + at * dtype_size(t->dtype), t->dtype, 1,
                  count);
    if (t->gives_real && 2 * j % t->length == 0 && parts[1] != 0)
        double_die("cuFFT's result is undefined for a spectrum that is not Hermitian");
    return parts[0] + I * parts[1];
}

static void transform(const void *job)
{
    const Transform *t = job;
    int count = t->gives_real ? 1 : 2;
    long long points = row_size(t, t->gives_real, t->takes_real) / count;
    for (long long i = 0; i < t->rows * points; i++) {
        double complex sum = 0;
        for (long long j = 0; j < t->length; j++) {
            double turns = (double)(i % points * j % t->length) / (double)t->length;
            sum += point_at(t, i / points, j) * cexp(t->sign * 2 * M_PI * turns * I);
        }
        dtype_convert(t->output + i * count * dtype_size(t->dtype), t->dtype, 1, &sum,
                      DTYPE_FLOAT64, 1, count);
    }
    memset(t->work, 0xff, WORK_SIZE);
    if (t->gives_real)
        memset(t->input, 0xff, side_bytes(t, false, true));
}

cufftResult cufftXtExec(cufftHandle plan, void *input, void *output, int direction)
{
    if (!double_enter(__func__))
        return CUFFT_EXEC_FAILED;
    Transform t = *plan_of(plan);
    t.input = input;
    t.output = output;
    t.sign = t.takes_real ? CUFFT_FORWARD : t.gives_real ? CUFFT_INVERSE : direction;
    if (!t.work || input == output ||
        ((uintptr_t)input | (uintptr_t)output) % (2 * (uintptr_t)dtype_size(t.dtype)))
        double_die("cuFFT needs a work area, and two arrays that are aligned as complex numbers");
    double_check_range(input, side_bytes(&t, t.takes_real, t.gives_real), "cuFFT's input");
    double_check_range(output, side_bytes(&t, t.gives_real, t.takes_real), "cuFFT's output");
    double_enqueue(t.stream, transform, &t, sizeof t);
    return CUFFT_SUCCESS;
}
