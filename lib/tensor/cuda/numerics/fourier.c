/* Fourier transforms by cuFFT. It does not scale, may spoil its input, and wants even real numbers
 * aligned as complex ones, so it reads a copy in the workspace. */
#include "tensor/cuda/numerics/fourier.h"

#include "tensor/cuda/gpu.h"
#include "tensor/ops/fourier.h"

#include <cufftXt.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(cufftGetVersion) X(cufftCreate) X(cufftDestroy) X(cufftSetAutoAllocation) X(cufftSetStream) \
    X(cufftXtMakePlanMany) X(cufftSetWorkArea) X(cufftXtExec)
/* clang-format on */
LIBRARY(cufft, FUNCTIONS, "cuFFT", "libcufft.so.12", "libcufft.so.11");

/* All that a plan depends on. It is a map's key, so it has no padding. */
typedef struct {
    long long length, rows, from_parts, to_parts, is_double;
} Problem;

typedef struct {
    cufftHandle handle;
    size_t work_size;
} CufftPlan;

static bool check(cufftResult result, const char *function, Error *error)
{
    if (result != CUFFT_SUCCESS)
        fail(error, "%s failed with error %d; set TCH_CUDA_WITHOUT=cufft to do without it",
             function, (int)result);
    return !failed(error);
}

/* As DRIVER does. */
#define CUFFT(error, function, ...) \
    check(failed(error) ? CUFFT_SUCCESS : cufft.function(__VA_ARGS__), #function, error)

static int version(void)
{
    int number = 0;
    (void)cufft.cufftGetVersion(&number);
    return number / 1000 * 10000 + number % 1000;
}

/* Its state is the plans, by Problem. */
static void *start(Gpu *gpu, Error *error)
{
    return arena_copy(gpu->arena, &(Map){.arena = gpu->arena}, sizeof(Map));
}

const GpuLibrary cufft_gpu_library = {"cufft", &cufft_library, "Fourier transforms",
                                      version, 110000,         start};

static void release_plan(void *plan)
{
    (void)cufft.cufftDestroy(((CufftPlan *)plan)->handle);
}

static CufftPlan *new_plan(Gpu *gpu, Problem p, Error *error)
{
    static const cudaDataType types[2][2] = {{CUDA_R_32F, CUDA_C_32F}, {CUDA_R_64F, CUDA_C_64F}};
    const cudaDataType *by_parts = types[p.is_double];
    CufftPlan *plan = NEW(gpu->arena, CufftPlan);
    if (!CUFFT(error, cufftCreate, &plan->handle))
        return NULL;
    arena_defer(gpu->arena, release_plan, plan);
    CUFFT(error, cufftSetAutoAllocation, plan->handle, false);
    /* With no embeddings the rows are dense, and the strides are ignored. */
    CUFFT(error, cufftXtMakePlanMany, plan->handle, 1, &p.length, NULL, 1, 1,
          by_parts[p.from_parts - 1], NULL, 1, 1, by_parts[p.to_parts - 1], p.rows,
          &plan->work_size, by_parts[1]);
    return CUFFT(error, cufftSetStream, plan->handle, gpu->stream) ? plan : NULL;
}

static Fourier describe(const Call *call)
{
    const FftAttributes *a = call->attributes;
    const Tensor *x = call->inputs, *y = call->outputs;
    const int64_t *from = &x->sizes[x->rank - 2], *to = &y->sizes[y->rank - 2];
    int64_t length = fft_length(a, dim_of(from[0])).constant;
    return (Fourier){x->data,
                     y->data,
                     tensor_count(x) / (from[0] * from[1]),
                     length,
                     from[0],
                     to[0],
                     (int)from[1],
                     (int)to[1],
                     .sign = a->kind == FFT_FORWARD || a->kind == FFT_FROM_REAL ? -1 : 1,
                     .scale = fft_scale(a, length)};
}

static void *prepare_fft(const Call *call, Arena *arena)
{
    Gpu *gpu = gpu_of(call->device);
    Map *plans = tensor_count(call->inputs) ? gpu_library(gpu, &cufft_gpu_library) : NULL;
    if (!plans)
        return NULL;
    Fourier f = describe(call);
    Problem problem = {f.length, f.rows, f.from_parts, f.to_parts,
                       call->inputs->dtype == DTYPE_FLOAT64};
    CufftPlan *plan = map_get_bytes(plans, &problem, sizeof problem);
    if (!plan && (plan = new_plan(gpu, problem, call->error)))
        map_put_bytes(plans, &problem, sizeof problem, plan);
    return plan;
}

/* The input's copy, cuFFT's own room, and a result for an output that is not aligned. */
static size_t fft_workspace(const Call *call)
{
    const CufftPlan *plan = call->prepared;
    return plan ? queue_room(tensor_bytes(call->inputs)) + queue_room(plan->work_size) +
                      tensor_bytes(call->outputs)
                : 0;
}

static void run_fft(const Call *call)
{
    const CufftPlan *plan = call->prepared;
    const Tensor *x = call->inputs, *y = call->outputs;
    Fourier f = describe(call);
    if (!plan) {
        GPU_LAUNCH(call, "fft_sum", x->dtype, gpu_grid(call, tensor_count(y)), f);
        return;
    }
    f.y = call->workspace;
    GPU_LAUNCH(call, "fft_stage", x->dtype, gpu_grid(call, tensor_count(x)), f);
    char *work = (char *)call->workspace + queue_room(tensor_bytes(x));
    Tensor result = *y;
    if ((uintptr_t)y->data % (2 * (uintptr_t)dtype_size(y->dtype)))
        result.data = work + queue_room(plan->work_size);
    CUFFT(call->error, cufftSetWorkArea, plan->handle, work);
    CUFFT(call->error, cufftXtExec, plan->handle, f.y, result.data,
          f.sign < 0 ? CUFFT_FORWARD : CUFFT_INVERSE);
    if (result.data != y->data)
        gpu_copy_tensor(call, y, &result);
}

const GpuKernel fourier_gpu_kernels[] = {
    {1 << DTYPE_FLOAT32 | 1 << DTYPE_FLOAT64,
     {&op_fft,
      run_fft,
      fft_workspace,
      {LAYOUT_CONTIGUOUS},
      {LAYOUT_CONTIGUOUS},
      .prepare = prepare_fft}},
    {0},
};
