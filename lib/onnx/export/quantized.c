/* The ONNX forms of the passages between floats and bytes. */
#include "tensor/quantized.h"
#include "onnx/export/forms.h"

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

Wire *dequantize_form(Translation *t, const Node *node, Wire *const *inputs)
{
    Draft *d = t->draft;
    Wire *bytes = ((const QuantizeAttributes *)node->attributes)->nibbles
                      ? draft_nibbles(d, inputs[0])
                      : inputs[0];
    Wire *operands[] = {bytes, inputs[1], inputs[2]};
    return with_levels(d, node, draft_apply(d, "DequantizeLinear", inputs[2] ? 3 : 2, operands));
}
