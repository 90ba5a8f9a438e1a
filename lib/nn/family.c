/* The helpers that the families share. */
#include "nn/family.h"

#include "graph/complex.h"
#include "nn/formulas.h"

#include <math.h>
#include <stdio.h>

/* ---- Layers ---- */

Object new_layer(Arguments *a)
{
    return object_module(module_new(a, a->row->data));
}

Object constant_parameter(Arguments *a, Shape shape, double number)
{
    DType dtype = arg_dtype(a, "dtype", DTYPE_FLOAT32);
    return object_parameter(a->in, graph_full(a->g, shape, dtype, number));
}

Object uniform_parameter(Arguments *a, Shape shape, double bound)
{
    DType dtype = arg_dtype(a, "dtype", DTYPE_FLOAT32);
    DrawAttributes uniform = {shape, dtype, DISTRIBUTION_UNIFORM, -bound, bound};
    return object_parameter(a->in, draw(a, uniform));
}

void set_weight_and_sized_bias(Arguments *a, Module *module, Shape shape, Dim outputs)
{
    double root = sqrt((double)max_i64(shape_product(&shape, 1, shape.rank).constant, 1));
    /* Both bounds are 1 / root, but the weight's is rounded as kaiming_uniform_ rounds it. */
    double gain = sqrt(2 / (1 + sqrt(5) * sqrt(5)));
    module_set(a->in, module, "weight", uniform_parameter(a, shape, sqrt(3) * (gain / root)));
    module_set(a->in, module, "bias",
               arg_bool(a, "bias") ? uniform_parameter(a, SHAPE(outputs), 1 / root) : NONE);
}

void set_weight_and_bias(Arguments *a, Module *module, Shape shape)
{
    set_weight_and_sized_bias(a, module, shape, shape.dims[0]);
}

/* ---- Arguments ---- */

Dim arg_size(Arguments *a, const char *name)
{
    return dim_of(arg_int_from(a, name, 1));
}

Ints arg_extents(Arguments *a, const char *name, int rank, int64_t least)
{
    /* So that a window's reach cannot overflow. */
    enum { MAX_EXTENT = 1 << 24 };
    Ints extents = arg_ints(a, name, rank);
    extents.count = rank;
    for (int i = 0; i < rank; i++) {
        if (extents.items[i] >= least && extents.items[i] <= MAX_EXTENT)
            continue;
        refuse(a, "%s must be from %" PRId64 " to %d, not %" PRId64, name, least, MAX_EXTENT,
               extents.items[i]);
        extents.items[i] = least;
    }
    return extents;
}

double arg_real_in(Arguments *a, const char *name, double least, double most)
{
    double number = arg_real(a, name);
    if (isfinite(number) && number >= least && number <= most)
        return number;
    if (isfinite(most))
        refuse(a, "%s must be from %g to %g, not %g", name, least, most, number);
    else
        refuse(a, "%s must be a finite number of at least %g, not %g", name, least, number);
    return least;
}

double arg_positive(Arguments *a, const char *name)
{
    double number = arg_real(a, name);
    if (!(number > 0))
        refuse(a, "%s of %s must be greater than 0, not %g", name, a->name, number);
    return number;
}

int arg_axis(Arguments *a, const char *name, const Value *x)
{
    return graph_axis(a->g, arg_int(a, name), value_rank(x));
}

Value *arg_floats(Arguments *a, const char *name)
{
    Value *x = arg_tensor(a, name);
    if (!dtype_is_float(x->type.dtype))
        refuse(a, "%s expects floats for its %s but gets %s; convert it with %s", a->name, name,
               type_text(a->arena, &x->type),
               dtype_is_complex(x->type.dtype) ? ".real or .abs()" : ".float()");
    return x;
}

Value *arg_inexact(Arguments *a, const char *name)
{
    Value *x = arg_tensor(a, name);
    return value_is_complex(x) ? x : arg_floats(a, name);
}

Value *arg_indices(Arguments *a, const char *name)
{
    Value *x = arg_tensor(a, name);
    if (dtype_is_inexact(x->type.dtype) || x->type.dtype == DTYPE_BOOL)
        refuse(a, "%s expects integers for its %s but gets %s; convert it with .long()", a->name,
               name, type_text(a->arena, &x->type));
    return graph_cast(a->g, x, DTYPE_INT64);
}

Value *arg_mask(Arguments *a, const char *name)
{
    Value *mask = arg_tensor(a, name);
    if (mask->type.dtype != DTYPE_BOOL)
        refuse(a, "%s expects bools for its %s but gets %s; compare it with 0", a->name, name,
               type_text(a->arena, &mask->type));
    return mask;
}

Value *arg_one_number(Arguments *a, const char *name)
{
    Value *number = arg_operand(a, name);
    if (value_rank(number))
        object_refuse(a->in, arg(a, name), name, "a number");
    return number;
}

Value *arg_input_as_dtype(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    DType dtype = arg_dtype(a, "dtype", x->type.dtype);
    return graph_cast(a->g, dtype_is_float(dtype) ? graph_real(a->g, x) : x, dtype);
}

Value *arg_batched_input(Arguments *a, int spatial_rank)
{
    static const char *const axes[] = {"length", "height, width", "depth, height, width"};
    Value *x = arg_tensor(a, "input");
    if (value_rank(x) == spatial_rank + 1)
        return graph_unsqueeze(a->g, x, 0);
    if (value_rank(x) != spatial_rank + 2)
        refuse(a, "%s expects [batch, channels, %s] but gets %s", a->name, axes[spatial_rank - 1],
               value_shape_text(a->g, x));
    return x;
}

void arg_unsupported(Arguments *a, const char *name)
{
    Object value = arg(a, name);
    bool is_zero = (value.kind == OBJECT_BOOL && !value.boolean) ||
                   (value.kind == OBJECT_INT && dim_is(value.integer, 0));
    if (value.kind != OBJECT_NONE && !is_zero)
        refuse(a, "the option %s of %s is not supported; leave it out", name, a->name);
}

/* ---- Results ---- */

Object give_in_place(Arguments *a, Value *result)
{
    if (text_ends_with(a->name, "_") || arg_bool(a, "inplace"))
        return tensor_assign(a->in, arg(a, "input"), result);
    return give(a, result);
}

Object give_unbatched(Arguments *a, Value *result)
{
    bool was_batched = value_rank(arg_tensor(a, "input")) == value_rank(result);
    return give(a, was_batched ? result : graph_squeeze(a->g, result, 0));
}

bool dims_differ(Dim a, Dim b)
{
    Dim difference = dim_sub(a, b);
    return dim_is_known(difference) && difference.constant != 0;
}

bool shapes_differ(const Shape *a, const Shape *b)
{
    bool differ = a->rank != b->rank;
    for (int axis = 0; !differ && axis < a->rank; axis++)
        differ = dims_differ(a->dims[axis], b->dims[axis]);
    return differ;
}

const char *dim_text(Arguments *a, Dim dim)
{
    Text text = {.arena = a->arena};
    dim_print(&text, dim);
    return text_string(&text);
}

Object refuse_size(Arguments *a, Dim expected, const char *noun, const char *format, ...)
{
    char cure[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cure, sizeof cure, format, arguments);
    va_end(arguments);
    return refuse(a, "%s expects %s %s but gets %s%s", a->name, dim_text(a, expected), noun,
                  value_shape_text(a->g, arg_tensor(a, "input")),
                  a->self ? text_format(a->arena, "; write %s(%s)", a->name, cure) : "");
}
