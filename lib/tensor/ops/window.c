/* The ops that slide a window: convolutions and pools. */
#include "tensor/ops/rule.h"
#include "tensor/ops/winners.h"

#include <inttypes.h>

#define CONV_FIELDS WINDOW_FIELDS(ConvAttributes), FIELD(ConvAttributes, groups, INT)
#define POOL_FIELDS WINDOW_FIELDS(PoolAttributes), FIELD(PoolAttributes, ceil_mode, BOOL)
#define MAX_ATTRIBUTES ATTRIBUTES(PoolAttributes, POOL_FIELDS)
#define AVERAGE_ATTRIBUTES \
    ATTRIBUTES(PoolAttributes, POOL_FIELDS, FIELD(PoolAttributes, count_include_pad, BOOL))

/* Keeps the arithmetic on a window's numbers far from overflow. */
enum { MAX_WINDOW_NUMBER = 1 << 20 };

static bool expect_numbers(Inference *inference, const Ints *list, const char *name, int count,
                           int64_t least)
{
    if (list->count != count)
        return rule_refuse(inference, "needs %d numbers for its %s but gets %d", count, name,
                           list->count);
    for (int i = 0; i < count; i++)
        if (list->items[i] < least || list->items[i] > MAX_WINDOW_NUMBER)
            return rule_refuse(inference,
                               "needs its %s to lie from %" PRId64 " to %d but gets %" PRId64, name,
                               least, MAX_WINDOW_NUMBER, list->items[i]);
    return true;
}

/* Checks a window over `x`, and gives x's shape with the window's positions as spatial sizes. */
static bool slide(Inference *inference, const Window *window, const Type *x, bool ceil_mode,
                  Shape *shape)
{
    int count = x->shape.rank - 2;
    if (!expect_float(inference, x) ||
        !expect_rank(inference, x, "input", 3, 2 + MAX_SPATIAL_RANK) ||
        !expect_numbers(inference, &window->size, "kernel size", count, 1) ||
        !expect_numbers(inference, &window->stride, "stride", count, 1) ||
        !expect_numbers(inference, &window->dilation, "dilation", count, 1) ||
        !expect_numbers(inference, &window->pad_before, "padding", count, 0) ||
        !expect_numbers(inference, &window->pad_after, "padding", count, 0))
        return false;
    *shape = x->shape;
    for (int i = 0; i < count; i++) {
        int64_t span = window->dilation.items[i] * (window->size.items[i] - 1) + 1;
        int64_t stride = window->stride.items[i], slack = window->pad_after.items[i] - span;
        /* Rounding up adds no window that would start beyond the input. */
        if (ceil_mode)
            slack = max_i64(slack, min_i64(slack + stride - 1, -1));
        Dim room = dim_add(x->shape.dims[2 + i], dim_of(window->pad_before.items[i] + slack));
        if (!may_be_at_most(inference, dim_of(0), room) ||
            !may_be_at_most(inference, dim_of(1), x->shape.dims[2 + i]))
            return rule_refuse(inference,
                               "cannot fit a window of %" PRId64
                               " in dimension %d of %s; use a larger "
                               "input, more padding or a smaller kernel",
                               span, 2 + i, rule_show(inference, x));
        shape->dims[2 + i] = dim_add(dim_floor_div(room, dim_of(stride)), dim_of(1));
    }
    return true;
}

static Shape filter_shape(const ConvAttributes *conv, Dim outputs, Dim inputs)
{
    Shape shape = SHAPE(outputs, dim_floor_div(inputs, dim_of(conv->groups)));
    for (int i = 0; i < conv->window.size.count; i++)
        shape.dims[shape.rank++] = dim_of(conv->window.size.items[i]);
    return shape;
}

static bool may_divide(const Inference *inference, Dim size, int64_t groups)
{
    return may_equal(inference, size, dim_mul(dim_floor_div(size, dim_of(groups)), dim_of(groups)));
}

/* Checks a convolution of `x` with the node's weight, and gives the result's shape. */
static bool convolve(Inference *inference, const Type *x, Shape *result)
{
    const ConvAttributes *conv = inference->attributes;
    const Type *weight = inference->inputs[1];
    Shape shape;
    if (!slide(inference, &conv->window, x, false, &shape) ||
        !expect_rank(inference, weight, "weight", shape.rank, shape.rank))
        return false;
    Dim inputs = x->shape.dims[1], outputs = weight->shape.dims[0];
    if (conv->groups < 1 || !may_divide(inference, inputs, conv->groups) ||
        !may_divide(inference, outputs, conv->groups))
        return rule_refuse(inference,
                           "cannot split the channels of %s and %s into %" PRId64 " groups",
                           rule_show(inference, x), rule_show(inference, weight), conv->groups);
    shape.dims[1] = outputs;
    /* Kernels make padded copies of the input, and of the output's gradient. */
    Type padded = {x->dtype, SHAPE(x->shape.dims[0], dim_add(inputs, outputs))};
    for (int i = 0; i < conv->window.size.count; i++) {
        int64_t padding = conv->window.pad_before.items[i] + conv->window.pad_after.items[i];
        padded.shape.dims[padded.shape.rank++] = dim_add(x->shape.dims[2 + i], dim_of(padding));
    }
    *result = shape;
    return expect_size(inference, &padded) &&
           expect_type(inference, weight, "weight", x->dtype, filter_shape(conv, outputs, inputs));
}

static bool infer_conv(Inference *inference)
{
    const Type *x = inference->inputs[0];
    Shape shape = {0};
    return convolve(inference, x, &shape) &&
           expect_type(inference, optional_input(inference, 2), "bias", x->dtype,
                       SHAPE(shape.dims[1])) &&
           rule_give(inference, x->dtype, shape);
}

const Op op_conv = {
    "conv",
    .version = 2,
    INPUTS(2, 3),
    ATTRIBUTES(ConvAttributes, CONV_FIELDS, FIELD(ConvAttributes, exact, BOOL)),
    .infer = infer_conv,
};

static bool infer_conv_input_gradient(Inference *inference)
{
    const ConvAttributes *conv = inference->attributes;
    const Type *dy = inference->inputs[0], x = {dy->dtype, conv->input};
    Shape shape = {0};
    return convolve(inference, &x, &shape) &&
           expect_type(inference, dy, "input", dy->dtype, shape) &&
           rule_give(inference, x.dtype, x.shape);
}

const Op op_conv_input_gradient = {
    "conv_input_gradient",
    .version = 1,
    INPUTS(2, 2),
    ATTRIBUTES(ConvAttributes, CONV_FIELDS, FIELD(ConvAttributes, input, SHAPE)),
    .infer = infer_conv_input_gradient,
};

static bool infer_conv_weight_gradient(Inference *inference)
{
    const Type *dy = inference->inputs[0], *x = inference->inputs[1];
    return rule_give(inference, x->dtype,
                     filter_shape(inference->attributes, dy->shape.dims[1], x->shape.dims[1]));
}

const Op op_conv_weight_gradient = {
    "conv_weight_gradient",
    .version = NEVER_STORED,
    INPUTS(2, 2),
    ATTRIBUTES(ConvAttributes, CONV_FIELDS),
    .infer = infer_conv_weight_gradient,
};

static bool infer_pool(Inference *inference)
{
    const PoolAttributes *pool = inference->attributes;
    const Window *window = &pool->window;
    Shape shape;
    if (!slide(inference, window, inference->inputs[0], pool->ceil_mode, &shape))
        return false;
    for (int i = 0; i < window->size.count; i++) {
        int64_t padding = max_i64(window->pad_before.items[i], window->pad_after.items[i]);
        if (padding > window->size.items[i] / 2)
            return rule_refuse(inference,
                               "needs its padding, %" PRId64
                               ", to be at most half its kernel size, "
                               "%" PRId64,
                               padding, window->size.items[i]);
    }
    bool locates = inference->op == &op_max_pool_indices;
    return rule_give(inference, locates ? DTYPE_INT64 : inference->inputs[0]->dtype, shape);
}

const Op op_max_pool_indices = {
    "max_pool_indices", .version = 2, INPUTS(1, 1), MAX_ATTRIBUTES, .infer = infer_pool,
};
const Op op_max_pool = {
    "max_pool", .version = 2, INPUTS(1, 1), MAX_ATTRIBUTES, .infer = infer_pool,
};
const Op op_avg_pool = {
    "avg_pool", .version = 1, INPUTS(1, 1), AVERAGE_ATTRIBUTES, .infer = infer_pool,
};
const Op op_max_pool_gradient = {
    "max_pool_gradient", .version = NEVER_STORED,    INPUTS(2, 2),
    MAX_ATTRIBUTES,      .infer = like_second_input,
};
const Op op_avg_pool_gradient = {
    "avg_pool_gradient", .version = NEVER_STORED,    INPUTS(2, 2),
    AVERAGE_ATTRIBUTES,  .infer = like_second_input,
};

static bool infer_pool_winners(Inference *inference)
{
    if (!infer_pool(inference))
        return false;
    Type pooled = inference->outputs.items[0];
    rule_give(inference, pooled.dtype, pooled.shape);
    return rule_give(inference, pooled.dtype, pooled.shape);
}

static bool infer_unpool(Inference *inference)
{
    const WinnersAttributes *winners = inference->attributes;
    return rule_give(inference, inference->inputs[0]->dtype, winners->input);
}

/* The fields are only shown. PoolAttributes comes first, so its offsets hold. */
const Op op_pool_winners = {
    "pool_winners",
    .version = NEVER_STORED,
    INPUTS(1, 3),
    ATTRIBUTES(WinnersAttributes, WINDOW_FIELDS(PoolAttributes),
               FIELD(WinnersAttributes, relu, BOOL)),
    .infer = infer_pool_winners,
};
const Op op_unpool = {
    "unpool",
    .version = NEVER_STORED,
    INPUTS(2, UNPOOL_INPUT_COUNT),
    ATTRIBUTES(WinnersAttributes, WINDOW_FIELDS(PoolAttributes)),
    .infer = infer_unpool,
};
