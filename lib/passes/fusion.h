/* What pass_lower_products shares with integer_products.c and bytes.c. */
#pragma once

#include "passes/passes.h"
#include "passes/patterns.h"
#include "tensor/ops/quantized.h"

/* A product and the nodes that it absorbs. It is built where the last of them stood, since only
 * there are all its inputs sure to exist. */
typedef struct {
    const Node *product, *last;
    const Op *op;
    unsigned talents;
    bool is_integer;   /* so the last node may be an op_quantize */
    const Node *inner; /* an op_dequantize that undoes a rounding before the residual; or NULL */
    const Value *inputs[PRODUCT_INPUT_COUNT];
    bool relu;
    double ceiling;
} Fusion;

/* Whether each channel of a convolution is a group with one filter. */
static inline bool conv_is_depthwise(const Node *conv)
{
    int64_t groups = ((const ConvAttributes *)conv->attributes)->groups;
    const Value *weight = conv->inputs[PRODUCT_WEIGHT];
    return groups > 1 && dim_is(value_dim(weight, 0), groups) && dim_is(value_dim(weight, 1), 1);
}

/* Whether the node applies this op, quantize or dequantize, to uint8 with one known scale and one
 * known zero point. */
bool has_plain_levels(const Node *node, const Op *op);

/* The op that can multiply the bytes behind a product's factors; or NULL. `streams` is as in
 * ProductOptions. */
const Op *integer_op_for(const Node *product, bool streams);
Value *build_integer_product(Rewrite *rewrite, const Fusion *fusion);
