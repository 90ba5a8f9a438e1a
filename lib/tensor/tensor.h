/* Tensors: strided views of memory that an arena owns. */
#pragma once

#include "tensor/shape.h"

/* No tensor has more elements, so sizes in bytes cannot overflow. */
#define MAX_ELEMENTS (INT64_C(1) << 48)

typedef struct {
    DType dtype;
    int rank;
    int64_t sizes[MAX_RANK];
    int64_t strides[MAX_RANK]; /* in elements */
    void *data;
} Tensor;

typedef struct {
    const char *name;
    Tensor tensor;
} NamedTensor;

typedef LIST(NamedTensor) NamedTensors;

/* Whether a rank and sizes from outside are within the limits above. */
bool tensor_check_sizes(int64_t rank, const int64_t *sizes, Error *error);
/* A row-major view of `data`, for sizes that are known to be sound. */
Tensor tensor_wrap(DType dtype, int rank, const int64_t *sizes, void *data);
/* Checks the sizes and allocates a zeroed row-major tensor. */
bool tensor_new(Arena *arena, DType dtype, int rank, const int64_t *sizes, Tensor *tensor,
                Error *error);
/* A new row-major tensor with the contents of `source`, converted to `dtype`. */
bool tensor_clone(Arena *arena, const Tensor *source, DType dtype, Tensor *clone, Error *error);

int64_t tensor_count(const Tensor *tensor);
size_t tensor_bytes(const Tensor *tensor);
Type tensor_type(const Tensor *tensor);
bool tensor_is_contiguous(const Tensor *tensor);
/* The address `offset` elements from the tensor's start. */
void *tensor_at(const Tensor *tensor, int64_t offset);
/* The view of `length` positions from `start` along `axis`. */
Tensor tensor_narrow(const Tensor *tensor, int axis, int64_t start, int64_t length);

/* Copies between host tensors of equal sizes, whatever their strides and dtypes. */
void tensor_copy(const Tensor *target, const Tensor *source);
/* The element at `index` in row-major order of a contiguous host tensor. */
double tensor_get(const Tensor *tensor, int64_t index);
void tensor_set(const Tensor *tensor, int64_t index, double value);

/* NULL when no tensor has that name. */
const Tensor *tensors_find(const NamedTensors *tensors, const char *name);
