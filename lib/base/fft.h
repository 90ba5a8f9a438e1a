/* Discrete Fourier transforms of any length, in O(n log n), by pocketfft. */
#pragma once

#include "base/arena.h"
#include "base/pocketfft/engine.h"

typedef enum {
    FFT_FORWARD,   /* n points to n, with a negative exponent */
    FFT_BACKWARD,  /* the same with a positive one */
    FFT_FROM_REAL, /* forward, from n numbers to the first n / 2 + 1 points */
    FFT_TO_REAL,   /* backward, from those; it ignores the imaginary parts that must be 0 */
} FftKind;

/* One transform. It never changes, so threads may share it. */
typedef struct {
    const FftEngine *engine;
    void *plan;
    FftKind kind;
    int64_t length;
    size_t size;                /* the bytes of cells that it works in */
    size_t input_at, output_at; /* where in those its input goes, and its result is left */
} Fft;

/* `variant` is one of the CPU kernels'; "plain" and "float64" have one lane, and on x86-64
 * "avx_float64" has four. NULL on error. */
const Fft *fft_new(Arena *arena, const char *variant, FftKind kind, int64_t length, Error *error);
/* Transforms the cells in place, and multiplies them by `scale`. False without memory. */
bool fft_run(const Fft *fft, void *cells, double scale);
