/* The classes by which torch.save files name their element types. */
#pragma once

#include "io/array/elements.h"

static const ElementType torch_storages[] = {
    {"torch.BoolStorage", {DTYPE_BOOL}},
    {"torch.ByteStorage", {DTYPE_UINT8}},
    {"torch.CharStorage", {DTYPE_INT8}},
    {"torch.ShortStorage", {DTYPE_INT16}},
    {"torch.IntStorage", {DTYPE_INT32}},
    {"torch.LongStorage", {DTYPE_INT64}},
    {"torch.HalfStorage", {DTYPE_FLOAT16}},
    {"torch.BFloat16Storage", {DTYPE_BFLOAT16}},
    {"torch.FloatStorage", {DTYPE_FLOAT32}},
    {"torch.DoubleStorage", {DTYPE_FLOAT64}},
    {"torch.ComplexFloatStorage", {DTYPE_COMPLEX64}},
    {"torch.ComplexDoubleStorage", {DTYPE_COMPLEX128}},
    /* Newer dtypes have no class of their own: a tensor names them beside an untyped storage. */
    {"torch.uint16", {DTYPE_INT16, .as_unsigned = true}},
    {"torch.uint32", {DTYPE_INT32, .as_unsigned = true}},
    {"torch.uint64", {DTYPE_INT64, .as_unsigned = true}},
    {0},
};
