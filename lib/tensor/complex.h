/* The only ops on complex tensors. All else is done to their parts: see graph/complex.h. */
#pragma once

#include "tensor/op.h"

/* (complex z [...]) -> the same bytes as floats [..., 2] */
extern const Op op_view_as_real;
/* (float32 or float64 [..., 2]) -> the same bytes as complex numbers [...] */
extern const Op op_view_as_complex;
