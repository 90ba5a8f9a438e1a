/* The ops that move elements without changing them, and those that turn sizes into values.
 */
#include "tensor/ops/rule.h"

#include <inttypes.h>

#define SHAPE_ATTRIBUTES ATTRIBUTES(ShapeAttributes, FIELD(ShapeAttributes, shape, SHAPE))
#define SIZE_ATTRIBUTES ATTRIBUTES(SizeAttributes, FIELD(SizeAttributes, size, DIM))

/* Gives the first input the shape in the attributes, if it `fits`. */
static bool give_new_shape(Inference *inference, bool fits)
{
    const Type *x = inference->inputs[0];
    Type y = {x->dtype, ((const ShapeAttributes *)inference->attributes)->shape};
    return fits ? rule_give(inference, y.dtype, y.shape)
                : rule_refuse(inference, "cannot turn %s into %s", rule_show(inference, x),
                              rule_show(inference, &y));
}

static bool infer_reshape(Inference *inference)
{
    const ShapeAttributes *to = inference->attributes;
    Dim count = shape_count(&inference->inputs[0]->shape);
    return give_new_shape(inference, may_equal(inference, count, shape_count(&to->shape)));
}

const Op op_reshape = {
    "reshape",        .version = 1,           INPUTS(1, 1),
    SHAPE_ATTRIBUTES, .infer = infer_reshape, .is_view = true,
};

static bool infer_expand(Inference *inference)
{
    const Shape *from = &inference->inputs[0]->shape;
    const Shape *to = &((const ShapeAttributes *)inference->attributes)->shape;
    bool fits = from->rank == to->rank;
    for (int i = 0; fits && i < to->rank; i++)
        fits = dim_is(from->dims[i], 1) || may_equal(inference, from->dims[i], to->dims[i]);
    return give_new_shape(inference, fits);
}

const Op op_expand = {
    "expand", .version = 1, INPUTS(1, 1), SHAPE_ATTRIBUTES, .infer = infer_expand, .is_view = true,
};

static bool infer_permute(Inference *inference)
{
    const Ints *order = &((const PermuteAttributes *)inference->attributes)->order;
    const Type *x = inference->inputs[0];
    Shape shape = {.rank = order->count};
    unsigned seen = 0;
    for (int i = 0; i < order->count; i++) {
        if (!expect_axis(inference, x, order->items[i]))
            return false;
        seen |= 1U << order->items[i];
        shape.dims[i] = x->shape.dims[order->items[i]];
    }
    if (shape.rank != x->shape.rank || seen + 1 != 1U << shape.rank)
        return rule_refuse(inference, "must name each dimension of %s once",
                           rule_show(inference, x));
    return rule_give(inference, x->dtype, shape);
}

const Op op_permute = {
    "permute",
    .version = 1,
    INPUTS(1, 1),
    ATTRIBUTES(PermuteAttributes, FIELD(PermuteAttributes, order, INTS)),
    .infer = infer_permute,
    .is_view = true,
};

static bool may_lie_within(const Inference *inference, Dim position, Dim size)
{
    return may_be_at_most(inference, dim_of(0), position) &&
           may_be_at_most(inference, position, dim_sub(size, dim_of(1)));
}

static bool infer_slice(Inference *inference)
{
    const SliceAttributes *slice = inference->attributes;
    const Type *x = inference->inputs[0];
    if (!expect_axis(inference, x, slice->axis))
        return false;
    if (slice->step == 0 || slice->step > MAX_ELEMENTS || slice->step < -MAX_ELEMENTS)
        return rule_refuse(inference, "cannot take steps of %" PRId64, slice->step);
    Shape shape = x->shape;
    Dim size = shape.dims[slice->axis];
    Dim last =
        dim_add(slice->start, dim_mul(dim_sub(slice->length, dim_of(1)), dim_of(slice->step)));
    if (!may_equal(inference, slice->length, dim_of(0)) &&
        !(may_lie_within(inference, slice->start, size) && may_lie_within(inference, last, size)))
        return rule_refuse(inference,
                           "is out of range: positions %s in dimension %" PRId64 " of %s",
                           rule_show(inference, &(Type){.shape = SHAPE(slice->start, last)}),
                           slice->axis, rule_show(inference, x));
    shape.dims[slice->axis] = slice->length;
    return rule_give(inference, x->dtype, shape);
}

const Op op_slice = {
    "slice",
    .version = 1,
    INPUTS(1, 1),
    ATTRIBUTES(SliceAttributes, FIELD(SliceAttributes, axis, INT),
               FIELD(SliceAttributes, start, DIM), FIELD(SliceAttributes, length, DIM),
               FIELD(SliceAttributes, step, INT)),
    .infer = infer_slice,
    .is_view = true,
};

static bool infer_concat(Inference *inference)
{
    int64_t axis = ((const AxisAttributes *)inference->attributes)->axis;
    Type result = *inference->inputs[0];
    Dim total = dim_of(0);
    for (int i = 0; i < inference->input_count; i++) {
        const Type *part = inference->inputs[i];
        if (!expect_axis(inference, part, axis))
            return false;
        result.shape.dims[axis] = part->shape.dims[axis];
        if (!expect_type(inference, part, "next part", result.dtype, result.shape))
            return false;
        total = dim_add(total, part->shape.dims[axis]);
    }
    result.shape.dims[axis] = total;
    return rule_give(inference, result.dtype, result.shape);
}

const Op op_concat = {
    "concat", .version = 1, INPUTS(1, ANY_NUMBER), AXIS_ATTRIBUTES, .infer = infer_concat,
};

static bool infer_size(Inference *inference)
{
    const SizeAttributes *size = inference->attributes;
    return dim_is_valid(dim_substitute(size->size, inference->bindings))
               ? rule_give(inference, DTYPE_INT64, (Shape){0})
               : rule_refuse(inference, "is too large, or divides by zero");
}

const Op op_size = {"size", .version = 1, INPUTS(0, 0), SIZE_ATTRIBUTES, .infer = infer_size};

static bool infer_arange(Inference *inference)
{
    const SizeAttributes *size = inference->attributes;
    return rule_give(inference, DTYPE_INT64, SHAPE(size->size));
}

const Op op_arange = {"arange", .version = 1, INPUTS(0, 0), SIZE_ATTRIBUTES, .infer = infer_arange};
