/* The ops that pick or place rows by index, and those that order a row or sum along it. */
#include "tensor/ops/rule.h"

#include <inttypes.h>

bool fail_index(Error *error, int64_t index, int64_t size)
{
    return fail(error, "index %" PRId64 " is out of range; it must lie from 0 to %" PRId64, index,
                size - 1);
}

bool fail_target(Error *error, int64_t target, int64_t classes)
{
    return fail(error,
                "the target %" PRId64 " is out of range: the model has %" PRId64
                " outputs, so it must lie from 0 to %" PRId64,
                target, classes, classes - 1);
}

static bool shape_of_selection(Inference *inference, Shape *shape)
{
    int64_t axis = ((const AxisAttributes *)inference->attributes)->axis;
    const Type *x = inference->inputs[0], *indices = inference->inputs[1];
    if (!expect_axis(inference, x, axis) ||
        !expect_type(inference, indices, "indices", DTYPE_INT64, indices->shape) ||
        !expect_rank(inference, indices, "indices", 0, MAX_RANK + 1 - x->shape.rank))
        return false;
    *shape = (Shape){0};
    for (int i = 0; i < x->shape.rank; i++) {
        for (int j = 0; i == axis && j < indices->shape.rank; j++)
            shape->dims[shape->rank++] = indices->shape.dims[j];
        if (i != axis)
            shape->dims[shape->rank++] = x->shape.dims[i];
    }
    return true;
}

static bool infer_index_select(Inference *inference)
{
    Shape shape;
    return shape_of_selection(inference, &shape) &&
           rule_give(inference, inference->inputs[0]->dtype, shape);
}

const Op op_index_select = {
    "index_select", .version = 1, INPUTS(2, 2), AXIS_ATTRIBUTES, .infer = infer_index_select,
};

static bool infer_index_add(Inference *inference)
{
    Shape shape;
    return shape_of_selection(inference, &shape) &&
           expect_type(inference, inference->inputs[2], "rows", inference->inputs[0]->dtype,
                       shape) &&
           like_first_input(inference);
}

const Op op_index_add = {
    "index_add",        .version = 1, INPUTS(3, 3), AXIS_ATTRIBUTES, .infer = infer_index_add,
    .is_scatter = true,
};
const Op op_index_put = {
    "index_put",        .version = 1, INPUTS(3, 3), AXIS_ATTRIBUTES, .infer = infer_index_add,
    .is_scatter = true,
};

_Static_assert(offsetof(IndexReduceAttributes, axis) == offsetof(AxisAttributes, axis),
               "one is read as the other");

static bool infer_index_reduce(Inference *inference)
{
    Scalar function = ((const IndexReduceAttributes *)inference->attributes)->function;
    if (function != SCALAR_MUL && function != SCALAR_MAXIMUM && function != SCALAR_MINIMUM)
        return rule_refuse(inference, "cannot use %s", scalar_names[function]);
    return infer_index_add(inference);
}

const Op op_index_reduce = {
    "index_reduce",
    .version = 1,
    INPUTS(3, 3),
    ATTRIBUTES(IndexReduceAttributes, FIELD(IndexReduceAttributes, axis, INT),
               CHOICE(IndexReduceAttributes, function, scalar_names)),
    .infer = infer_index_reduce,
    .is_scatter = true,
};

static bool infer_argsort(Inference *inference)
{
    const Type *x = inference->inputs[0];
    return expect_rank(inference, x, "input", 1, MAX_RANK) &&
           rule_give(inference, DTYPE_INT64, x->shape);
}

const Op op_argsort = {
    "argsort",
    .version = 1,
    INPUTS(1, 1),
    ATTRIBUTES(SortAttributes, FIELD(SortAttributes, descending, BOOL)),
    .infer = infer_argsort,
};

static bool infer_cumsum(Inference *inference)
{
    return expect_rank(inference, inference->inputs[0], "input", 1, MAX_RANK) &&
           like_first_input(inference);
}

const Op op_cumsum = {"cumsum", .version = 1, INPUTS(1, 1), .infer = infer_cumsum};
