/* The ops that passes make. */
#include "tensor/lowered.h"

#include "tensor/ops/rule.h"

static bool infer_fused(Inference *inference)
{
    const FusedAttributes *fused = inference->attributes;
    for (int i = 0; i < fused->output_count; i++)
        rule_give(inference, fused->instructions[fused->outputs[i] - inference->input_count].dtype,
                  fused->shape);
    return true;
}

const Op op_fused = {"fused", 0, 1, ANY_NUMBER, sizeof(FusedAttributes), .infer = infer_fused};

static bool infer_pack(Inference *inference)
{
    Shape shape = inference->inputs[0]->shape;
    Dim width = dim_of(PANEL_WIDTH);
    shape.dims[1] = dim_floor_div(dim_add(shape.dims[1], dim_of(PANEL_WIDTH - 1)), width);
    shape.dims[shape.rank++] = width;
    return rule_give(inference, inference->inputs[0]->dtype, shape);
}

const Op op_pack = {"pack", 0, 1, 1, .infer = infer_pack};

static bool infer_product(Inference *inference)
{
    const ProductAttributes *product = inference->attributes;
    return rule_give(inference, inference->inputs[0]->dtype, product->shape);
}

#define PRODUCT(name)                                                                      \
    {                                                                                      \
        name, 0, 2, PRODUCT_INPUT_COUNT, sizeof(ProductAttributes), .infer = infer_product \
    }

const Op op_fused_matmul = PRODUCT("fused_matmul");
const Op op_fused_conv = PRODUCT("fused_conv");
const Op op_fused_conv_input_gradient = PRODUCT("fused_conv_input_gradient");
