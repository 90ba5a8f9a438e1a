/* Finds the functions of the .cu files, and launches them. */
#include "tensor/cuda/gpu.h"

#include <stdio.h>

/* One fatbin for each .cu file, ended by NULL. The build writes it. */
extern const void *const gpu_images[];

Grid gpu_grid(const Call *call, int64_t count)
{
    /* A processor holds eight such blocks at once. Several rounds of them even out the last one. */
    enum { THREADS = 256, BLOCKS_PER_PROCESSOR = 32 };
    int64_t most = (int64_t)gpu_of(call->device)->processors * BLOCKS_PER_PROCESSOR;
    return (Grid){min_i64(ceil_div(count, THREADS), most), THREADS};
}

static void release_module(void *module)
{
    DRIVER_RELEASE(cuModuleUnload, module);
}

CUmodule gpu_load(Gpu *gpu, const void *image, Error *error)
{
    CUmodule module = NULL;
    CUresult result = failed(error) ? CUDA_ERROR_UNKNOWN : driver.cuModuleLoadData(&module, image);
    /* Only machine code runs on a driver of an earlier minor version than the toolkit's. */
    if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
        fail(error,
             "the driver is too old to compile tch's kernels for the %s; install one for CUDA "
             "%d.%d, or build tch with sm_%d in CUDA_TARGETS",
             gpu->device.variant, CUDA_VERSION / 1000, CUDA_VERSION % 1000 / 10, gpu->architecture);
    if (!driver_check(result, "cuModuleLoadData", error))
        return NULL;
    arena_defer(gpu->arena, release_module, module);
    return module;
}

/* Images are loaded one by one, until one of them has the symbol. */
static CUfunction search(Gpu *gpu, const char *symbol, Error *error)
{
    for (int i = 0; gpu_images[i]; i++) {
        CUmodule module =
            i < gpu->modules.count ? gpu->modules.items[i] : gpu_load(gpu, gpu_images[i], error);
        if (!module)
            return NULL;
        if (i == gpu->modules.count)
            LIST_PUSH(gpu->arena, &gpu->modules, module);
        CUfunction function;
        CUresult result = driver.cuModuleGetFunction(&function, module, symbol);
        if (result != CUDA_ERROR_NOT_FOUND)
            return driver_check(result, "cuModuleGetFunction", error) ? function : NULL;
    }
    fail(error, "libtch-cuda.so has no kernel called %s", symbol);
    return NULL;
}

CUfunction gpu_function(const Call *call, const char *name, DType dtype)
{
    Gpu *gpu = gpu_of(call->device);
    char symbol[128];
    snprintf(symbol, sizeof symbol, "%s%s%s", name, dtype == DTYPE_COUNT ? "" : "_",
             dtype == DTYPE_COUNT ? "" : dtype_names[dtype]);
    CUfunction function = map_get(&gpu->functions, symbol);
    if (!function && (function = search(gpu, symbol, call->error)))
        map_put(&gpu->functions, symbol, function);
    return function;
}

void gpu_launch(const Call *call, CUfunction function, Grid grid, const void *parameters,
                size_t size)
{
    void *packed[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, (void *)parameters,
                      CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    /* A buffer has its size checked. Past the old limit, only a list is known to work. */
    enum { LONGEST_BUFFER = 4096 };
    void *list[] = {(void *)parameters};
    bool is_listed = size > LONGEST_BUFFER;
    if (grid.blocks > INT32_MAX)
        fail(call->error, "a tensor is too large for one launch on a GPU; use smaller batches");
    if (grid.blocks)
        DRIVER(call->error, cuLaunchKernel, function, (unsigned)grid.blocks, 1, 1,
               (unsigned)grid.threads, 1, 1, 0, gpu_of(call->device)->stream,
               is_listed ? list : NULL, is_listed ? NULL : packed);
}
