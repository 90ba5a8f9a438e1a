/* Compiles kernels while the program runs, by NVRTC. */
#pragma once

#include "tensor/cuda/gpu.h"

typedef struct Compiler Compiler;

/* NULL when NVRTC cannot be used. */
Compiler *compiler_of(Gpu *gpu);
/* The loaded machine code of a source, which may include tensor/cuda/chains/generated.cuh. It comes
 * from memory or the disk if it has been compiled before. NULL on error; and NULL without one if
 * NVRTC refuses the source, which the listener is told. */
CUmodule compiler_load(Compiler *compiler, const char *source, Error *error);
