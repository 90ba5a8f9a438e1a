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
