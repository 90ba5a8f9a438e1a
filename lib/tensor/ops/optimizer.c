/* The ops that take an optimiser's step. */
#include "tensor/ops/rule.h"

static bool infer_adam(Inference *inference)
{
    const Type *const *inputs = inference->inputs, *parameter = inputs[0];
    DType dtype = parameter->dtype;
    return expect_float(inference, parameter) &&
           expect_type(inference, inputs[1], "gradient", dtype, parameter->shape) &&
           expect_type(inference, inputs[2], "exp_avg", dtype, parameter->shape) &&
           expect_type(inference, inputs[3], "exp_avg_sq", dtype, parameter->shape) &&
           expect_type(inference, inputs[4], "rates", dtype, SHAPE(dim_of(ADAM_RATE_COUNT))) &&
           (!inputs[5] || expect_type(inference, inputs[5], "proceed", DTYPE_BOOL, (Shape){0})) &&
           like_first_input(inference) && like_first_input(inference) &&
           like_first_input(inference);
}

const Op op_adam = {
    "adam",
    .version = NEVER_STORED,
    INPUTS(5, 6),
    ATTRIBUTES(AdamAttributes, FIELD(AdamAttributes, eps, REAL),
               FIELD(AdamAttributes, weight_decay, REAL)),
    .infer = infer_adam,
};
