/* The ops between complex numbers and pairs of floats. */
#include "tensor/ops/complex.h"

#include "tensor/ops/rule.h"

static bool infer_view_as_real(Inference *inference)
{
    const Type *z = inference->inputs[0];
    if (!dtype_is_complex(z->dtype))
        return rule_refuse(inference, "expects complex numbers but gets %s", dtype_names[z->dtype]);
    Shape shape = z->shape;
    if (shape.rank == MAX_RANK)
        return rule_refuse(inference, "takes complex tensors of up to %d dimensions", MAX_RANK - 1);
    shape.dims[shape.rank++] = dim_of(2);
    return rule_give(inference, dtype_real(z->dtype), shape);
}

const Op op_view_as_real = {
    "view_as_real",
    .version = 1,
    INPUTS(1, 1),
    .infer = infer_view_as_real,
};

static bool infer_view_as_complex(Inference *inference)
{
    const Type *pairs = inference->inputs[0];
    Shape shape = pairs->shape;
    if (pairs->dtype != DTYPE_FLOAT32 && pairs->dtype != DTYPE_FLOAT64)
        return rule_refuse(inference, "expects float32 or float64 but gets %s",
                           dtype_names[pairs->dtype]);
    if (!shape.rank || !may_equal(inference, shape.dims[shape.rank - 1], dim_of(2)))
        return rule_refuse(inference, "expects a last dimension of 2 but gets %s",
                           rule_show(inference, pairs));
    shape.rank--;
    return rule_give(inference, dtype_complex(pairs->dtype), shape);
}

const Op op_view_as_complex = {
    "view_as_complex",
    .version = 1,
    INPUTS(1, 1),
    .infer = infer_view_as_complex,
};

Tensor tensor_as_real(const Tensor *tensor)
{
    Tensor pairs = *tensor;
    if (!dtype_is_complex(tensor->dtype) || tensor->rank == MAX_RANK)
        return pairs;
    pairs.dtype = dtype_real(tensor->dtype);
    for (int axis = 0; axis < tensor->rank; axis++)
        pairs.strides[axis] *= 2;
    pairs.sizes[pairs.rank] = 2;
    pairs.strides[pairs.rank++] = 1;
    return pairs;
}
