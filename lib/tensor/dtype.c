/* Element types: their sizes, promotion and conversion. */
#include "tensor/dtype.h"

#include "base/text.h"
#include "tensor/bfloat16.h"

#include <math.h>
#include <string.h>

#define X(constant, name, type) #name,
const char *const dtype_names[DTYPE_COUNT + 1] = {DTYPES(X) NULL};
#undef X

int64_t dtype_size(DType dtype)
{
#define X(constant, name, type) sizeof(type),
    static const uint8_t sizes[] = {DTYPES(X)};
#undef X
    return sizes[dtype];
}

DType dtype_promote(DType a, DType b)
{
    DType low = a < b ? a : b, high = a < b ? b : a;
    /* In three pairs neither type holds the other. */
    bool apart = (low == DTYPE_UINT8 && high == DTYPE_INT8) ||
                 (low == DTYPE_FLOAT16 && high == DTYPE_BFLOAT16) ||
                 (low == DTYPE_FLOAT64 && high == DTYPE_COMPLEX64);
    return apart ? high + 1 : high;
}

typedef union {
    float real;
    uint32_t bits;
} Float;

static float from_float16(uint16_t bits)
{
    uint32_t exponent = bits >> 10 & 31, fraction = bits & 1023;
    Float size = {.bits = (exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13};
    if (exponent == 0)
        size.real = (float)fraction * 0x1p-24f;
    return bits >> 15 ? -size.real : size.real;
}

static uint16_t to_float16(float real)
{
    Float size = {fabsf(real)};
    uint32_t bits;
    if (isnan(real))
        bits = 0x7e00;
    else if (size.real >= 65520)
        bits = 0x7c00;
    else if (size.real < 0x1p-14f)
        bits = (uint32_t)rintf(size.real * 0x1p24f);
    else
        bits = (size.bits - (112 << 23) + 0xfff + (size.bits >> 13 & 1)) >> 13;
    return (uint16_t)(bits | (signbit(real) ? 0x8000 : 0));
}

/* What is out of range gives what x86 gives. */
static int64_t to_integer(double real)
{
    return fabs(real) < 0x1p63 ? (int64_t)real : INT64_MIN;
}

enum { CHUNK = 256 };

/* Elements on their way between two types, in the widest type of the source's kind. */
typedef union {
    int64_t integers[CHUNK];
    double reals[CHUNK];
} Chunk;

static void widen(Chunk *chunk, const void *source, DType dtype, int64_t step, int64_t count)
{
    switch (dtype) {
#define X(constant, name, type)                                   \
    case constant:                                                \
        for (int64_t i = 0; i < count; i++) {                     \
            type x = ((const type *)source)[i * step];            \
            if ((constant) == DTYPE_FLOAT16)                      \
                chunk->reals[i] = from_float16((uint16_t)x);      \
            else if ((constant) == DTYPE_BFLOAT16)                \
                chunk->reals[i] = bfloat16_to_float((uint16_t)x); \
            else if (dtype_is_float(constant))                    \
                chunk->reals[i] = (double)x;                      \
            else if ((constant) == DTYPE_BOOL)                    \
                chunk->integers[i] = x != 0;                      \
            else                                                  \
                chunk->integers[i] = (int64_t)x; /* NOLINT */     \
        }                                                         \
        break;
        REAL_DTYPES(X)
#undef X
    default:
        break;
    }
}

static void narrow(void *target, DType dtype, int64_t step, const Chunk *chunk, bool real,
                   int64_t count)
{
    switch (dtype) {
#define X(constant, name, type)                                                \
    case constant:                                                             \
        for (int64_t i = 0; i < count; i++) {                                  \
            __typeof__(type) *y = (type *)target + i * step;                   \
            double x = real ? chunk->reals[i] : (double)chunk->integers[i];    \
            if ((constant) == DTYPE_FLOAT16)                                   \
                *y = (type)to_float16((float)x);                               \
            else if ((constant) == DTYPE_BFLOAT16)                             \
                *y = (type)bfloat16_of_float((float)x);                        \
            else if ((constant) == DTYPE_BOOL)                                 \
                *y = x != 0;                                                   \
            else if (!real)                                                    \
                *y = (type)chunk->integers[i];                                 \
            else                                                               \
                *y = dtype_is_float(constant) ? (type)x : (type)to_integer(x); \
        }                                                                      \
        break;
        REAL_DTYPES(X)
#undef X
    default:
        break;
    }
}

/* Fills `total` bytes with copies of one element, by doubling. */
static void repeat(char *target, const char *element, int64_t size, int64_t total)
{
    memmove(target, element, (size_t)size);
    for (int64_t done = size; done < total; done *= 2)
        memcpy(target + done, target, (size_t)min_i64(done, total - done));
}

/* With a constant size, each element is one move and not a call. */
static inline void copy_each(char *target, int64_t target_step, const char *source,
                             int64_t source_step, int64_t size, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(target + size * i * target_step, source + size * i * source_step, (size_t)size);
}

static void copy_bits(char *target, int64_t target_step, const char *source, int64_t source_step,
                      int64_t size, int64_t count)
{
    if (target_step == 1 && source_step == 1)
        memmove(target, source, (size_t)(count * size));
    else if (target_step == 1 && source_step == 0)
        repeat(target, source, size, count * size);
    else if (size == 1)
        copy_each(target, target_step, source, source_step, 1, count);
    else if (size == 2)
        copy_each(target, target_step, source, source_step, 2, count);
    else if (size == 4)
        copy_each(target, target_step, source, source_step, 4, count);
    else if (size == 8)
        copy_each(target, target_step, source, source_step, 8, count);
    else
        copy_each(target, target_step, source, source_step, size, count);
}

/* Part by part. A real target takes the real part, and a real source has 0 for the other. */
static void convert_parts(char *target, DType target_dtype, int64_t target_step, const char *source,
                          DType source_dtype, int64_t source_step, int64_t count)
{
    static const double zero = 0;
    DType to = dtype_real(target_dtype), from = dtype_real(source_dtype);
    target_step *= to == target_dtype ? 1 : 2;
    source_step *= from == source_dtype ? 1 : 2;
    dtype_convert(target, to, target_step, source, from, source_step, count);
    if (to == target_dtype)
        return;
    target += dtype_size(to);
    if (from == source_dtype)
        dtype_convert(target, to, target_step, &zero, to, 0, count);
    else
        dtype_convert(target, to, target_step, source + dtype_size(from), from, source_step, count);
}

void dtype_convert(void *target, DType target_dtype, int64_t target_step, const void *source,
                   DType source_dtype, int64_t source_step, int64_t count)
{
    int64_t target_size = dtype_size(target_dtype), source_size = dtype_size(source_dtype);
    if (count && target_dtype == source_dtype) {
        copy_bits(target, target_step, source, source_step, source_size, count);
        return;
    }
    if (count && (dtype_is_complex(target_dtype) || dtype_is_complex(source_dtype))) {
        convert_parts(target, target_dtype, target_step, source, source_dtype, source_step, count);
        return;
    }
    Chunk chunk;
    for (int64_t i = 0; i < count; i += CHUNK) {
        int64_t length = min_i64(CHUNK, count - i);
        widen(&chunk, (const char *)source + i * source_step * source_size, source_dtype,
              source_step, length);
        narrow((char *)target + i * target_step * target_size, target_dtype, target_step, &chunk,
               dtype_is_float(source_dtype), length);
    }
}
