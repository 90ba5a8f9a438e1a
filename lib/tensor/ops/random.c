/* The ops that make random numbers. */
#include "tensor/generator.h"
#include "tensor/ops/rule.h"

static bool infer_random(Inference *inference)
{
    const RandomAttributes *random = inference->attributes;
    return expect_type(inference, inference->inputs[0], "key", DTYPE_INT64, SHAPE(dim_of(3))) &&
           rule_give(inference, DTYPE_FLOAT32, random->shape);
}

const Op op_random = {
    "random",
    .version = 1,
    INPUTS(1, 1),
    ATTRIBUTES(RandomAttributes, FIELD(RandomAttributes, shape, SHAPE),
               FIELD(RandomAttributes, site, INT)),
    .infer = infer_random,
};

static bool infer_draw(Inference *inference)
{
    const DrawAttributes *draw = inference->attributes;
    if (draw->dtype != DTYPE_FLOAT32 && draw->dtype != DTYPE_FLOAT64)
        return rule_refuse(inference, "cannot make %s", dtype_names[draw->dtype]);
    return expect_type(inference, inference->inputs[0], "generator", DTYPE_INT64,
                       SHAPE(dim_of(GENERATOR_WORDS))) &&
           rule_give(inference, draw->dtype, draw->shape) && like_first_input(inference);
}

static const char *const distribution_names[] = {"uniform", "normal", "words", "permutation", NULL};

const Op op_draw = {
    "draw",
    .version = 1,
    INPUTS(1, 1),
    ATTRIBUTES(DrawAttributes, FIELD(DrawAttributes, shape, SHAPE),
               CHOICE(DrawAttributes, dtype, dtype_names),
               CHOICE(DrawAttributes, distribution, distribution_names),
               FIELD(DrawAttributes, a, REAL), FIELD(DrawAttributes, b, REAL)),
    .infer = infer_draw,
};
