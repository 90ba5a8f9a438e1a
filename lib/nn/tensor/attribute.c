/* What a tensor says of itself, and its conversions. */
#include "autograd/autograd.h"
#include "graph/complex.h"
#include "nn/tensor/factory.h"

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

static Object is_signed(Arguments *a)
{
    return object_bool(arg_tensor(a, "input")->type.dtype > DTYPE_UINT8);
}

static Object element_size(Arguments *a)
{
    return object_int(dtype_size(arg_tensor(a, "input")->type.dtype));
}

static Object byte_count(Arguments *a)
{
    return object_dim(dim_mul(numel(a).integer, element_size(a).integer));
}

static Object is_tensor(Arguments *a)
{
    return object_bool(arg(a, "obj").kind == OBJECT_TENSOR);
}

static Object is_same_size(Arguments *a)
{
    const Value *x = arg_tensor(a, "input"), *y = arg_tensor(a, "other");
    bool differ = shapes_differ(&x->type.shape, &y->type.shape);
    if (!differ && !shape_equal(&x->type.shape, &y->type.shape))
        return refuse(a, "whether %s and %s are the same size is not known until the model runs",
                      value_shape_text(a->g, x), value_shape_text(a->g, y));
    return object_bool(!differ);
}

/* What holds of every tensor here: it is dense and contiguous. The tag is the answer. */
static Object always(Arguments *a)
{
    arg_tensor(a, "input");
    return object_bool(a->row->tag);
}

/* The command line chooses the device, so to a model there is only one. */
static Object device(Arguments *a)
{
    return object_string("cpu");
}

static Object new_device(Arguments *a)
{
    if (arg(a, "type").kind != OBJECT_INT)
        arg_string(a, "type");
    if (arg_given(a, "index"))
        arg_int_from(a, "index", 0);
    return device(a);
}

static Object itself(Arguments *a)
{
    arg_tensor(a, "input");
    return arg(a, "input");
}

static Object copy(Arguments *a)
{
    check_storage_options(a);
    return give(a, arg_tensor(a, "input"));
}

/* A value of its own, so that one can differentiate by the copy alone. */
static Object clone_tensor(Arguments *a)
{
    check_storage_options(a);
    Value *x = arg_tensor(a, "input");
    return give(a, x->kind == VALUE_CONSTANT ? x : autograd_alias(a->g, x));
}

static Object detach(Arguments *a)
{
    return give(a, graph_detach(a->g, arg_tensor(a, "input")));
}

static Object converted(Arguments *a, DType target, bool copies)
{
    Value *x = arg_tensor(a, "input");
    check_storage_options(a);
    if (x->type.dtype == target && !copies)
        return itself(a);
    bool keeps_parts = dtype_is_complex(target) || target == DTYPE_BOOL;
    return give(a, graph_cast(a->g, keeps_parts ? x : graph_real(a->g, x), target));
}

/* For a dtype that is named, not taken from another tensor. Under mixed precision, a result that is
 * traced as a float32 may turn out to be a half. */
static Object converted_by_name(Arguments *a, DType target, bool copies)
{
    Value *x = arg_tensor(a, "input");
    if (!a->g->shows_casts || x->kind != VALUE_RESULT || target != DTYPE_FLOAT32)
        return converted(a, target, copies);
    check_storage_options(a);
    Value *y = graph_cast(a->g, graph_real(a->g, x), target);
    return give(a, graph_apply(a->g, &op_cast, &(CastAttributes){target}, VALUES(y)));
}

static Object convert(Arguments *a)
{
    return converted_by_name(a, (DType)a->row->tag, false);
}

/* The targets may be followed by non_blocking and copy. */
static Object to(Arguments *a)
{
    DType target = arg_tensor(a, "input")->type.dtype;
    Sequence targets = arg_items(a, "targets");
    bool copies = arg_bool(a, "copy");
    bool is_named = arg_given(a, "dtype");
    int flags = 0;
    LIST_EACH (item, &targets) {
        is_named |= item->kind == OBJECT_DTYPE;
        if (item->kind == OBJECT_BOOL && flags < 2)
            copies |= ++flags == 2 && item->boolean;
        else if (item->kind == OBJECT_DTYPE)
            target = item->dtype;
        else if (item->kind == OBJECT_TENSOR)
            target = object_as_tensor(a->in, *item, "the target")->type.dtype;
        else if (item->kind != OBJECT_STRING && item->kind != OBJECT_NONE)
            object_refuse(a->in, *item, "the target", "a dtype, a tensor or a device");
    }
    return (is_named ? converted_by_name : converted)(a, arg_dtype(a, "dtype", target), copies);
}

static Object type_as(Arguments *a)
{
    return converted(a, arg_tensor(a, "other")->type.dtype, false);
}

static Object type(Arguments *a)
{
    if (!arg_given(a, "dtype"))
        return refuse(a, "type needs a dtype to convert to; to read one, write .dtype");
    return converted_by_name(a, arg_dtype(a, "dtype", DTYPE_FLOAT32), false);
}

static Object numpy(Arguments *a)
{
    return refuse(a, "a tensor's values are not known while the graph is built, so it has no "
                     "numpy(); compute with the tensor itself");
}

static Object tolist(Arguments *a)
{
    return tensor_to_list(a->in, arg_tensor(a, "input"));
}

static Object item(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    Dim count = shape_count(&x->type.shape);
    if (dim_is_known(count) && !dim_is(count, 1))
        return refuse(a, "item needs one element, not %s; use tolist()", value_shape_text(a->g, x));
    return tensor_to_list(a->in, dim_is(count, 1) ? graph_reshape(a->g, x, (Shape){0}) : x);
}

#define MEMORY_FORMAT ", *, memory_format=None)"

static const Native functions[] = {
    {"numel(input)", numel},
    {"is_floating_point(input)", is_floating_point},
    {"is_signed(input)", is_signed},
    {"is_same_size(input, other)", is_same_size},
    {"clone(input" MEMORY_FORMAT, clone_tensor},
    {"positive(input)", itself},
    {"resolve_conj(input)", itself},
    {"resolve_neg(input)", itself},
    {"detach(input) -> view", detach},
    {0},
};

static const Native torch_functions[] = {
    {"is_tensor(obj)", is_tensor},
    {"device(type, index=None)", new_device},
    {0},
};

static const Native methods[] = {
    {"shape", shape},
    {"ndim", rank},
    {"dtype", dtype},
    {"device", device},
    {"itemsize", element_size},
    {"nbytes", byte_count},
    {"is_cuda", always, false},
    {"is_sparse", always, false},
    {"size(input, dim=None)", size},
    {"dim(input)", rank},
    {"ndimension(input)", rank},
    {"nelement(input)", numel},
    {"element_size(input)", element_size},
    {"is_contiguous(input)", always, true},
    {"contiguous(input" MEMORY_FORMAT " -> view or copy", copy},
    {"cpu(input)", itself},
    {"cuda(input, device=None, non_blocking=False)", itself},
    {"to(input, *targets, device=None, dtype=None, non_blocking=False, copy=False, "
     "memory_format=None)",
     to},
    {"type(input, dtype=None, non_blocking=False)", type},
    {"type_as(input, other)", type_as},
    {"bool(input" MEMORY_FORMAT, convert, DTYPE_BOOL},
    {"byte(input" MEMORY_FORMAT, convert, DTYPE_UINT8},
    {"char(input" MEMORY_FORMAT, convert, DTYPE_INT8},
    {"short(input" MEMORY_FORMAT, convert, DTYPE_INT16},
    {"int(input" MEMORY_FORMAT, convert, DTYPE_INT32},
    {"long(input" MEMORY_FORMAT, convert, DTYPE_INT64},
    {"half(input" MEMORY_FORMAT, convert, DTYPE_FLOAT16},
    {"bfloat16(input" MEMORY_FORMAT, convert, DTYPE_BFLOAT16},
    {"float(input" MEMORY_FORMAT, convert, DTYPE_FLOAT32},
    {"double(input" MEMORY_FORMAT, convert, DTYPE_FLOAT64},
    {"cfloat(input" MEMORY_FORMAT, convert, DTYPE_COMPLEX64},
    {"cdouble(input" MEMORY_FORMAT, convert, DTYPE_COMPLEX128},
    {"item(input)", item},
    {"tolist(input)", tolist},
    {"numpy(input)", numpy},
    {0},
};

const Table attribute_tables[] = {
    {IN_TORCH_AND_TENSOR, functions}, {IN_TORCH, torch_functions}, {IN_TENSOR, methods}, {0}};
