/* The vector type that the kernels are written in, and the few things that C's operators cannot do
 * to it. Each file of this folder is compiled once for each VARIANT: an instruction set on float,
 * or plain C on double. */
#pragma once

#include "tensor/cpu/cpu.h"

#include <math.h>
#include <string.h>

#define JOIN(a, b) a##_##b
#define EXPAND_AND_JOIN(a, b) JOIN(a, b)
/* What a variant exports carries its name. */
#define NAMED(name) EXPAND_AND_JOIN(name, VARIANT)

#define IS_avx512 1
#define IS_avx2 2
#define IS_neon 3
#define IS_plain 4
#define IS_float64 5
#define VARIANT_IS(name) (NAMED(IS) == IS_##name)

#define INLINE static inline __attribute__((always_inline))
#define PRAGMA(text) _Pragma(#text)
#define UNROLL_BY(count) PRAGMA(GCC unroll count)
#define UNROLL UNROLL_BY(16)

#if VARIANT_IS(float64)
typedef double Real;
typedef int64_t Integer;
#else
typedef float Real;
typedef int32_t Integer;
#endif

/* A product's tile is TILE_ROWS by TILE_VECTORS vectors, which nearly fills the registers. */
#if VARIANT_IS(avx512)
enum { VECTOR_BYTES = 64, TILE_VECTORS = 4 };
#elif VARIANT_IS(avx2)
enum { VECTOR_BYTES = 32, TILE_VECTORS = 2 };
#elif VARIANT_IS(neon)
enum { VECTOR_BYTES = 16, TILE_VECTORS = 4 };
#else
enum { VECTOR_BYTES = 16, TILE_VECTORS = 2 };
#endif
enum { WIDTH = VECTOR_BYTES / sizeof(Real), TILE_ROWS = 6, TILE_COLUMNS = TILE_VECTORS * WIDTH };

typedef Real Vector __attribute__((vector_size(VECTOR_BYTES)));
/* A comparison gives all ones in the lanes where it holds. */
typedef Integer Mask __attribute__((vector_size(VECTOR_BYTES)));

INLINE Vector splat(Real x)
{
    return x - (Vector){0};
}

INLINE Vector load(const Real *source)
{
    Vector x;
    memcpy(&x, source, sizeof x);
    return x;
}

INLINE void store(Real *target, Vector x)
{
    memcpy(target, &x, sizeof x);
}

/* Unlike a pointer, it may lie beyond the array. */
INLINE uintptr_t address_of(const Real *array, int64_t index)
{
    return (uintptr_t)array + (uintptr_t)index * sizeof(Real);
}

/* Asks the second-level cache for what may soon be used. */
INLINE void prefetch(uintptr_t address)
{
    __builtin_prefetch((const void *)address, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
}

INLINE Vector choose(Mask condition, Vector a, Vector b)
{
    return (Vector)((condition & (Mask)a) | (~condition & (Mask)b));
}

/* 0, 1, 2, ... */
INLINE Mask lane_numbers(void)
{
    static const Integer numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    Mask lanes;
    memcpy(&lanes, numbers, sizeof lanes);
    return lanes;
}

INLINE Mask first_lanes(int64_t count)
{
    return lane_numbers() < (Integer)max_i64(min_i64(count, WIDTH), 0);
}

/* Each instruction set gives these:
 *
 *   multiply_add(a, b, c)       a * b + c, rounded once where the processor can
 *   square_root(x)
 *   larger(a, b), smaller(a, b) b where either is NaN
 *   zip_low(a, b), zip_high     a0 b0 a1 b1 ..., from the lower or the upper halves
 *   load_bfloat16(source)       on float alone
 *   load_few(source, count), store_few(target, x, count), for fewer lanes than WIDTH */
#if VARIANT_IS(avx512)
#include "tensor/cpu/kernels/vector_avx512.h"
#elif VARIANT_IS(avx2)
#include "tensor/cpu/kernels/vector_avx2.h"
#else
#include "tensor/cpu/kernels/vector_plain.h"
#endif

/* These touch no more than `room` elements, and load zeros for the rest. */
INLINE Vector load_part(const Real *source, int64_t room)
{
    return __builtin_expect(room >= WIDTH, 1) ? load(source) : load_few(source, (int)room);
}

INLINE void store_part(Real *target, Vector x, int64_t room)
{
    if (__builtin_expect(room >= WIDTH, 1))
        store(target, x);
    else
        store_few(target, x, (int)room);
}

/* `x`, with `other` in the lanes from `room` on. */
INLINE Vector pad_with(Vector x, int64_t room, Real other)
{
    return __builtin_expect(room >= WIDTH, 1) ? x : choose(first_lanes(room), x, splat(other));
}

/* Every lane gets the sum, or the largest, of them all. */
INLINE Vector sum_lanes(Vector x)
{
    UNROLL
    for (int span = 1; span < WIDTH; span *= 2)
        x = zip_low(x, x) + zip_high(x, x);
    return x;
}

/* Lane i gets the sum of the lanes of vectors[i]. */
INLINE Vector sum_each(const Vector vectors[WIDTH])
{
    Vector x[WIDTH];
    memcpy(x, vectors, sizeof x);
    UNROLL
    for (int half = WIDTH / 2; half; half /= 2)
        UNROLL
    for (int i = 0; i < half; i++)
        x[i] = zip_low(x[i], x[i + half]) + zip_high(x[i], x[i + half]);
    return x[0];
}

INLINE Vector largest_lane(Vector x)
{
    UNROLL
    for (int span = 1; span < WIDTH; span *= 2)
        x = larger(zip_low(x, x), zip_high(x, x));
    return x;
}

/* Each perfect shuffle moves one bit of the row number into the lane number. */
INLINE void transpose_square(Vector rows[WIDTH])
{
    UNROLL
    for (int span = 1; span < WIDTH; span *= 2) {
        Vector zipped[WIDTH];
        UNROLL
        for (int i = 0; i < WIDTH; i++)
            zipped[i] = i % 2 ? zip_high(rows[i / 2], rows[i / 2 + WIDTH / 2])
                              : zip_low(rows[i / 2], rows[i / 2 + WIDTH / 2]);
        UNROLL
        for (int i = 0; i < WIDTH; i++)
            rows[i] = zipped[i];
    }
}
