/* Turns a block's sums into results: scaled, with the bias and the residual, clamped, and perhaps
 * quantised again. tensor/ops/quantized.h has the formula. */
#include "tensor/cpu/integer/block.h"

typedef enum { NOTHING, FLOATS, BYTES } Elements;

static Elements elements_of(const Tensor *tensor)
{
    return tensor->rank < 0 ? NOTHING : tensor->dtype == DTYPE_UINT8 ? BYTES : FLOATS;
}

INLINE Vector load_residual(const void *residual, Elements kind, int64_t at, int64_t room)
{
    return kind == BYTES ? as_floats(load_some_bytes((const uint8_t *)residual + at, room))
                         : load_part((const float *)residual + at, room);
}

/* One vector of columns, the block's from `lane` and the call's from `column`. */
INLINE void finish_columns(const Block *block, const Call *call, int lane, int64_t column,
                           int64_t room, Elements residual_kind, Elements result_kind)
{
    const Tensor *in = call->inputs;
    const float *limits = in[INTEGER_LIMITS].data, *row_scales = in[INTEGER_ROW_SCALE].data;
    const uint8_t *zeros = in[INTEGER_ZERO].data;
    const void *residual = in[INTEGER_RESIDUAL].data;
    void *result = call->outputs->data;
    Vector low = splat(limits[LIMIT_LOW]), high = splat(limits[LIMIT_HIGH]);
    Vector residual_scale = splat(limits[RESIDUAL_SCALE]),
           residual_shift = splat(limits[RESIDUAL_SHIFT]);
    Vector inner_scale = splat(limits[INNER_SCALE]), inner_low = splat(-limits[INNER_ZERO]);
    Mask result_zero = nearest(splat(limits[RESULT_ZERO]));
    Vector multiplier = load_part((const float *)in[INTEGER_MULTIPLIER].data + column, room);
    Vector shift = load_part((const float *)in[INTEGER_SHIFT].data + column, room);
    Mask weights = load_some_lanes((const int32_t *)in[INTEGER_SUMS].data + column, room);
    Mask excess = weights * (zeros[0] - UNSIGNED_OFFSET);
    for (int r = 0, count = block->row_count; r < count; r++) {
        Offsets row = block->rows[r];
        Vector scale = multiplier;
        if (row_scales) {
            excess = weights * (zeros[row.b] - UNSIGNED_OFFSET);
            scale *= row_scales[row.b];
        }
        Vector y =
            multiply_add(as_floats(load_lanes(&block->sums[r][lane]) - excess), scale, shift);
        int64_t at = row.c + column;
        if (residual_kind != NOTHING && inner_scale[0] != 0)
            y = as_floats(nearest(smaller(larger(y, inner_low), inner_low + UINT8_MAX))) *
                inner_scale;
        if (residual_kind != NOTHING)
            y += multiply_add(load_residual(residual, residual_kind, at, room), residual_scale,
                              residual_shift);
        if (result_kind == BYTES) /* In this order a NaN becomes the least byte. */
            store_some_bytes((uint8_t *)result + at,
                             nearest(smaller(larger(y, low), high)) + result_zero, room);
        else
            store_part((float *)result + at, smaller(high, larger(low, y)), room);
    }
}

#define KINDS(X)       \
    X(NOTHING, FLOATS) \
    X(NOTHING, BYTES) X(FLOATS, FLOATS) X(FLOATS, BYTES) X(BYTES, FLOATS) X(BYTES, BYTES)

#define X(residual, result)                                                                  \
    static void add_##residual##_to_##result(const Block *block, const Call *call, int lane, \
                                             int64_t column)                                 \
    {                                                                                        \
        finish_columns(block, call, lane, column, WIDTH, residual, result);                  \
    }
KINDS(X)
#undef X

void block_finish(const Block *block, const Call *call, int64_t column)
{
#define X(residual, result) [residual][result] = add_##residual##_to_##result,
    static void (*const whole[][BYTES + 1])(const Block *, const Call *, int, int64_t) = {KINDS(X)};
#undef X
    Elements residual = elements_of(&call->inputs[INTEGER_RESIDUAL]);
    Elements result = call->outputs->dtype == DTYPE_UINT8 ? BYTES : FLOATS;
    int lane = 0;
    for (; lane + WIDTH <= block->columns; lane += WIDTH)
        whole[residual][result](block, call, lane, column + lane);
    if (lane < block->columns)
        finish_columns(block, call, lane, column + lane, block->columns - lane, residual, result);
}
