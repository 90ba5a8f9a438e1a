/* Questions about dtypes, and the constants of the torch namespace. */
#include "nn/elementwise/operands.h"

#include <math.h>

static DType arg_required_dtype(Arguments *a, const char *name)
{
    if (!arg_given(a, name))
        object_refuse(a->in, NONE, name, "a dtype such as torch.float32");
    return arg_dtype(a, name, DTYPE_FLOAT32);
}

static Object result_type(Arguments *a)
{
    return object_dtype(arg_operands(a, 2, DOMAIN_NUMBER).dtype);
}

static Object promote_types(Arguments *a)
{
    DType first = arg_required_dtype(a, "type1");
    return object_dtype(dtype_promote(first, arg_required_dtype(a, "type2")));
}

static Object can_cast(Arguments *a)
{
    DType from = arg_required_dtype(a, "from_"), to = arg_required_dtype(a, "to");
    return object_bool(dtype_is_complex(from) ? dtype_is_complex(to)
                       : dtype_is_float(from) ? dtype_is_inexact(to)
                                              : from == DTYPE_BOOL || to != DTYPE_BOOL);
}

static Object default_dtype(Arguments *a)
{
    return object_dtype(DTYPE_FLOAT32);
}

static Object float_limits(Arguments *a)
{
    static const char *const fields[] = {
        "bits", "min", "max", "eps", "tiny", "smallest_normal", "resolution", "dtype", NULL};
    DType dtype = dtype_real(arg_dtype(a, "type", DTYPE_FLOAT32));
    if (!dtype_is_float(dtype))
        return refuse(a, "finfo describes floats, not %s; use torch.iinfo", dtype_names[dtype]);
    const FloatFormat *format = &float_formats[dtype];
    Object tiny = object_float(ldexp(1, format->least_exponent));
    return object_named_tuple(
        a->in, fields,
        OBJECTS(object_int(8 * dtype_size(dtype)), object_float(-format->largest),
                object_float(format->largest), object_float(ldexp(1, -format->fraction_bits)), tiny,
                tiny, object_float(format->resolution), object_string(dtype_names[dtype])));
}

static Object integer_limits(Arguments *a)
{
    static const char *const fields[] = {"bits", "min", "max", "dtype", NULL};
    DType dtype = arg_required_dtype(a, "type");
    if (dtype_is_inexact(dtype) || dtype == DTYPE_BOOL)
        return refuse(a, "iinfo describes integers, not %s; torch.finfo is for floats",
                      dtype_names[dtype]);
    int64_t most = largest_integer(dtype), least = dtype == DTYPE_UINT8 ? 0 : -most - 1;
    return object_named_tuple(a->in, fields,
                              OBJECTS(object_int(8 * dtype_size(dtype)), object_int(least),
                                      object_int(most), object_string(dtype_names[dtype])));
}

static Object size_tuple(Arguments *a)
{
    Shape shape = arg_shape(a, "sizes");
    return object_shape(a->in, &shape);
}

static Object real_constant(Arguments *a)
{
    return object_float(*(const double *)a->row->data);
}

static Object nothing(Arguments *a)
{
    return NONE;
}

/* The layouts and memory formats stand for themselves. */
static Object own_name(Arguments *a)
{
    return object_string(a->row->signature);
}

static const Native functions[] = {
    {"result_type(tensor1, tensor2)", result_type},
    {"promote_types(type1, type2)", promote_types},
    {"can_cast(from_, to)", can_cast},
    {"get_default_dtype()", default_dtype},
    {"finfo(type=None)", float_limits},
    {"iinfo(type)", integer_limits},
    {"Size(sizes=())", size_tuple},
    {"pi", real_constant, .data = &(const double){M_PI}},
    {"e", real_constant, .data = &(const double){M_E}},
    {"inf", real_constant, .data = &(const double){INFINITY}},
    {"nan", real_constant, .data = &(const double){NAN}},
    {"newaxis", nothing},
    {"strided", own_name},
    {"contiguous_format", own_name},
    {"preserve_format", own_name},
    {"channels_last", own_name},
    {"channels_last_3d", own_name},
    {0},
};

const Table dtype_tables[] = {{IN_TORCH, functions}, {0}};
