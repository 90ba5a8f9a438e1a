/* lanes.h on NEON with the dot product, which takes signed bytes on both sides. */
#pragma once

enum {
    UNSIGNED_OFFSET = 128,
    SUM_ROWS = 6,
    SUM_VECTORS = 4,
    GROUPED_ROWS = 3,
    GROUPED_COLUMNS = 4
};

INLINE Mask add_small_dots(Mask sum, Mask u, Mask s)
{
    return (Mask)vdotq_s32((int32x4_t)sum, (int8x16_t)u, (int8x16_t)s);
}

INLINE Mask add_dots(Mask sum, Mask u, Mask s)
{
    return add_small_dots(sum, (Mask)((Quads)u ^ 0x80808080), s);
}

#define add_products add_dots

INLINE Mask load_bytes(const uint8_t *source)
{
    uint32_t quad;
    memcpy(&quad, source, sizeof quad);
    return (Mask)vmovl_u16(vget_low_u16(vmovl_u8(vreinterpret_u8_u32(vdup_n_u32(quad)))));
}

INLINE void store_bytes(uint8_t *target, Mask x)
{
    uint8x16_t bytes = vqtbl1q_u8((uint8x16_t)x, (uint8x16_t){0, 4, 8, 12});
    memcpy(target, &bytes, WIDTH);
}

INLINE Mask nearest(Vector x)
{
    return (Mask)vcvtnq_s32_f32(x);
}

INLINE Vector pick_lanes(Vector x, Mask indices)
{
    return (Vector)vqtbl1q_u8((uint8x16_t)x, (uint8x16_t)(indices * 0x04040404 + 0x03020100));
}
