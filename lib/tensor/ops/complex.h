/* The only ops on complex tensors. All else is done to their parts: see graph/complex.h. */
#pragma once

#include "tensor/op.h"
#include "tensor/tensor.h"

/* (complex z [...]) -> the same bytes as floats [..., 2] */
extern const Op op_view_as_real;
/* (float32 or float64 [..., 2]) -> the same bytes as complex numbers [...] */
extern const Op op_view_as_complex;

/* A complex tensor of fewer than MAX_RANK dimensions as floats [..., 2]; any other as it is. */
Tensor tensor_as_real(const Tensor *tensor);
