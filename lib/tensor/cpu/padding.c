/* Copies images into their borders, a row at a time. */
#include "tensor/cpu/padding.h"

#include <string.h>

enum { RANK = MAX_SPATIAL_RANK };

Padding padding_measure(Padding padding)
{
    padding.sample_step = padding.channels;
    for (int i = RANK - 1; i >= 0; i--) {
        padding.steps[i] = padding.sample_step;
        padding.sample_step *= padding.before[i] + padding.sizes[i] + padding.after[i];
    }
    return padding;
}

Padding padding_of(const Tensor *images)
{
    Padding padding = {images->data, images->sizes[0], images->sizes[1], dtype_size(images->dtype)};
    for (int i = 0; i < RANK; i++)
        padding.sizes[i] = images->rank - RANK + i < 2 ? 1 : images->sizes[images->rank - RANK + i];
    return padding_measure(padding);
}

Padding padding_for_window(const Tensor *images, const Geometry *geometry)
{
    Padding padding = padding_of(images);
    for (int i = 0; i < RANK; i++) {
        padding.before[i] = geometry->axes[i].before;
        padding.after[i] = geometry->axes[i].after;
    }
    return padding_measure(padding);
}

size_t padding_size(const Padding *padding)
{
    int64_t extra = padding->slack;
    for (int i = 0; i < RANK; i++)
        extra += padding->before[i] + padding->after[i];
    int64_t size = padding->batch * padding->sample_step * padding->element_size + padding->slack;
    return extra ? (size_t)round_up(size, BUFFER_ALIGNMENT) : 0;
}

typedef struct {
    const Padding *padding;
    char *target;
} Copy;

static void pad_rows(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    const Copy *copy = job;
    const Padding *p = copy->padding;
    int64_t height = p->steps[0] / p->steps[1], planes = p->sample_step / p->steps[0];
    int64_t pixel = p->channels * p->element_size, line = p->steps[1] * p->element_size;
    int64_t left = p->before[2] * pixel, middle = p->sizes[2] * pixel;
    for (int64_t row = first; row < end; row++) {
        int64_t h = row % height - p->before[1], d = row / height % planes - p->before[0];
        int64_t sample = row / height / planes;
        int fill = p->fill ? p->fill[sample * p->fill_step] : 0;
        char *target = copy->target + row * line;
        if (h < 0 || h >= p->sizes[1] || d < 0 || d >= p->sizes[0]) {
            memset(target, fill, (size_t)line);
            continue;
        }
        int64_t source_row = (sample * p->sizes[0] + d) * p->sizes[1] + h;
        memset(target, fill, (size_t)left);
        memcpy(target + left, (const char *)p->source + source_row * middle, (size_t)middle);
        memset(target + left + middle, fill, (size_t)(line - left - middle));
    }
}

const void *padding_apply(const Padding *padding, const Call *call)
{
    if (!padding_size(padding))
        return padding->source;
    int64_t line = padding->steps[1];
    pool_run_ranges(call->pool, padding->batch * padding->sample_step / line,
                    ceil_div(line * padding->element_size, sizeof(float)), pad_rows,
                    &(Copy){padding, call->workspace});
    return call->workspace;
}
