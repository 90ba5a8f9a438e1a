/* The op of Fourier transforms. */
#pragma once

#include "base/fft.h"
#include "tensor/op.h"

/* What the sums are divided by. */
typedef enum { FFT_BY_ONE, FFT_BY_ROOT, FFT_BY_LENGTH } FftDivisor;

typedef struct {
    FftKind kind;
    FftDivisor divisor;
    bool odd; /* the length of an FFT_TO_REAL, which its input does not tell; else false */
} FftAttributes;

/* (x), of float32 or float64: [..., points, parts] -> the same. As in ONNX, a real signal has one
 * part and a complex one two. */
extern const Op op_fft;

/* The length of the transform that takes this many points. */
Dim fft_length(const FftAttributes *a, Dim points);
/* One over the divisor. */
double fft_scale(const FftAttributes *a, int64_t length);
