/* The CPU device. The kernels in this folder serve every dtype and instruction set; they reach
 * vector code through a Variant, which is one build of the folder kernels/. */
#pragma once

#include "tensor/device.h"
#include "tensor/ops/lowered.h"

/* y[i] = f(x[0][i], ...) on contiguous elements. `y` may be one of the operands. */
typedef void Loop(void *y, const void *const *x, int64_t count);

/* A block of 4-byte elements: target[j * target_step + i] = source[i * source_step + j]. */
typedef struct {
    void *target;
    const void *source;
    int64_t target_step, source_step;
    int64_t rows, columns; /* of the source */
} Transposition;

/* What the shared kernels borrow. */
typedef struct {
    Loop *loops[SCALAR_COUNT]; /* on float32; NULL where the formula must do */
    Loop *to_float32[DTYPE_COUNT], *from_float32[DTYPE_COUNT]; /* NULL for most */
    void (*transpose)(const Transposition *block);
    /* Numbers in [0, 1), each a function of the key and its counter. */
    void (*fill_random)(float *numbers, uint64_t key, uint64_t first_counter, int64_t count);
    /* Does nothing but multiply-adds in registers, and gives the number of FLOPs. */
    double (*spin)(int64_t rounds);
} Routines;

typedef struct {
    const Kernel *const *families; /* each ended by a kernel with no op; the list, by NULL */
    const Routines *routines;
} Variant;

typedef struct {
    Device device;
    const Variant *variant;
} Cpu;

static inline const Routines *cpu_routines(const Device *device)
{
    return ((const Cpu *)device)->variant->routines;
}

/* The vector loop between these dtypes; or NULL. */
static inline Loop *cpu_conversion(const Device *device, DType from, DType to)
{
    const Routines *routines = cpu_routines(device);
    if (to == DTYPE_FLOAT32)
        return routines->to_float32[from];
    return from == DTYPE_FLOAT32 ? routines->from_float32[to] : NULL;
}

extern const Kernel copy_kernels[], create_kernels[], chain_kernels[], index_kernels[],
    order_kernels[], reduce_kernels[], collective_kernels[];

/* tensor_copy, on all the workers. */
void cpu_copy(const Call *call, const Tensor *target, const Tensor *source);

/* The dtype in which arithmetic on `dtype` is done: float32, float64 or int64. */
DType cpu_working_dtype(DType dtype);
Loop *cpu_loop(const Device *device, Scalar function, DType working_dtype);

/* The float64 matmul, or NULL where OpenBLAS is not installed. */
const Kernel *blas_matmul_kernel(void);
