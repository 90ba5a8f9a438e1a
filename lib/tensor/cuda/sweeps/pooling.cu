/* Max and average pooling and their gradients. A thread gathers all that one item depends on. */
#include "tensor/cuda/kernel.cuh"
#include "tensor/cuda/sweeps/pooling.h"

#include <math.h>

/* Where an item lies. */
struct Spot {
    int64_t sample;
    int at[POOLING_AXES], unit;
};

DEVICE Spot spot_of(const Pooling &p, int64_t item)
{
    int64_t sample =
        item < MAX_SPAN ? extent_divide((uint32_t)item, p.image) : item / p.image.length;
    int rest = (int)(item - sample * p.image.length), pixel = extent_divide(rest, p.units);
    int row = extent_divide(pixel, p.columns), plane = extent_divide(row, p.rows);
    return {sample,
            {plane, row - plane * (int)p.rows.length, pixel - row * (int)p.columns.length},
            rest - pixel * (int)p.units.length};
}

/* The spot's first unit in the source, whose images have this many pixels. */
DEVICE int64_t source_offset(const Pooling &p, Spot spot, int pixels)
{
    return spot.sample * (pixels * (int)p.units.length) + spot.unit;
}

/* ---- Windows ---- */

/* The taps from `first` to `end` lie inside the input. Tap 0 would lie at `start`. */
struct Span {
    int start, first, end;
};

DEVICE Span span_of(const PoolingAxis &axis, int output)
{
    int start = output * (int)axis.stride.length - axis.before, up = (int)axis.dilation.length - 1;
    int first = start < 0 ? extent_divide(up - start, axis.dilation) : 0;
    int end = start < axis.input ? extent_divide(axis.input - start + up, axis.dilation) : 0;
    return {start, first, end < axis.size ? end : axis.size};
}

DEVICE int tap_of(const Pooling &p, int d, int h, int w)
{
    return (d * p.axes[1].size + h) * p.axes[2].size + w;
}

/* The part of one window that lies inside the input. */
struct Patch {
    Span spans[POOLING_AXES];
};

DEVICE Patch patch_of(const Pooling &p, Spot spot)
{
    return {{span_of(p.axes[0], spot.at[0]), span_of(p.axes[1], spot.at[1]),
             span_of(p.axes[2], spot.at[2])}};
}

DEVICE int pixel_of(const Pooling &p, Patch patch, int d, int h, int w)
{
    int taps[] = {d, h, w}, pixel = 0;
#pragma unroll
    for (int i = 0; i < POOLING_AXES; i++)
        pixel = pixel * p.axes[i].input + patch.spans[i].start +
                taps[i] * (int)p.axes[i].dilation.length;
    return pixel;
}

DEVICE int input_pixels(const Pooling &p)
{
    return p.axes[0].input * p.axes[1].input * p.axes[2].input;
}

/* Calls visit(unit of x, tap) for the window of an output's spot, in order. */
template <typename Unit, typename Visit>
DEVICE void each_tap(const Pooling &p, Spot spot, Visit visit)
{
    enum { AHEAD = 3 }; /* loads in flight: a row of the commonest window */
    const Unit *x = (const Unit *)p.source + source_offset(p, spot, input_pixels(p));
    Patch patch = patch_of(p, spot);
    const Span *spans = patch.spans;
    for (int d = spans[0].first; d < spans[0].end; d++)
        for (int h = spans[1].first; h < spans[1].end; h++)
            for (int w = spans[2].first; w < spans[2].end; w += AHEAD) {
                Unit units[AHEAD];
#pragma unroll
                for (int i = 0; i < AHEAD; i++)
                    if (w + i < spans[2].end)
                        units[i] = x[pixel_of(p, patch, d, h, w + i) * (int)p.units.length];
#pragma unroll
                for (int i = 0; i < AHEAD; i++)
                    if (w + i < spans[2].end)
                        visit(units[i], tap_of(p, d, h, w + i));
            }
}

/* Calls visit(output, tap) for each window that covers this input position, in order. */
template <typename Visit> DEVICE void each_cover(const PoolingAxis &axis, int input, Visit visit)
{
    int stride = (int)axis.stride.length, dilation = (int)axis.dilation.length;
    int padded = input + axis.before, beyond = padded - (axis.size - 1) * dilation;
    int last = extent_divide(padded, axis.stride);
    for (int output = beyond > 0 ? extent_divide(beyond + stride - 1, axis.stride) : 0;
         output <= last && output < axis.output; output++) {
        int distance = padded - output * stride, tap = extent_divide(distance, axis.dilation);
        if (tap * dilation == distance)
            visit(output, tap);
    }
}

/* Calls visit(offset in dy, output's spot, tap) for the windows that cover an input's spot. */
template <typename Visit> DEVICE void each_window(const Pooling &p, Spot spot, Visit visit)
{
    const PoolingAxis *axes = p.axes;
    int64_t image = source_offset(p, spot, axes[0].output * axes[1].output * axes[2].output);
    each_cover(axes[0], spot.at[0], [&](int plane, int d) {
        each_cover(axes[1], spot.at[1], [&](int row, int h) {
            each_cover(axes[2], spot.at[2], [&](int column, int w) {
                int pixel = (plane * axes[1].output + row) * axes[2].output + column;
                visit(image + pixel * (int)p.units.length,
                      Spot{spot.sample, {plane, row, column}, spot.unit}, tap_of(p, d, h, w));
            });
        });
    });
}

template <typename T, int COUNT>
DEVICE void store(void *result, int64_t item, const Wide<T> (&numbers)[COUNT])
{
    Pack<T, COUNT> unit;
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        unit.at[i] = narrow<T>(numbers[i]);
    ((Pack<T, COUNT> *)result)[item] = unit;
}

/* ---- Maxima ---- */

/* The largest of a window, and which of its taps that is: the first, or the last NaN. */
template <typename T, int COUNT>
DEVICE void find_largest(const Pooling &p, Spot spot, Wide<T> (&best)[COUNT], int (&taps)[COUNT])
{
    Patch patch = patch_of(p, spot);
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        best[i] = -INFINITY;
        taps[i] = tap_of(p, patch.spans[0].first, patch.spans[1].first, patch.spans[2].first);
    }
    each_tap<Pack<T, COUNT>>(p, spot, [&](Pack<T, COUNT> unit, int tap) {
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            Wide<T> x = widen(unit.at[i]);
            bool wins = x > best[i] || x != x;
            best[i] = wins ? x : best[i];
            taps[i] = wins ? tap : taps[i];
        }
    });
}

template <typename T, int COUNT, typename Tap> DEVICE void max_pool(const Pooling &p)
{
    EACH_ITEM (item, p.items) {
        Wide<T> best[COUNT];
        int taps[COUNT];
        find_largest<T>(p, spot_of(p, item), best, taps);
        Pack<Tap, COUNT> winners;
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            winners.at[i] = (Tap)taps[i];
        if (p.result)
            store<T>(p.result, item, best);
        else
            ((Pack<Tap, COUNT> *)p.winners)[item] = winners;
    }
}

template <typename T> DEVICE void max_pool_indices(const Pooling &p)
{
    EACH_ITEM (item, p.items) {
        Spot spot = spot_of(p, item);
        Wide<T> best[1];
        int tap[1], height = p.axes[1].size, width = p.axes[2].size;
        find_largest<T>(p, spot, best, tap);
        int row = *tap / width;
        /* A dilated window may miss the input, and its index must still be in range. */
        ((int64_t *)p.result)[item] =
            pixel_of(p, patch_of(p, spot), row / height, row % height, *tap % width) %
            input_pixels(p);
    }
}

template <typename T, int COUNT, typename Tap> DEVICE void max_pool_gradient(const Pooling &p)
{
    EACH_ITEM (item, p.items) {
        Wide<T> sums[COUNT] = {};
        each_window(p, spot_of(p, item), [&](int64_t offset, Spot, int tap) {
            Pack<Tap, COUNT> winners = ((const Pack<Tap, COUNT> *)p.winners)[offset];
            Pack<T, COUNT> dy = ((const Pack<T, COUNT> *)p.source)[offset];
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                sums[i] += winners.at[i] == tap ? widen(dy.at[i]) : 0;
        });
        store<T>(p.result, item, sums);
    }
}

/* ---- Averages ---- */

/* What an output's sum is divided by. */
DEVICE int area_of(const Pooling &p, Spot spot)
{
    int area = 1;
#pragma unroll
    for (int i = 0; i < POOLING_AXES; i++) {
        const PoolingAxis &axis = p.axes[i];
        Span span = span_of(axis, spot.at[i]);
        int room = axis.input + axis.after - span.start;
        int padded = room < axis.size ? room : axis.size;
        area *= p.count_include_pad ? padded : span.end > span.first ? span.end - span.first : 0;
    }
    return area;
}

template <typename T, int COUNT> DEVICE void avg_pool(const Pooling &p)
{
    EACH_ITEM (item, p.items) {
        Spot spot = spot_of(p, item);
        Wide<T> sums[COUNT] = {}, area = (Wide<T>)area_of(p, spot);
        each_tap<Pack<T, COUNT>>(p, spot, [&](Pack<T, COUNT> unit, int) {
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                sums[i] += widen(unit.at[i]);
        });
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            sums[i] /= area;
        store<T>(p.result, item, sums);
    }
}

template <typename T, int COUNT> DEVICE void avg_pool_gradient(const Pooling &p)
{
    EACH_ITEM (item, p.items) {
        Wide<T> sums[COUNT] = {};
        each_window(p, spot_of(p, item), [&](int64_t offset, Spot output, int) {
            Pack<T, COUNT> dy = ((const Pack<T, COUNT> *)p.source)[offset];
            Wide<T> area = (Wide<T>)area_of(p, output);
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                sums[i] += widen(dy.at[i]) / area;
        });
        store<T>(p.result, item, sums);
    }
}

#define POOLING_KERNEL(function, suffix, ...)             \
    KERNEL(function##_##suffix, Pooling, POOLING_THREADS) \
    {                                                     \
        function<__VA_ARGS__>(p);                         \
    }
#define POOLING_KERNELS(suffix, T, COUNT, Tap)               \
    POOLING_KERNEL(max_pool, suffix, T, COUNT, Tap)          \
    POOLING_KERNEL(max_pool_gradient, suffix, T, COUNT, Tap) \
    POOLING_KERNEL(avg_pool, suffix, T, COUNT)               \
    POOLING_KERNEL(avg_pool_gradient, suffix, T, COUNT)
#define X(name, T)                                                     \
    POOLING_KERNELS(name, T, 1, int)                                   \
    POOLING_KERNELS(wide_##name, T, POOLING_WIDE / sizeof(T), uint8_t) \
    POOLING_KERNEL(max_pool_indices, name, T)
FLOAT_TYPES(X)
#undef X
