/* Max pooling of bytes, across the channels of channels-last images. */
#include "tensor/cpu/integer/families.h"
#include "tensor/geometry.h"

/* With a fixed count, compilers make vector code of this. */
INLINE void keep_larger(uint8_t *restrict best, const uint8_t *restrict x, int64_t count)
{
    for (int64_t c = 0; c < count; c++)
        best[c] = best[c] > x[c] ? best[c] : x[c];
}

/* Takes in the window's pixels along `axes` and those after it, from the line or plane `x`. */
static void visit(uint8_t *best, const uint8_t *x, const Axis *axis, const int64_t *position,
                  const int64_t *steps, int axes, int64_t channels)
{
    for (int64_t i = 0; i < axis->size; i++) {
        int64_t at = *position * axis->stride - axis->before + i * axis->dilation, c = 0;
        if (at < 0 || at >= axis->input)
            continue;
        const uint8_t *part = x + at * *steps;
        if (axes > 1) {
            visit(best, part, axis + 1, position + 1, steps + 1, axes - 1, channels);
            continue;
        }
        for (; c + VECTOR_BYTES / 2 <= channels; c += VECTOR_BYTES / 2)
            keep_larger(best + c, part + c, VECTOR_BYTES / 2);
        keep_larger(best + c, part + c, channels - c);
    }
}

static void pool_lines(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    const Call *call = job;
    const Tensor *x = call->inputs;
    const Window *window = &((const PoolAttributes *)call->attributes)->window;
    const Geometry geometry = geometry_of(window, x, call->outputs);
    const Axis *axes = geometry.axes;
    int64_t channels = x->sizes[1], line = axes[2].input * channels;
    const int64_t steps[] = {axes[1].input * line, line, channels};
    int skipped = MAX_SPATIAL_RANK - window->size.count;
    for (int64_t row = first; row < end; row++) {
        int64_t plane = row / axes[1].output, sample = plane / axes[0].output;
        int64_t position[] = {plane % axes[0].output, row % axes[1].output, 0};
        uint8_t *best = tensor_at(call->outputs, row * axes[2].output * channels);
        const uint8_t *image = tensor_at(x, sample * axes[0].input * steps[0]);
        memset(best, 0, (size_t)(axes[2].output * channels));
        for (; position[2] < axes[2].output; position[2]++, best += channels)
            visit(best, image, axes + skipped, position + skipped, steps + skipped,
                  window->size.count, channels);
    }
}

static void run_byte_max_pool(const Call *call)
{
    const Tensor *y = call->outputs;
    int64_t line = y->sizes[1] * y->sizes[y->rank - 1];
    pool_run_ranges(call->pool, tensor_count(y) / line, line, pool_lines, call);
}

const Kernel KERNELS(byte_pool)[] = {
    {KERNEL(byte_max_pool, run_byte_max_pool), NULL, {CHANNELS_LAST}, {CHANNELS_LAST}},
    {0},
};
