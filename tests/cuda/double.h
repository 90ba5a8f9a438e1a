/* What the false driver, libcuda.so.1, offers to the doubles of NVIDIA's other libraries.
 *
 * double.mk links tests/cuda/cublas*.c, cudnn*.c, nvrtc*.c and nccl.c into a library each, with the
 * false driver and internal.a. Their functions are exported unless static. A double ends the
 * process at any misuse, so that no fallback can hide it.
 *
 * To cuModuleLoadData, machine code is the bytes of a shared object for the host. The command
 *
 *     DOUBLE_COMPILER " -o kernel.so kernel.cu"
 *
 * makes one; double.mk defines that string for nvrtc*.c. It reads shim/tensor/cuda/intrinsics.cuh
 * before the source, and the kernels that can be found are those that begin with its KERNEL. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(default)

/* Prints the message and aborts. */
_Noreturn void double_die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Begins a function that needs a current context, and writes its name in the log of calls. False
 * if this is the call that the test wants to fail. */
bool double_enter(const char *function);
/* While the GPU is hidden every such function fails, unlogged. This is for the time spent in one of
 * NVIDIA's real libraries, which would take the doubles for its own kin. */
void double_hide(bool hides);

/* Queues `run` on a copy of the job. It runs when something waits for it, or at each replay if the
 * stream is being captured, so the job must point at nothing but device memory. That memory can be
 * touched only from inside such a function. */
void double_enqueue(CUstream stream, void (*run)(const void *job), const void *job, size_t size);

/* Whether any stream is being captured. */
bool double_is_capturing(void);

/* Dies, naming `what`, unless the bytes lie within one allocation on the device. */
void double_check_range(const void *start, size_t size, const char *what);

/* Defines a function that must be found and never called. The label keeps its name from the
 * prototypes and macros of NVIDIA's headers. */
#define DOUBLE_UNUSED(name)                                                         \
    __attribute__((visibility("default"))) void unused_##name(void) __asm__(#name); \
    void unused_##name(void)                                                        \
    {                                                                               \
        double_die("%s has no double", #name);                                      \
    }

#pragma GCC visibility pop
