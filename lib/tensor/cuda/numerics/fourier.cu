/* Readies the input of cuFFT, or stands in for it. */
#include "tensor/cuda/kernel.cuh"
#include "tensor/cuda/numerics/fourier.h"

/* Whether the input is half a spectrum, and this point of it is its own mirror image. */
DEVICE bool is_lone(const Fourier &p, int64_t point)
{
    return p.to_parts == 1 && 2 * point % p.length == 0;
}

/* Scales it, and clears the imaginary parts that must be 0. */
template <typename T> DEVICE void stage(const Fourier &p)
{
    EACH_ITEM (i, p.rows * p.from * p.from_parts) {
        bool is_ignored = i % 2 && is_lone(p, i / 2 % p.from);
        ((T *)p.y)[i] = is_ignored ? 0 : ((const T *)p.x)[i] * (T)p.scale;
    }
}

/* By the definition, in O(n²). */
template <typename T> DEVICE void sum_waves(const Fourier &p)
{
    const double TURN = 6.283185307179586;
    EACH_ITEM (i, p.rows * p.to * p.to_parts) {
        int64_t row = i / p.to_parts / p.to, step = i / p.to_parts % p.to, phase = 0;
        const T *x = (const T *)p.x + row * p.from * p.from_parts;
        double sum = 0;
        for (int64_t j = 0; j < p.from; j++, x += p.from_parts, phase = (phase + step) % p.length) {
            double angle = p.sign * TURN * (double)phase / (double)p.length;
            double imaginary = p.from_parts == 2 && !is_lone(p, j) ? x[1] : 0;
            double term = i % p.to_parts ? x[0] * sin(angle) + imaginary * cos(angle)
                                         : x[0] * cos(angle) - imaginary * sin(angle);
            sum += p.to_parts == 1 && !is_lone(p, j) ? 2 * term : term;
        }
        ((T *)p.y)[i] = (T)(sum * p.scale);
    }
}

#define X(name, T)                               \
    KERNEL(fft_stage_##name, Fourier, MAX_BLOCK) \
    {                                            \
        stage<T>(p);                             \
    }                                            \
    KERNEL(fft_sum_##name, Fourier, MAX_BLOCK)   \
    {                                            \
        sum_waves<T>(p);                         \
    }
X(float32, float)
X(float64, double)
#undef X
