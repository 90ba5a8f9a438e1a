/* The ops on quantised numbers. */
#include "tensor/ops/quantized.h"

#include "tensor/ops/rule.h"

/* ---- Stored ---- */

static bool expect_bytes(Inference *inference, const Type *type, const char *role)
{
    return type->dtype == DTYPE_INT8 || type->dtype == DTYPE_UINT8 ||
           rule_refuse(inference, "needs its %s to be int8 or uint8, not %s", role,
                       dtype_names[type->dtype]);
}

/* Checks the scale and the zero point of a tensor of this shape. */
static bool expect_levels(Inference *inference, Shape shape, DType bytes)
{
    const QuantizeAttributes *a = inference->attributes;
    const Type *scale = inference->inputs[1];
    if (a->block < 0 || a->block > MAX_ELEMENTS)
        return rule_refuse(inference, "needs a block that is a size, or 0 for none");
    if ((a->block || scale->shape.rank) && !expect_axis(inference, inference->inputs[0], a->axis))
        return false;
    if (a->block)
        shape.dims[a->axis] =
            dim_floor_div(dim_add(shape.dims[a->axis], dim_of(a->block - 1)), dim_of(a->block));
    else
        shape = scale->shape.rank ? SHAPE(shape.dims[a->axis]) : (Shape){0};
    return expect_type(inference, scale, "scale", DTYPE_FLOAT32, shape) &&
           expect_type(inference, optional_input(inference, 2), "zero point", bytes, shape);
}

static bool infer_quantize(Inference *inference)
{
    const Type *x = inference->inputs[0], *zero = inference->inputs[2];
    return expect_type(inference, x, "input", DTYPE_FLOAT32, x->shape) &&
           expect_bytes(inference, zero, "zero point") &&
           expect_levels(inference, x->shape, zero->dtype) &&
           rule_give(inference, zero->dtype, x->shape);
}

static bool infer_dequantize(Inference *inference)
{
    const Type *bytes = inference->inputs[0];
    Shape shape = bytes->shape;
    if (((const QuantizeAttributes *)inference->attributes)->nibbles) {
        if (bytes->dtype != DTYPE_UINT8 || !shape.rank || optional_input(inference, 2))
            return rule_refuse(inference, "needs nibbles in rows of uint8, with no zero point");
        shape.dims[shape.rank - 1] = dim_mul(shape.dims[shape.rank - 1], dim_of(2));
    }
    return expect_bytes(inference, bytes, "input") &&
           expect_levels(inference, shape, bytes->dtype) &&
           rule_give(inference, DTYPE_FLOAT32, shape);
}

#define LEVEL_FIELDS FIELD(QuantizeAttributes, axis, INT), FIELD(QuantizeAttributes, block, INT)
#define DEQUANTIZE_ATTRIBUTES \
    ATTRIBUTES(QuantizeAttributes, LEVEL_FIELDS, FIELD(QuantizeAttributes, nibbles, BOOL))

const Op op_quantize = {
    "quantize",
    .version = 1,
    INPUTS(3, 3),
    ATTRIBUTES(QuantizeAttributes, LEVEL_FIELDS),
    .infer = infer_quantize,
};
const Op op_dequantize = {
    "dequantize", .version = 1, INPUTS(2, 3), DEQUANTIZE_ATTRIBUTES, .infer = infer_dequantize,
};

/* ---- Made by passes ---- */

static bool infer_pack_quads(Inference *inference)
{
    const Dim *dims = inference->inputs[0]->shape.dims;
    Dim panels = dim_of(ceil_div(dims[1].constant, PANEL_WIDTH));
    Dim quads = dim_of(ceil_div(dims[3].constant * dims[4].constant, QUAD));
    return rule_give(inference, DTYPE_INT32,
                     SHAPE(dims[0], panels, dims[2], quads, dim_of(PANEL_WIDTH))) &&
           rule_give(inference, DTYPE_INT32, SHAPE(dims[0], dims[1]));
}

const Op op_pack_quads = {
    "pack_quads",
    .version = NEVER_STORED,
    INPUTS(1, 1),
    .infer = infer_pack_quads,
};

static bool infer_integer_product(Inference *inference)
{
    const IntegerAttributes *product = inference->attributes;
    return rule_give(inference, product->dtype, product->shape);
}

/* Their fields are only shown. */
#define INTEGER_PRODUCT(name, ...)                                                       \
    {                                                                                    \
        name, .version = NEVER_STORED, INPUTS(INTEGER_ROW_SCALE, INTEGER_INPUT_COUNT),   \
              ATTRIBUTES(IntegerAttributes, __VA_ARGS__), .infer = infer_integer_product \
    }

const Op op_integer_matmul =
    INTEGER_PRODUCT("integer_matmul", CHOICE(IntegerAttributes, dtype, dtype_names));
const Op op_integer_conv = INTEGER_PRODUCT("integer_conv", WINDOW_FIELDS(IntegerAttributes),
                                           FIELD(IntegerAttributes, groups, INT),
                                           FIELD(IntegerAttributes, depthwise, BOOL));

static bool infer_byte_max_pool(Inference *inference)
{
    Inference of_floats = *inference;
    of_floats.inputs = (const Type *[]){&(Type){DTYPE_FLOAT32, inference->inputs[0]->shape}};
    return op_max_pool.infer(&of_floats) &&
           rule_give(inference, DTYPE_UINT8, of_floats.outputs.items[0].shape);
}

const Op op_byte_max_pool = {
    "byte_max_pool",
    .version = NEVER_STORED,
    INPUTS(1, 1),
    ATTRIBUTES(PoolAttributes, WINDOW_FIELDS(PoolAttributes)),
    .infer = infer_byte_max_pool,
};

const Op op_grouped_matmul = {
    "grouped_matmul",      .version = NEVER_STORED,       INPUTS(PRODUCT_BIAS, GROUPED_INPUT_COUNT),
    DEQUANTIZE_ATTRIBUTES, .infer = infer_rowwise_matmul,
};
