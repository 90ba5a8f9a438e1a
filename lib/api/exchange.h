/* Tensors as they cross tch.h, in DLPack's form. */
#pragma once

#include "graph/graph.h"
#include "tch.h"

TchDataType dtype_to_dlpack(DType dtype);
bool dtype_from_dlpack(TchDataType given, DType *dtype, Error *error);

/* A view, which points at the tensor's own sizes and strides. */
TchTensor tensor_to_dlpack(const Tensor *tensor);
/* Checks a caller's tensor, and makes a view of it. */
bool tensor_from_dlpack(const TchTensor *given, Tensor *tensor, Error *error);

TchPort port_of(Arena *arena, const char *name, const Type *type);

/* Memory for a copy of one tensor after another, which keeps the largest size asked of it. */
typedef struct {
    Arena *arena;
    void *data;
    size_t size;
} Staging;

Staging *stagings_new(Arena *arena, int count);
/* Replaces a view with a contiguous copy. */
bool staging_copy(Staging *staging, Tensor *tensor, Error *error);

/* Takes a caller's tensors for a graph's inputs, and checks that they fit. Each becomes a
 * contiguous tensor, in its staging if need be. */
bool take_inputs(const Graph *graph, const TchTensor *given, int count, Staging *stagings,
                 Tensor *inputs, Error *error);
