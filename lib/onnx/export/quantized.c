/* The ONNX forms of the passages between floats and bytes. */
#include "tensor/ops/quantized.h"
#include "onnx/export/forms.h"

#include <string.h>

enum { OPSET_WITH_BLOCKS = 21 };

static Wire *with_levels(Draft *d, const Node *node, Wire *wire)
{
    const QuantizeAttributes *along = node->attributes;
    if (along->block || along->nibbles)
        draft_require(d, OPSET_WITH_BLOCKS, "a weight that is quantised in groups");
    if (along->block)
        with_int(d, wire, "block_size", along->block);
    return value_rank(node->inputs[1]) ? with_int(d, wire, "axis", along->axis) : wire;
}

Wire *quantize_form(Translation *t, const Node *node, Wire *const *inputs)
{
    return with_levels(t->draft, node, draft_apply(t->draft, "QuantizeLinear", 3, inputs));
}

bool dequantize_suits(const Node *node)
{
    return !((const QuantizeAttributes *)node->attributes)->nibbles ||
           node->inputs[0]->kind == VALUE_SLOT;
}

/* ONNX makes these optional, but ONNX Runtime's optimiser loses the dtype or the axis without them.
 */
static Wire *zero_points(Draft *d, const Node *node)
{
    const Shape *shape = &node->inputs[1]->type.shape;
    int64_t count = shape_count(shape).constant;
    Tensor zeros;
    if (((const QuantizeAttributes *)node->attributes)->block ||
        !dim_is_known(shape_count(shape)) ||
        !tensor_new(d->arena, node->inputs[0]->type.dtype, shape->rank, &count, &zeros, d->error))
        return NULL;
    memset(zeros.data, 0, tensor_bytes(&zeros));
    return draft_literal(d, &zeros);
}

Wire *dequantize_form(Translation *t, const Node *node, Wire *const *inputs)
{
    Draft *d = t->draft;
    bool nibbles = ((const QuantizeAttributes *)node->attributes)->nibbles;
    Wire *zero = inputs[2] || nibbles ? inputs[2] : zero_points(d, node);
    Wire *operands[] = {nibbles ? draft_nibbles(d, inputs[0]) : inputs[0], inputs[1], zero};
    return with_levels(d, node, draft_apply(d, "DequantizeLinear", zero ? 3 : 2, operands));
}
