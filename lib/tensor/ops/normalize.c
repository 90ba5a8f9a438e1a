/* The ops that normalise: softmax, cross-entropy, and the layer and batch norms. */
#include "tensor/ops/rule.h"

#define SOFTMAX_ATTRIBUTES ATTRIBUTES(SoftmaxAttributes, FIELD(SoftmaxAttributes, log, BOOL))
#define CROSS_ENTROPY_ATTRIBUTES \
    ATTRIBUTES(CrossEntropyAttributes, FIELD(CrossEntropyAttributes, ignore_index, INT))
#define NORM_ATTRIBUTES ATTRIBUTES(NormAttributes, FIELD(NormAttributes, eps, REAL))

/* Checks that the first input holds floats, in at least `rank` dimensions. */
static bool expect_floats(Inference *inference, int rank)
{
    return expect_float(inference, inference->inputs[0]) &&
           expect_rank(inference, inference->inputs[0], "input", rank, MAX_RANK);
}

/* Checks that each input after the first has one item a channel. */
static bool expect_vectors(Inference *inference, DType dtype, Dim channels)
{
    static const char *const roles[] = {NULL, "weight", "bias", "mean", "variance"};
    for (int i = 1; i < inference->input_count && i < COUNT_OF(roles); i++)
        if (!expect_type(inference, inference->inputs[i], roles[i], dtype, SHAPE(channels)))
            return false;
    return true;
}

static bool give_pair(Inference *inference, DType dtype, Shape shape)
{
    rule_give(inference, dtype, shape);
    return rule_give(inference, dtype, shape);
}

static bool infer_softmax(Inference *inference)
{
    return expect_floats(inference, 1) && like_first_input(inference);
}

const Op op_softmax = {
    "softmax", .version = 1, INPUTS(1, 1), SOFTMAX_ATTRIBUTES, .infer = infer_softmax,
};
const Op op_softmax_gradient = {
    "softmax_gradient", .version = NEVER_STORED,    INPUTS(2, 2),
    SOFTMAX_ATTRIBUTES, .infer = like_second_input,
};

static bool infer_cross_entropy(Inference *inference)
{
    const Type *logits = inference->inputs[0];
    Shape rows = SHAPE(logits->shape.dims[0]);
    return expect_float(inference, logits) && expect_rank(inference, logits, "logits", 2, 2) &&
           expect_type(inference, inference->inputs[1], "target", DTYPE_INT64, rows) &&
           give_pair(inference, dtype_widened(logits->dtype), rows);
}

const Op op_cross_entropy = {
    "cross_entropy",
    .version = 1,
    INPUTS(2, 2),
    CROSS_ENTROPY_ATTRIBUTES,
    .infer = infer_cross_entropy,
};
const Op op_cross_entropy_gradient = {
    "cross_entropy_gradient", .version = NEVER_STORED,    INPUTS(4, 4),
    CROSS_ENTROPY_ATTRIBUTES, .infer = like_second_input,
};

static bool infer_layer_norm(Inference *inference)
{
    Shape rows = inference->inputs[0]->shape;
    DType dtype = inference->inputs[0]->dtype;
    if (!expect_floats(inference, 1) || !expect_vectors(inference, dtype, rows.dims[rows.rank - 1]))
        return false;
    rows.dims[rows.rank - 1] = dim_of(1);
    return like_first_input(inference) && give_pair(inference, dtype, rows);
}

const Op op_layer_norm = {
    "layer_norm", .version = 1, INPUTS(1, 3), NORM_ATTRIBUTES, .infer = infer_layer_norm,
};

static bool infer_layer_norm_gradient(Inference *inference)
{
    const Type *x = inference->inputs[1];
    return like_second_input(inference) &&
           give_pair(inference, x->dtype, SHAPE(x->shape.dims[x->shape.rank - 1]));
}

const Op op_layer_norm_gradient = {
    "layer_norm_gradient",
    .version = NEVER_STORED,
    INPUTS(4, 5),
    .infer = infer_layer_norm_gradient,
};

static bool infer_batch_norm(Inference *inference)
{
    const Type *x = inference->inputs[0];
    return expect_floats(inference, 2) &&
           expect_vectors(inference, dtype_widened(x->dtype), x->shape.dims[1]) &&
           like_first_input(inference);
}

const Op op_batch_norm = {
    "batch_norm", .version = 1, INPUTS(5, 5), NORM_ATTRIBUTES, .infer = infer_batch_norm,
};

static bool infer_channel_pair(Inference *inference)
{
    const Type *x = inference->inputs[0];
    return give_pair(inference, dtype_widened(x->dtype), SHAPE(x->shape.dims[1]));
}

static bool infer_batch_norm_training(Inference *inference)
{
    const Type *x = inference->inputs[0];
    if (!infer_batch_norm(inference))
        return false;
    Dim values = dim_mul(x->shape.dims[0], shape_product(&x->shape, 2, x->shape.rank));
    if (!may_be_at_most(inference, dim_of(2), values))
        return rule_refuse(inference,
                           "needs more than one value a channel but gets %s; use a larger batch",
                           rule_show(inference, x));
    return infer_channel_pair(inference);
}

const Op op_batch_norm_training = {
    "batch_norm_training",
    .version = 1,
    INPUTS(3, 3),
    NORM_ATTRIBUTES,
    .infer = infer_batch_norm_training,
};
const Op op_channel_moments = {
    "channel_moments",
    .version = NEVER_STORED,
    INPUTS(1, 1),
    .infer = infer_channel_pair,
};
const Op op_channel_sums = {
    "channel_sums",
    .version = NEVER_STORED,
    INPUTS(3, 3),
    .infer = infer_channel_pair,
};
