/* The parameters of the kernels that move elements, which know them only by their size. */
#pragma once

#include "tensor/cuda/loops.h"

enum { COPY_THREADS = 256, COPIES_PER_THREAD = 4, SIDE = 64 /* of a transposed tile */ };

typedef struct {
    Loops loops;
    Strided target, source;
} Copying;

/* The target is contiguous along a row, and the source along a column. */
typedef struct {
    Copying tiles; /* loop 0 goes along the rows, and loop 1 along the columns */
    int32_t width, height;
    int32_t target_pitch, source_pitch; /* from one row, or one column, to the next */
} Transposing;
