/* Quantised numbers: a byte that stands for (byte - zero point) * scale.
 *
 * A stored graph only says where tensors pass to and from bytes, as ONNX's does, and multiplies
 * floats. Passes then find the products that a device can take on the bytes themselves. */
#pragma once

#include "tensor/ops/decoding.h"

/* ---- The stored ops ---- */

/* A scale and a zero point have one shape. It is that of a scalar; or of a vector, with a number
 * for each position along `axis`; or, with a `block`, that of the tensor itself, but with a number
 * for each block of positions along `axis`. The last block may be short. */
typedef struct {
    int64_t axis, block;
    /* For op_dequantize: a uint8 holds two neighbours of the last axis, each from -8 to 7. The
     * first is in the low half. There is no zero point. */
    bool nibbles;
} QuantizeAttributes;

/* (x, scale, zero point) -> round(x / scale) + zero point, clamped to the dtype of the zero point,
 * which is int8 or uint8. Halves go to the even neighbour. The others are float32. */
extern const Op op_quantize;
/* (bytes, scale, [zero point]) -> float32 */
extern const Op op_dequantize;

/* ---- The ops that passes make of them ---- */

enum {
    QUAD = 4,                    /* the bytes that one lane of a vector multiplies and sums */
    MAX_INTEGER_DEPTH = 1 << 16, /* no sum of so many products overflows */
    MAX_RUNS = 1024,
};

/* (x int8 [groups, columns, runs, taps, channels]) -> (int32 [groups, panels, runs, quads,
 * PANEL_WIDTH], the sum of each column [groups, columns]). A run is what lies side by side in the
 * product's input; it is padded with zeros to whole quads. */
extern const Op op_pack_quads;

/* With s = the sum of (input - zero) * weight, which is exact, the result is
 *     (s * row_scale * multiplier + shift) + residual * RESIDUAL_SCALE + RESIDUAL_SHIFT
 * between the limits, and for a uint8 result rounded and moved by RESULT_ZERO. If INNER_SCALE is
 * not 0, what is in brackets is first rounded to a byte about INNER_ZERO, and multiplied by that.
 */
typedef enum {
    INTEGER_INPUT,      /* uint8 */
    INTEGER_WEIGHT,     /* with the next, from op_pack_quads */
    INTEGER_SUMS,       /**/
    INTEGER_ZERO,       /* uint8: a scalar, or one for each sample of a convolution or row */
    INTEGER_ROW_SCALE,  /* one for each of those; absent if the zero is a scalar */
    INTEGER_MULTIPLIER, /* with the next, one for each column */
    INTEGER_SHIFT,      /**/
    INTEGER_RESIDUAL,   /* float32 or uint8; may be absent */
    INTEGER_LIMITS,     /* a constant */
    INTEGER_INPUT_COUNT,
} IntegerInput;

typedef enum {
    LIMIT_LOW,
    LIMIT_HIGH,
    RESULT_ZERO,
    RESIDUAL_SCALE,
    RESIDUAL_SHIFT,
    INNER_SCALE,
    INNER_ZERO,
    LIMIT_COUNT
} Limit;

typedef struct {
    Shape shape; /* of the result */
    DType dtype; /* float32 or uint8 */
    Window window;
    int64_t groups;
    bool depthwise; /* each channel is a group, and the weight is packed as if there were one */
} IntegerAttributes;

extern const Op op_integer_matmul, op_integer_conv;

/* Whether a run spans the window's last axis, as well as the channels. */
static inline bool runs_span_window(const Window *window, int64_t groups)
{
    return groups == 1 && window->dilation.items[window->size.count - 1] == 1;
}

/* (x uint8), with PoolAttributes */
extern const Op op_byte_max_pool;

enum { GROUPED_SCALE = PRODUCT_RESIDUAL + 1, GROUPED_INPUT_COUNT };
enum { GROUPED_DEPTH_UNIT = 2 * QUAD, LEAST_GROUPED_BLOCK = 16 };

/* op_rowwise_matmul, with QuantizeAttributes, for a weight of int8 or nibbles whose scales are
 * [n, blocks]. The input is rounded to int8 in the same blocks, or in blocks of 32 if they are
 * longer. The block is a power of two, and k a multiple of GROUPED_DEPTH_UNIT. */
extern const Op op_grouped_matmul;
