/* What the module libtch-fft.so gives: pocketfft, built once for each variant of the kernels. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* It transforms `lanes` signals at once. A cell holds one number of each, and a complex point is
 * two cells. A real signal of n cells and its spectrum take the same room: r0, r1, i1, r2, ...,
 * without the imaginary parts that must be 0. */
typedef struct {
    int lanes;
    size_t cell_size;
    /* NULL without memory. A plan never changes, so threads may share it. */
    void *(*plan)(size_t length, bool is_real);
    void (*forget)(void *plan);
    /* In place, on cells that are aligned to their size. False without memory. */
    bool (*run)(const void *plan, void *cells, bool is_forward, double scale);
} FftEngine;

#if defined(__x86_64__)
#define FFT_ENGINES(X) \
    X(tch_fft_plain) X(tch_fft_float64) X(tch_fft_avx2) X(tch_fft_avx512) X(tch_fft_avx_float64)
#elif defined(__aarch64__)
#define FFT_ENGINES(X) X(tch_fft_plain) X(tch_fft_float64) X(tch_fft_neon)
#else
#define FFT_ENGINES(X) X(tch_fft_plain) X(tch_fft_float64)
#endif

#define FFT_ENGINE_DECLARATION(name) \
    __attribute__((visibility("default"))) const FftEngine *name(void);
FFT_ENGINES(FFT_ENGINE_DECLARATION)
