/* The ops of decoding. */
#include "tensor/ops/decoding.h"

#include "tensor/ops/rule.h"

const Op op_cache_rows = {
    "cache_rows",    .version = NEVER_STORED,   INPUTS(3, 3),
    AXIS_ATTRIBUTES, .infer = like_first_input, .is_scatter = true,
};

static bool infer_cached_attention(Inference *inference)
{
    const Type *q = inference->inputs[CACHED_QUERY];
    const Dim *dims = q->shape.dims;
    Dim width = inference->inputs[CACHED_VALUE]->shape.dims[3];
    return rule_give(inference, q->dtype, SHAPE(dims[0], dims[1], dims[2], width)) &&
           rule_give(inference, dtype_widened(q->dtype), SHAPE(dims[0], dims[1], dims[2]));
}

const Op op_cached_attention = {
    "cached_attention",
    .version = NEVER_STORED,
    INPUTS(CACHED_MASK, CACHED_INPUT_COUNT),
    ATTRIBUTES(AttentionAttributes, FIELD(AttentionAttributes, scale, REAL),
               FIELD(AttentionAttributes, causal, BOOL)),
    .infer = infer_cached_attention,
};

bool infer_rowwise_matmul(Inference *inference)
{
    Shape shape = inference->inputs[PRODUCT_INPUT]->shape;
    shape.dims[shape.rank - 1] = inference->inputs[PRODUCT_WEIGHT]->shape.dims[0];
    return rule_give(inference, DTYPE_FLOAT32, shape);
}

const Op op_rowwise_matmul = {
    "rowwise_matmul",
    .version = NEVER_STORED,
    INPUTS(PRODUCT_BIAS, PRODUCT_GATE),
    .infer = infer_rowwise_matmul,
};
