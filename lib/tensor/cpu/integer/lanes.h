/* What the integer kernels need beyond kernels/vector.h. A Mask serves as a vector of int32, or of
 * quads of bytes. Each file of this folder is compiled for each instruction set that has vectors.
 *
 *   add_dots(sum, u, s)        adds to each lane the four products of its unsigned bytes in u,
 *                              less UNSIGNED_OFFSET, and its signed bytes in s. It is exact.
 *   add_small_dots(sum, u, s)  the same with no offset, for bytes of u below 128
 *   add_products(sum, u, s)    add_dots, for a lane of s that has only its lowest byte
 *   load_bytes, store_bytes    a byte to a lane; the numbers that are stored must fit
 *   nearest(x)                 rounds halves to even
 *   pick_lanes(x, indices) */
#pragma once

#include "tensor/cpu/kernels/vector.h"
#include "tensor/ops/quantized.h"

typedef uint32_t Quads __attribute__((vector_size(VECTOR_BYTES)));

#if VARIANT_IS(avx512)
#include "tensor/cpu/integer/lanes_avx512.h"
#elif VARIANT_IS(avx2)
#include "tensor/cpu/integer/lanes_avx2.h"
#else
#include "tensor/cpu/integer/lanes_neon.h"
#endif

INLINE Mask load_lanes(const void *source)
{
    Mask x;
    memcpy(&x, source, sizeof x);
    return x;
}

INLINE Mask load_some_lanes(const void *source, int64_t room)
{
    return (Mask)load_part(source, room);
}

INLINE Mask splat_lanes(int32_t x)
{
    return x - (Mask){0};
}

INLINE Vector as_floats(Mask x)
{
    return __builtin_convertvector(x, Vector);
}

/* These touch no more than `room` bytes. */
INLINE Mask load_some_bytes(const uint8_t *source, int64_t room)
{
    if (__builtin_expect(room >= WIDTH, 1))
        return load_bytes(source);
    uint8_t bytes[WIDTH] = {0};
    memcpy(bytes, source, (size_t)room);
    return load_bytes(bytes);
}

INLINE void store_some_bytes(uint8_t *target, Mask x, int64_t room)
{
    if (__builtin_expect(room >= WIDTH, 1)) {
        store_bytes(target, x);
        return;
    }
    uint8_t bytes[WIDTH];
    store_bytes(bytes, x);
    memcpy(target, bytes, (size_t)room);
}
