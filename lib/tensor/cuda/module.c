/* The module's entry points: they open a GPU, or describe what the machine has. */
#include "gpu_list.h"
#include "interface.h"
#include "tensor/cuda/parts.h"

#define EXPORTED __attribute__((visibility("default")))

enum { OLDEST_ARCHITECTURE = 80 };

#define X(name) extern const GpuKernel name##_gpu_kernels[];
GPU_FAMILIES(X)
#undef X

#define X(name) name##_gpu_kernels,
static const GpuKernel *const families[] = {GPU_FAMILIES(X) NULL};
#undef X

/* By name, since the program and the module each have their own copy of an op. */
static const Kernel *find_kernel(const Device *device, const Op *op, DType dtype)
{
    for (const GpuKernel *const *family = families; *family; family++)
        for (const GpuKernel *row = *family; row->dtypes; row++)
            if (row->dtypes & 1u << dtype && text_equal(row->kernel.op->name, op->name))
                return &row->kernel;
    return NULL;
}

static int attribute(const Gpu *gpu, CUdevice_attribute which, Error *error)
{
    int value = 0;
    DRIVER(error, cuDeviceGetAttribute, &value, which, gpu->handle);
    return value;
}

/* Fills in what is known of a GPU before it is opened, and checks that it is recent enough. */
static bool identify(Arena *arena, Gpu *gpu, int index, Error *error)
{
    char model[256] = "";
    DRIVER(error, cuDeviceGet, &gpu->handle, index);
    DRIVER(error, cuDeviceGetName, model, sizeof model - 1, gpu->handle);
    gpu->device = (Device){text_format(arena, "cuda:%d", index), text_copy(arena, model),
                           find_kernel, gpu_allocate, &gpu_queue};
    gpu->processors = attribute(gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, error);
    gpu->architecture = 10 * attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, error) +
                        attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, error);
    if (gpu->architecture < OLDEST_ARCHITECTURE)
        fail(error,
             "the %s has compute capability %d.%d, and tch needs %d.0 (Ampere) or later; use a "
             "newer GPU, or --device cpu",
             model, gpu->architecture / 10, gpu->architecture % 10, OLDEST_ARCHITECTURE / 10);
    return !failed(error);
}

static void close_gpu(void *resource)
{
    Gpu *gpu = resource;
    if (gpu->stream)
        DRIVER_RELEASE(cuStreamSynchronize, gpu->stream);
    arena_free(gpu->arena);
    DRIVER_RELEASE(cuDevicePrimaryCtxRelease, gpu->handle);
}

/* The primary context is the one that NVIDIA's libraries use. */
static bool start_gpu(Arena *arena, Gpu *gpu, Error *error)
{
    if (!DRIVER(error, cuDevicePrimaryCtxRetain, &gpu->context, gpu->handle))
        return error_prefix(error, "the GPU may be full, or kept for another process");
    gpu->arena = arena_new();
    arena_defer(arena, close_gpu, gpu);
    gpu->functions = gpu->libraries = (Map){.arena = gpu->arena};
    DRIVER(error, cuCtxSetCurrent, gpu->context);
    gpu->stream = gpu_new_stream(gpu->arena, error);
    gpu->transfers = transfers_new(gpu, error);
    gpu->faults = faults_new(gpu, error);
    return !failed(error);
}

EXPORTED uint32_t tch_cuda_interface(void)
{
    return INTERFACE_CHECKSUM;
}

EXPORTED const Device *tch_cuda_open(Arena *arena, GpuChoice choice, Listener *listener,
                                     bool *is_present, Error *error)
{
    int count = driver_start(is_present, error);
    if (choice.index >= count) {
        fail(error, "this machine has %d GPU%s, numbered from 0; see tch devices", count,
             count == 1 ? "" : "s");
        return NULL;
    }
    int index = (choice.index + choice.turn) % count;
    Gpu *gpu = NEW(arena, Gpu);
    gpu->listener = listener;
    return identify(arena, gpu, index, error) && start_gpu(arena, gpu, error) ? &gpu->device : NULL;
}

EXPORTED bool tch_cuda_enter(const Device *device, Error *error)
{
    return DRIVER(error, cuCtxSetCurrent, gpu_of(device)->context);
}

static GpuPart describe_gpu(Arena *arena, int index)
{
    Gpu gpu = {0};
    Error fault = {0};
    size_t memory = 0;
    identify(arena, &gpu, index, &fault);
    DRIVER(&(Error){0}, cuDeviceTotalMem, &memory, gpu.handle);
    return (GpuPart){gpu.device.name,
                     text_format(arena, "%s, %.1f GiB, compute capability %d.%d",
                                 gpu.device.variant, (double)memory / (1 << 30),
                                 gpu.architecture / 10, gpu.architecture % 10),
                     failed(&fault) ? text_copy(arena, fault.message) : NULL};
}

static const char *cuda_version(Arena *arena, int version)
{
    return version ? text_format(arena, "CUDA %d.%d", version / 1000, version % 1000 / 10) : NULL;
}

EXPORTED void tch_cuda_survey(Arena *arena, GpuSurvey *survey)
{
    Error fault = {0};
    for (int i = 0, count = driver_start(&(bool){false}, &fault); i < count; i++)
        LIST_PUSH(arena, &survey->gpus, describe_gpu(arena, i));
    survey->problem = failed(&fault) ? text_copy(arena, fault.message) : NULL;
    LIST_PUSH(arena, &survey->software, (GpuPart){"module", cuda_version(arena, CUDA_VERSION)});
    LIST_PUSH(arena, &survey->software, (GpuPart){"driver", cuda_version(arena, driver_version())});
    libraries_survey(arena, survey);
}
