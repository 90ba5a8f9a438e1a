/* What a tensor says of itself, and its conversions. */
#include "nn/family.h"

static Object shape(Arguments *a)
{
    return object_shape(a->in, &arg_tensor(a, "input")->type.shape);
}

static Object size(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return arg_given(a, "dim") ? object_dim(value_dim(x, arg_axis(a, "dim", x))) : shape(a);
}

static Object rank(Arguments *a)
{
    return object_int(value_rank(arg_tensor(a, "input")));
}

static Object numel(Arguments *a)
{
    return object_dim(shape_count(&arg_tensor(a, "input")->type.shape));
}

static Object dtype(Arguments *a)
{
    return object_dtype(arg_tensor(a, "input")->type.dtype);
}

static Object is_floating_point(Arguments *a)
{
    return object_bool(dtype_is_float(arg_tensor(a, "input")->type.dtype));
}

/* The command line chooses the device, so to a model there is only one. */
static Object device(Arguments *a)
{
    return object_string("cpu");
}

static Object itself(Arguments *a)
{
    return arg(a, "input");
}

static Object copy(Arguments *a)
{
    return give(a, arg_tensor(a, "input"));
}

static Object detach(Arguments *a)
{
    return give(a, graph_detach(a->g, arg_tensor(a, "input")));
}

static Object converted(Arguments *a, DType target)
{
    Value *x = arg_tensor(a, "input");
    if (x->type.dtype == target && !arg_bool(a, "copy"))
        return itself(a);
    return give(a, graph_cast(a->g, x, target));
}

static Object convert(Arguments *a)
{
    return converted(a, (DType)a->row->tag);
}

static Object to(Arguments *a)
{
    DType target = arg_tensor(a, "input")->type.dtype;
    Sequence targets = arg_items(a, "targets");
    LIST_EACH (item, &targets) {
        if (item->kind == OBJECT_DTYPE)
            target = item->dtype;
        else if (item->kind == OBJECT_TENSOR)
            target = object_as_tensor(a->in, *item, "the target")->type.dtype;
        else if (item->kind != OBJECT_STRING)
            object_refuse(a->in, *item, "the target", "a dtype, a tensor or a device");
    }
    return converted(a, arg_dtype(a, "dtype", target));
}

static Object type_as(Arguments *a)
{
    return converted(a, arg_tensor(a, "other")->type.dtype);
}

static Object type(Arguments *a)
{
    return converted(a, arg_dtype(a, "dtype", DTYPE_FLOAT32));
}

static Object as_python(Arguments *a)
{
    return refuse(a,
                  "a tensor's values are not known while the graph is built, so it has no %s(); "
                  "compute with the tensor itself",
                  a->name);
}

static const Native functions[] = {
    {"numel(input)", numel},
    {"is_floating_point(input)", is_floating_point},
    {"clone(input)", copy},
    {"detach(input) -> view", detach},
    {0},
};

static const Native methods[] = {
    {"shape", shape},
    {"ndim", rank},
    {"dtype", dtype},
    {"device", device},
    {"size(input, dim=None)", size},
    {"dim(input)", rank},
    {"contiguous(input) -> view or copy", copy},
    {"cpu(input)", itself},
    {"cuda(input, device=None, non_blocking=False)", itself},
    {"to(input, *targets, device=None, dtype=None, non_blocking=False, copy=False)", to},
    {"type(input, dtype)", type},
    {"type_as(input, other)", type_as},
    {"bool(input)", convert, DTYPE_BOOL},
    {"byte(input)", convert, DTYPE_UINT8},
    {"char(input)", convert, DTYPE_INT8},
    {"short(input)", convert, DTYPE_INT16},
    {"int(input)", convert, DTYPE_INT32},
    {"long(input)", convert, DTYPE_INT64},
    {"half(input)", convert, DTYPE_FLOAT16},
    {"bfloat16(input)", convert, DTYPE_BFLOAT16},
    {"float(input)", convert, DTYPE_FLOAT32},
    {"double(input)", convert, DTYPE_FLOAT64},
    {"item(input)", as_python},
    {"tolist(input)", as_python},
    {0},
};

const Table attribute_tables[] = {{IN_TORCH_AND_TENSOR, functions}, {IN_TENSOR, methods}, {0}};
