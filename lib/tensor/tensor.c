/* Views of host memory, and copies between them. */
#include "tensor/tensor.h"

#include "tensor/walk.h"

#include <inttypes.h>

bool tensor_check_sizes(int64_t rank, const int64_t *sizes, Error *error)
{
    if (rank < 0 || rank > MAX_RANK)
        return fail(error, "a tensor has %" PRId64 " dimensions, but the limit is %d", rank,
                    MAX_RANK);
    /* A zero must not hide the other sizes, whose product is still a stride. */
    int64_t count = 1;
    for (int i = 0; i < rank; i++) {
        if (sizes[i] < 0)
            return fail(error, "a tensor has the negative size %" PRId64, sizes[i]);
        if (__builtin_mul_overflow(count, max_i64(sizes[i], 1), &count) || count > MAX_ELEMENTS)
            return fail(error, "a tensor is too large: the limit is 2**48 elements");
    }
    return true;
}

Tensor tensor_wrap(DType dtype, int rank, const int64_t *sizes, void *data)
{
    Tensor tensor = {.dtype = dtype, .rank = rank, .data = data};
    int64_t stride = 1;
    for (int i = rank - 1; i >= 0; i--) {
        tensor.sizes[i] = sizes[i];
        tensor.strides[i] = stride;
        stride *= max_i64(sizes[i], 1);
    }
    return tensor;
}

bool tensor_new(Arena *arena, DType dtype, int rank, const int64_t *sizes, Tensor *tensor,
                Error *error)
{
    if (!tensor_check_sizes(rank, sizes, error))
        return false;
    *tensor = tensor_wrap(dtype, rank, sizes, NULL);
    tensor->data = arena_buffer(arena, tensor_bytes(tensor), error);
    return tensor->data;
}

bool tensor_clone(Arena *arena, const Tensor *source, DType dtype, Tensor *clone, Error *error)
{
    Tensor original = *source;
    if (!tensor_new(arena, dtype, original.rank, original.sizes, clone, error))
        return false;
    tensor_copy(clone, &original);
    return true;
}

int64_t tensor_count(const Tensor *tensor)
{
    int64_t count = 1;
    for (int i = 0; i < tensor->rank; i++)
        count *= tensor->sizes[i];
    return count;
}

size_t tensor_bytes(const Tensor *tensor)
{
    return (size_t)(tensor_count(tensor) * dtype_size(tensor->dtype));
}

Type tensor_type(const Tensor *tensor)
{
    return (Type){tensor->dtype, shape_of(tensor->rank, tensor->sizes)};
}

bool tensor_is_contiguous(const Tensor *tensor)
{
    int64_t stride = 1;
    for (int i = tensor->rank - 1; i >= 0; i--) {
        if (tensor->sizes[i] != 1 && tensor->strides[i] != stride)
            return tensor_count(tensor) == 0;
        stride *= tensor->sizes[i];
    }
    return true;
}

void *tensor_at(const Tensor *tensor, int64_t offset)
{
    return offset ? (char *)tensor->data + offset * dtype_size(tensor->dtype) : tensor->data;
}

Tensor tensor_narrow(const Tensor *tensor, int axis, int64_t start, int64_t length)
{
    Tensor part = *tensor;
    part.sizes[axis] = length;
    part.data = tensor_at(tensor, start * tensor->strides[axis]);
    return part;
}

void tensor_copy(const Tensor *target, const Tensor *source)
{
    if (!tensor_count(target))
        return;
    Walk walk;
    walk_start(&walk, 2, (const Tensor *[]){target, source});
    WalkTile tile;
    walk_seek(&walk, 0, &tile);
    for (int64_t left = walk_count_tiles(&walk); left; left--, walk_advance(&walk, &tile))
        walk_copy_tile(&walk, &tile, target, source);
}

double tensor_get(const Tensor *tensor, int64_t index)
{
    double value = 0;
    dtype_convert(&value, DTYPE_FLOAT64, 1, tensor_at(tensor, index), tensor->dtype, 1, 1);
    return value;
}

void tensor_set(const Tensor *tensor, int64_t index, double value)
{
    dtype_convert(tensor_at(tensor, index), tensor->dtype, 1, &value, DTYPE_FLOAT64, 1, 1);
}

const Tensor *tensors_find(const NamedTensors *tensors, const char *name)
{
    LIST_EACH (named, tensors)
        if (text_equal(named->name, name))
            return &named->tensor;
    return NULL;
}
