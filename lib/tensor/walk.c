/* Orders and merges the axes of tensors that are visited together. */
#include "tensor/walk.h"

#include <stdlib.h>

static int64_t broadcast_stride(const Tensor *tensor, int rank, int axis)
{
    axis -= rank - tensor->rank;
    return axis < 0 || tensor->sizes[axis] == 1 ? 0 : tensor->strides[axis];
}

/* Lists the axes that are longer than 1, from the smallest stride to the largest. */
static int order_axes(const Tensor *tensor, int *axes)
{
    int count = 0;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        if (tensor->sizes[axis] == 1)
            continue;
        int at = count++;
        for (; at && llabs(tensor->strides[axes[at - 1]]) > llabs(tensor->strides[axis]); at--)
            axes[at] = axes[at - 1];
        axes[at] = axis;
    }
    return count;
}

void walk_start(Walk *walk, int count, const Tensor *const *tensors)
{
    const Tensor *lead = tensors[0];
    walk->count = count;
    walk->rank = 0;
    for (int loop = 0; loop < MAX_RANK; loop++) {
        walk->sizes[loop] = 1;
        for (int t = 0; t < count; t++)
            walk->strides[t][loop] = 0;
    }
    int axes[MAX_RANK], axis_count = order_axes(lead, axes);
    for (int i = 0; i < axis_count; i++) {
        int last = walk->rank - 1;
        bool continues = last >= 0;
        for (int t = 0; continues && t < count; t++)
            continues = broadcast_stride(tensors[t], lead->rank, axes[i]) ==
                        walk->strides[t][last] * walk->sizes[last];
        if (!continues) {
            last = walk->rank++;
            for (int t = 0; t < count; t++)
                walk->strides[t][last] = broadcast_stride(tensors[t], lead->rank, axes[i]);
        }
        walk->sizes[last] *= lead->sizes[axes[i]];
    }
}

int64_t walk_count(const Walk *walk, int first)
{
    int64_t count = 1;
    for (int loop = first; loop < walk->rank; loop++)
        count *= walk->sizes[loop];
    return count;
}

void walk_locate(const Walk *walk, int first, int64_t turn, int64_t *offsets)
{
    for (int t = 0; t < walk->count; t++)
        offsets[t] = 0;
    for (int loop = first; turn && loop < walk->rank; loop++) {
        int64_t position = turn % walk->sizes[loop];
        turn /= walk->sizes[loop];
        for (int t = 0; t < walk->count; t++)
            offsets[t] += position * walk->strides[t][loop];
    }
}
