/* The ops that passes make. */
#include "tensor/ops/lowered.h"

#include "tensor/ops/rule.h"

static bool infer_chain(Inference *inference)
{
    const ChainAttributes *chain = inference->attributes;
    for (int i = 0; i < chain->output_count; i++)
        rule_give(inference, chain->instructions[chain->outputs[i] - inference->input_count].dtype,
                  chain->shape);
    return true;
}

const Op op_chain = {
    "chain",
    .version = NEVER_STORED,
    INPUTS(1, ANY_NUMBER),
    .attributes_size = sizeof(ChainAttributes),
    .infer = infer_chain,
};

static bool infer_pack(Inference *inference)
{
    Shape shape = inference->inputs[0]->shape;
    Dim width = dim_of(PANEL_WIDTH);
    shape.dims[1] = dim_floor_div(dim_add(shape.dims[1], dim_of(PANEL_WIDTH - 1)), width);
    shape.dims[shape.rank++] = width;
    return rule_give(inference, inference->inputs[0]->dtype, shape);
}

const Op op_pack = {"pack", .version = NEVER_STORED, INPUTS(1, 1), .infer = infer_pack};

static bool infer_pair(Inference *inference)
{
    Shape shape = inference->inputs[0]->shape;
    Dim *depth = &shape.dims[shape.rank - 1];
    *depth = dim_floor_div(dim_add(*depth, dim_of(1)), dim_of(2));
    return rule_give(inference, DTYPE_FLOAT32, shape);
}

const Op op_pair = {"pair", .version = NEVER_STORED, INPUTS(1, 1), .infer = infer_pair};

static bool infer_product(Inference *inference)
{
    const ProductAttributes *product = inference->attributes;
    return rule_give(inference, inference->inputs[0]->dtype, product->shape);
}

/* Their fields are only shown, so those that a reader can do without are left out. */
#define PRODUCT(name, ...)                                                                     \
    {                                                                                          \
        name, .version = NEVER_STORED, INPUTS(2, PRODUCT_INPUT_COUNT),                         \
              ATTRIBUTES(ProductAttributes, __VA_ARGS__, FIELD(ProductAttributes, relu, BOOL), \
                         FIELD(ProductAttributes, ceiling, REAL)),                             \
              .infer = infer_product                                                           \
    }
#define CONV_FIELDS                                                          \
    WINDOW_FIELDS(ProductAttributes), FIELD(ProductAttributes, groups, INT), \
        FIELD(ProductAttributes, depthwise, BOOL), FIELD(ProductAttributes, exact, BOOL)

const Op op_lowered_matmul = PRODUCT("lowered_matmul", FIELD(ProductAttributes, packed, BOOL),
                                     FIELD(ProductAttributes, paired, BOOL));
const Op op_lowered_conv = PRODUCT("lowered_conv", CONV_FIELDS);
const Op op_lowered_conv_input_gradient = PRODUCT("lowered_conv_input_gradient", CONV_FIELDS);
