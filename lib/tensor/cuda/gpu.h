/* The CUDA device, as its kernels' host code sees it.
 *
 * A family of kernels is three files in one of the folders here: NAME.cu runs on the GPU, NAME.c
 * lists the family's rows and launches them, and NAME.h has the parameters that the two share. The
 * build finds each `const GpuKernel NAME_gpu_kernels[]`, and each
 * `const GpuLibrary NAME_gpu_library`.
 *
 * A kernel's `run` may be recorded in a CUDA graph. So it only queues work on the GPU's stream,
 * the same work whenever the addresses are the same, and never allocates or waits. Only linear
 * algebra is never recorded. */
#pragma once

#include "base/map.h"
#include "tensor/cuda/driver.h"
#include "tensor/cuda/fault.h"
#include "tensor/device.h"
#include "tensor/ops/lowered.h"

typedef struct Transfers Transfers;
typedef struct Faults Faults;

typedef struct {
    Device device;
    Arena *arena; /* freed while the GPU is still open */
    Listener *listener;
    CUdevice handle;
    CUcontext context;
    CUstream stream;
    int architecture; /* 90 for compute capability 9.0 */
    int processors;   /* streaming multiprocessors */
    size_t allocated; /* bytes */
    LIST(CUmodule) modules;
    Map functions, libraries;
    Transfers *transfers;
    Faults *faults;
} Gpu;

static inline Gpu *gpu_of(const Device *device)
{
    return (Gpu *)device;
}

/* ---- Tables of kernels ---- */

/* Sets of dtypes. */
enum {
    GPU_HALVES = 1 << DTYPE_FLOAT16 | 1 << DTYPE_BFLOAT16,
    GPU_FLOATS = GPU_HALVES | 1 << DTYPE_FLOAT32 | 1 << DTYPE_FLOAT64,
    GPU_ANY = (1 << DTYPE_COUNT) - 1,
};

/* A table is ended by {0}. */
typedef struct {
    unsigned dtypes;
    Kernel kernel;
} GpuKernel;

/* ---- Launching ---- */

/* Grids and blocks have one dimension. A launch of no blocks does nothing. */
typedef struct {
    int64_t blocks;
    int threads;
} Grid;

/* For a kernel that goes over `count` items with EACH_ITEM: enough blocks to fill the GPU. */
Grid gpu_grid(const Call *call, int64_t count);

/* The function of a .cu file called NAME_DTYPE, or just NAME for DTYPE_COUNT; NULL on error. */
CUfunction gpu_function(const Call *call, const char *name, DType dtype);
/* Every kernel is launched through this, and takes one struct. It does nothing after an error. */
void gpu_launch(const Call *call, CUfunction function, Grid grid, const void *parameters,
                size_t size);
#define GPU_LAUNCH(call, name, dtype, grid, parameters) \
    gpu_launch(call, gpu_function(call, name, dtype), grid, &(parameters), sizeof(parameters))

/* Queues a copy between any strides, with the source broadcast. It is slow if dtypes differ. */
void gpu_copy_tensor(const Call *call, const Tensor *target, const Tensor *source);

/* Loads machine code or PTX for as long as the GPU is open; NULL on error. */
CUmodule gpu_load(Gpu *gpu, const void *image, Error *error);

/* What a kernel passes to check_index. `complain` will word the error, as fail_index does. */
FaultSite gpu_fault_site(const Call *call, bool (*complain)(Error *, int64_t index, int64_t size));
/* The same for op_check, whose error is its requirement. */
FaultSite gpu_requirement_site(const Call *call, const char *requirement);

/* ---- NVIDIA's libraries. Kernels of our own stand in for most. ---- */

typedef struct {
    const char *key; /* by which TCH_CUDA_WITHOUT turns it off */
    Library *library;
    const char *purpose;  /* what is slower without it: "convolutions"; or NULL */
    int (*version)(void); /* 10000 * major + 100 * minor + patch */
    int oldest;           /* the first version that will do */
    /* Makes what the library needs for one GPU, in its arena; NULL on error. */
    void *(*start)(Gpu *gpu, Error *error);
} GpuLibrary;

/* What `start` made. NULL when the library cannot be used, which the listener is told once. */
void *gpu_library(Gpu *gpu, const GpuLibrary *library);
/* The same for one that nothing stands in for, so that NULL is an error. */
void *gpu_needed_library(Gpu *gpu, const GpuLibrary *library, Error *error);
