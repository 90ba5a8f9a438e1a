/* Element types, under PyTorch's names. */
#pragma once

#include "base/common.h"

/* X(constant, name, C type of the stored bits), in order of promotion. */
#define REAL_DTYPES(X)                    \
    X(DTYPE_BOOL, bool, uint8_t)          \
    X(DTYPE_UINT8, uint8, uint8_t)        \
    X(DTYPE_INT8, int8, int8_t)           \
    X(DTYPE_INT16, int16, int16_t)        \
    X(DTYPE_INT32, int32, int32_t)        \
    X(DTYPE_INT64, int64, int64_t)        \
    X(DTYPE_FLOAT16, float16, uint16_t)   \
    X(DTYPE_BFLOAT16, bfloat16, uint16_t) \
    X(DTYPE_FLOAT32, float32, float)      \
    X(DTYPE_FLOAT64, float64, double)

/* No kernel computes with the complex ones: see graph/complex.h. */
#define DTYPES(X)                           \
    REAL_DTYPES(X)                          \
    X(DTYPE_COMPLEX64, complex64, float[2]) \
    X(DTYPE_COMPLEX128, complex128, double[2])

#define X(constant, name, type) constant,
typedef enum { DTYPES(X) DTYPE_COUNT } DType;
#undef X

/* Indexed by DType, and ended by NULL. */
extern const char *const dtype_names[DTYPE_COUNT + 1];

int64_t dtype_size(DType dtype);

static inline bool dtype_is_float(DType dtype)
{
    return dtype >= DTYPE_FLOAT16 && dtype <= DTYPE_FLOAT64;
}

static inline bool dtype_is_complex(DType dtype)
{
    return dtype == DTYPE_COMPLEX64 || dtype == DTYPE_COMPLEX128;
}

/* Float or complex: what can have a gradient. */
static inline bool dtype_is_inexact(DType dtype)
{
    return dtype_is_float(dtype) || dtype_is_complex(dtype);
}

/* The dtype of a complex one's parts, and any other dtype itself. */
static inline DType dtype_real(DType dtype)
{
    return dtype == DTYPE_COMPLEX64    ? DTYPE_FLOAT32
           : dtype == DTYPE_COMPLEX128 ? DTYPE_FLOAT64
                                       : dtype;
}

/* The complex dtype that this one is promoted to. */
static inline DType dtype_complex(DType dtype)
{
    return dtype_real(dtype) == DTYPE_FLOAT64 ? DTYPE_COMPLEX128 : DTYPE_COMPLEX64;
}

static inline bool dtype_is_half(DType dtype)
{
    return dtype == DTYPE_FLOAT16 || dtype == DTYPE_BFLOAT16;
}

/* What sums and statistics are kept in: float32 for a half, and any other dtype itself. */
static inline DType dtype_widened(DType dtype)
{
    return dtype_is_half(dtype) ? DTYPE_FLOAT32 : dtype;
}

/* torch.promote_types */
DType dtype_promote(DType a, DType b);

/* Converts `count` elements as PyTorch does. Steps are in elements, and may be zero or negative. */
void dtype_convert(void *target, DType target_dtype, int64_t target_step, const void *source,
                   DType source_dtype, int64_t source_step, int64_t count);
