/* What fourier.c and fourier.cu share. */
#pragma once

#include <stdint.h>

typedef struct {
    const void *x; /* [rows, from, from_parts] */
    void *y;       /* the same when staging, and else [rows, to, to_parts] */
    int64_t rows, length, from, to;
    int from_parts, to_parts;
    double sign, scale;
} Fourier;
