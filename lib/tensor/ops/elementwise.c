/* The ops that apply a scalar function: to each element, or along axes. */
#include "tensor/ops/rule.h"

/* Only a dimension that is known to be 1 grows. A free one must match, whatever its size. */
static bool broadcast(Inference *inference, Shape *shape, const Type *operand)
{
    Shape result = shape->rank < operand->shape.rank ? operand->shape : *shape;
    for (int back = 1; back <= shape->rank && back <= operand->shape.rank; back++) {
        Dim a = shape->dims[shape->rank - back];
        Dim b = operand->shape.dims[operand->shape.rank - back];
        if (!dim_is(a, 1) && !dim_is(b, 1) && !may_equal(inference, a, b))
            return rule_refuse(inference, "cannot broadcast %s with %s",
                               rule_show(inference, &(Type){.shape = *shape}),
                               rule_show(inference, operand));
        result.dims[result.rank - back] = dim_is(a, 1) ? b : dim_is(b, 1) ? a : dim_plainer(a, b);
    }
    *shape = result;
    return true;
}

static bool infer_elementwise(Inference *inference)
{
    Scalar function = ((const ElementwiseAttributes *)inference->attributes)->function;
    int count = inference->input_count;
    if (count != scalar_arity(function))
        return rule_refuse(inference, "takes %d operands, not %d", scalar_arity(function), count);
    const Type *last = inference->inputs[count - 1];
    if (scalar_domain(function) == DOMAIN_FLOAT && !expect_float(inference, last))
        return false;
    if (scalar_domain(function) == DOMAIN_INTEGER &&
        (dtype_is_float(last->dtype) || last->dtype == DTYPE_BOOL))
        return rule_refuse(inference, "expects integers but gets %s", dtype_names[last->dtype]);
    Shape shape = {0};
    for (int i = 0; i < count; i++) {
        const Type *operand = inference->inputs[i];
        bool is_condition = function == SCALAR_WHERE && i == 0;
        if (!expect_type(inference, operand, is_condition ? "condition" : "operand",
                         is_condition ? DTYPE_BOOL : last->dtype, operand->shape) ||
            !broadcast(inference, &shape, operand))
            return false;
    }
    return rule_give(inference, scalar_domain(function) == DOMAIN_TEST ? DTYPE_BOOL : last->dtype,
                     shape);
}

const Op op_elementwise = {
    "elementwise",
    .version = 1,
    INPUTS(1, ANY_NUMBER),
    ATTRIBUTES(ElementwiseAttributes, CHOICE(ElementwiseAttributes, function, scalar_names)),
    .infer = infer_elementwise,
};

static bool infer_cast(Inference *inference)
{
    const CastAttributes *cast = inference->attributes;
    return rule_give(inference, cast->dtype, inference->inputs[0]->shape);
}

const Op op_cast = {
    "cast",
    .version = 1,
    INPUTS(1, 1),
    ATTRIBUTES(CastAttributes, CHOICE(CastAttributes, dtype, dtype_names)),
    .infer = infer_cast,
};

const Op op_detach = {
    "detach", .version = 1, INPUTS(1, 1), .infer = like_first_input, .is_view = true,
};

static bool infer_reduce(Inference *inference)
{
    const ReduceAttributes *reduce = inference->attributes;
    const Type *x = inference->inputs[0];
    bool picks = reduce->function == SCALAR_MAXIMUM || reduce->function == SCALAR_MINIMUM;
    if (!picks && reduce->function != SCALAR_ADD && reduce->function != SCALAR_MUL)
        return rule_refuse(inference, "cannot use %s", scalar_names[reduce->function]);
    if (!reduce->axes.count)
        return rule_refuse(inference, "needs at least one dimension");
    Shape shape = x->shape;
    for (int i = 0; i < reduce->axes.count; i++) {
        int64_t axis = reduce->axes.items[i];
        if (!expect_axis(inference, x, axis))
            return false;
        if (i && axis <= reduce->axes.items[i - 1])
            return rule_refuse(inference, "needs distinct dimensions in ascending order");
        if (picks && !may_be_at_most(inference, dim_of(1), shape.dims[axis]))
            return rule_refuse(inference, "finds no %s in the empty %s",
                               scalar_names[reduce->function], rule_show(inference, x));
        shape.dims[axis] = dim_of(1);
    }
    return rule_give(inference, x->dtype, shape);
}

const Op op_reduce = {
    "reduce",
    .version = 1,
    INPUTS(1, 1),
    ATTRIBUTES(ReduceAttributes, CHOICE(ReduceAttributes, function, scalar_names),
               FIELD(ReduceAttributes, axes, INTS)),
    .infer = infer_reduce,
};
