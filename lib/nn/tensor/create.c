/* New tensors: constant and counting. */
#include "graph/control.h"
#include "nn/formulas.h"
#include "nn/tensor/factory.h"

#include <math.h>

void check_storage_options(Arguments *a)
{
    static const char *const layouts[] = {"strided", NULL};
    static const char *const formats[] = {"contiguous_format", "preserve_format", "channels_last",
                                          "channels_last_3d", NULL};
    if (arg_given(a, "layout"))
        arg_choice(a, "layout", layouts);
    if (arg_given(a, "memory_format"))
        arg_choice(a, "memory_format", formats);
}

static DType arg_new_dtype(Arguments *a, DType fallback)
{
    check_storage_options(a);
    return arg_dtype(a, "dtype", fallback);
}

DType arg_float_dtype(Arguments *a)
{
    DType dtype = arg_new_dtype(a, DTYPE_FLOAT32);
    if (!dtype_is_float(dtype))
        refuse(a, "%s needs a dtype of floats, such as torch.float32", a->name);
    return dtype;
}

Type arg_new_type(Arguments *a, DType fallback)
{
    Type type = arg_given(a, "input") ? arg_tensor(a, "input")->type : (Type){fallback};
    type.dtype = arg_new_dtype(a, type.dtype);
    if (arg_given(a, "size"))
        type.shape = arg_shape(a, "size");
    Object sizes = arg(a, "sizes");
    if (sizes.kind == OBJECT_TUPLE && (sizes.sequence->count > 0) == arg_given(a, "size"))
        refuse(a, "%s takes one size, as in %s(2, 3), or %s(()) for a single number", a->name,
               a->name, a->name);
    else if (sizes.kind == OBJECT_TUPLE && sizes.sequence->count > 0)
        type.shape = arg_shape(a, "sizes");
    for (int i = 0; i < type.shape.rank; i++)
        if (dim_at_most(type.shape.dims[i], dim_of(-1)))
            refuse(a, "%s cannot make a tensor of size %s", a->name,
                   shape_text(a->arena, &type.shape));
    return type;
}

/* ---- Constant ---- */

/* The tag is the number. */
static Object constant(Arguments *a)
{
    Type type = arg_new_type(a, DTYPE_FLOAT32);
    return give(a, graph_full(a->g, type.shape, type.dtype, a->row->tag));
}

static Object full(Arguments *a)
{
    Graph *g = a->g;
    Value *number = arg_one_number(a, "fill_value");
    DType own = number->type.dtype;
    Type type = arg_new_type(a, dtype_is_complex(own) ? DTYPE_COMPLEX64
                                : dtype_is_float(own) ? DTYPE_FLOAT32
                                : own == DTYPE_BOOL   ? DTYPE_BOOL
                                                      : DTYPE_INT64);
    return give(a, graph_expand(g, graph_detach(g, graph_cast(g, number, type.dtype)), type.shape));
}

/* Unlike full_like, it passes on gradients: that of the value, and zeros for the input. */
static Object filled(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    Value *value = graph_cast(g, arg_one_number(a, "value"), x->type.dtype);
    return give(a, graph_where(g, graph_full(g, (Shape){0}, DTYPE_BOOL, 1), value, x));
}

static Object scalar_tensor(Arguments *a)
{
    return give(a, graph_cast(a->g, arg_one_number(a, "s"), arg_new_dtype(a, DTYPE_FLOAT32)));
}

static Object copy_of_data(Arguments *a)
{
    Object data = arg(a, "data");
    DType dtype = arg_new_type(a, DTYPE_COUNT).dtype;
    if (data.kind != OBJECT_TENSOR)
        return give(a, tensor_of_object(a, data, dtype));
    Value *x = arg_tensor(a, "data");
    x = graph_cast(a->g, x, dtype == DTYPE_COUNT ? graph_result_dtype(VALUES(x)) : dtype);
    return give(a, graph_detach(a->g, x));
}

/* Unlike torch.tensor, it passes on a tensor and its gradient. */
static Object as_tensor(Arguments *a)
{
    Object data = arg(a, "data");
    if (data.kind != OBJECT_TENSOR || arg_tensor(a, "data")->weak)
        return copy_of_data(a);
    Value *x = arg_tensor(a, "data");
    DType dtype = arg_new_dtype(a, x->type.dtype);
    return dtype == x->type.dtype ? data : give(a, graph_cast(a->g, x, dtype));
}

/* FloatTensor([1, 2]) holds these numbers, and FloatTensor(1, 2) has these sizes. The tag is the
 * dtype. */
static Object typed_tensor(Arguments *a)
{
    DType dtype = (DType)a->row->tag;
    Sequence given = arg_items(a, "size");
    if (given.count == 1 && object_is_sequence(given.items[0]))
        return give(a, tensor_of_object(a, given.items[0], dtype));
    Shape shape = given.count ? arg_new_type(a, dtype).shape : SHAPE(dim_of(0));
    return give(a, graph_full(a->g, shape, dtype, 0));
}

/* ---- Diagonals and triangles ---- */

/* column - row, for each place in a matrix */
static Value *diagonal_numbers(Graph *g, Dim rows, Dim columns)
{
    return graph_sub(g, graph_arange(g, columns), graph_unsqueeze(g, graph_arange(g, rows), 1));
}

static Object eye(Arguments *a)
{
    Graph *g = a->g;
    Value *numbers =
        diagonal_numbers(g, arg_dim(a, "n"), arg_dim(a, arg_given(a, "m") ? "m" : "n"));
    return give(
        a, graph_cast(g, compare(g, numbers, SCALAR_EQUAL, 0), arg_new_dtype(a, DTYPE_FLOAT32)));
}

/* The sum of max(first + i, 0) for i from 1 to count. */
static Dim staircase_area(Dim first, Dim count)
{
    Dim low = dim_max(first, dim_of(0)), high = dim_max(dim_add(first, count), dim_of(0));
    Dim twice = dim_mul(dim_sub(high, low), dim_add(dim_add(high, low), dim_of(1)));
    return dim_floor_div(twice, dim_of(2));
}

/* The tag is 0 for the lower triangle and 1 for the upper, which is what the next lower leaves. */
static Object triangle_indices(Arguments *a)
{
    Graph *g = a->g;
    bool is_upper = a->row->tag;
    Dim rows = arg_dim(a, "row"), columns = arg_dim(a, "col"), area = dim_mul(rows, columns);
    Dim last = dim_sub(arg_dim(a, "offset"), dim_of(is_upper));
    Dim lower = dim_sub(staircase_area(last, rows), staircase_area(dim_sub(last, columns), rows));
    Value *is_above = graph_less(g, graph_size(g, last), diagonal_numbers(g, rows, columns));
    Value *order = graph_argsort(g, graph_reshape(g, is_above, SHAPE(area)), 0, is_upper);
    Value *places = graph_narrow(g, order, 0, dim_of(0), is_upper ? dim_sub(area, lower) : lower);
    Value *width = graph_size(g, columns);
    Value *pairs = graph_stack(g, 0,
                               VALUES(graph_binary(g, SCALAR_FLOOR_DIV, places, width),
                                      graph_binary(g, SCALAR_REMAINDER, places, width)));
    return give(a, graph_cast(g, pairs, arg_new_dtype(a, DTYPE_INT64)));
}

/* ---- Counting ---- */

static Value *count_integers(Graph *g, Dim start, Dim end, int64_t step)
{
    Dim negative_count = dim_floor_div(dim_sub(start, end), dim_of(step));
    Value *x = graph_arange(g, dim_max(dim_sub(dim_of(0), negative_count), dim_of(0)));
    if (step != 1)
        x = graph_mul(g, x, graph_integer(g, step));
    return dim_is(start, 0) ? x : graph_add(g, x, graph_size(g, start));
}

/* In float64, so that the result is rounded only once. */
static Value *count_reals(Graph *g, Dim count)
{
    return graph_cast(g, graph_arange(g, count), DTYPE_FLOAT64);
}

/* For an integer dtype PyTorch cuts the fractions off the start and the step. For int64 alone it
 * does so before it counts, and to the end too. */
static Value *count_known_reals(Arguments *a, Object start, Object end, DType dtype)
{
    Graph *g = a->g;
    double first = object_as_real(a->in, start, "start"), step = arg_real(a, "step");
    double last = object_as_real(a->in, end, "end");
    double count = ceil(dtype == DTYPE_INT64 ? (trunc(last) - trunc(first)) / trunc(step)
                                             : (last - first) / step);
    if (!dtype_is_float(dtype)) {
        first = trunc(first);
        step = trunc(step);
    }
    if (!(count >= 0 && count <= (double)MAX_ELEMENTS))
        return graph_fail(g, "arange cannot reach its end from %g in steps of %g", first, step);
    return graph_shift(g, graph_scale(g, count_reals(g, dim_of((int64_t)count)), step), first);
}

/* For bounds that are known only when the model runs. */
static Value *count_between(Graph *g, Value *start, Value *end, Value *step)
{
    Value *backwards = graph_unary(g, SCALAR_FLOOR, graph_div(g, graph_sub(g, start, end), step));
    Value *count = graph_unary(g, SCALAR_RELU, graph_unary(g, SCALAR_NEG, backwards));
    Value *numbers = count_reals(g, graph_measure(g, graph_cast(g, count, DTYPE_INT64)));
    return graph_add(g, graph_mul(g, numbers, step), start);
}

/* 2.0 becomes 2, so that it can be reckoned with a free size. */
static Object as_int_if_whole(Object number)
{
    if (number.kind == OBJECT_BOOL)
        return object_int(number.boolean);
    bool is_whole = number.kind == OBJECT_FLOAT && fabs(number.real) < 0x1p53 &&
                    number.real == floor(number.real);
    return is_whole ? object_int((int64_t)number.real) : number;
}

static Object arange(Arguments *a)
{
    enum { START, END, STEP, COUNT };
    Graph *g = a->g;
    bool has_both = arg_given(a, "start") && arg_given(a, "end");
    Object given[COUNT] = {has_both ? arg(a, "start") : object_int(0),
                           arg(a, arg_given(a, "end") ? "end" : "start"), arg(a, "step")};
    Value *bounds[COUNT];
    bool has_floats = false, are_whole = true, are_known = true;
    for (int i = 0; i < COUNT; i++) {
        Value *bound = object_as_operand(a->in, given[i], "each bound of arange");
        has_floats |= dtype_is_float(bound->type.dtype);
        bounds[i] =
            graph_reshape(g, graph_detach(g, graph_cast(g, bound, DTYPE_FLOAT64)), (Shape){0});
        are_known &= object_is_number(given[i]) && bound->kind == VALUE_CONSTANT;
        given[i] = as_int_if_whole(given[i]);
        are_whole &= given[i].kind == OBJECT_INT;
    }
    DType dtype = arg_new_dtype(a, has_floats ? DTYPE_FLOAT32 : DTYPE_INT64);
    if (given[STEP].kind == OBJECT_INT && dim_is(given[STEP].integer, 0))
        return refuse(a, "arange's step must not be 0");
    Value *x;
    if (are_whole && dim_is_known(given[STEP].integer))
        x = count_integers(g, given[START].integer, given[END].integer,
                           given[STEP].integer.constant);
    else if (are_known)
        x = count_known_reals(a, given[START], given[END], dtype);
    else
        x = count_between(g, bounds[START], bounds[END], bounds[STEP]);
    return give(a, graph_cast(g, x, dtype));
}

/* In float64. Each half is counted from its own end, so that both ends are exact. */
static Value *evenly_spaced(Graph *g, Value *start, Value *end, Dim count)
{
    Value *gaps = graph_size(g, dim_max(dim_sub(count, dim_of(1)), dim_of(1)));
    Value *step = graph_div(g, graph_sub(g, end, start), gaps), *i = count_reals(g, count);
    Value *half = graph_size(g, dim_max(dim_floor_div(count, dim_of(2)), dim_of(1)));
    Value *rising = graph_multiply_add(g, i, step, start);
    Value *falling = graph_multiply_add(g, graph_sub(g, i, gaps), step, end);
    return graph_where(g, graph_less(g, i, half), rising, falling);
}

/* logspace is linspace with a "base". */
static Object linspace(Arguments *a)
{
    Graph *g = a->g;
    Value *ends[] = {arg_one_number(a, "start"), arg_one_number(a, "end")};
    bool is_complex = dtype_is_complex(graph_result_dtype(COUNT_OF(ends), ends));
    DType dtype = arg_new_dtype(a, is_complex ? DTYPE_COMPLEX64 : DTYPE_FLOAT32);
    for (int i = 0; i < COUNT_OF(ends); i++)
        ends[i] = graph_cast(g, dtype_is_inexact(dtype) ? ends[i] : graph_cast(g, ends[i], dtype),
                             dtype_promote(dtype, DTYPE_FLOAT64));
    Value *x = graph_detach(g, evenly_spaced(g, ends[0], ends[1], arg_dim(a, "steps")));
    if (arg_given(a, "base"))
        x = graph_binary(g, SCALAR_POW, graph_scalar(g, arg_real(a, "base")), x);
    return give(a, graph_cast(g, x, dtype));
}

static const Native functions[] = {
    {"tensor(data, *, " FACTORY, copy_of_data},
    {"as_tensor(data, dtype=None, device=None)", as_tensor},
    {"scalar_tensor(s, *, " FACTORY, scalar_tensor},
    {"FloatTensor(*size)", typed_tensor, DTYPE_FLOAT32},
    {"DoubleTensor(*size)", typed_tensor, DTYPE_FLOAT64},
    {"IntTensor(*size)", typed_tensor, DTYPE_INT32},
    {"LongTensor(*size)", typed_tensor, DTYPE_INT64},
    {"BoolTensor(*size)", typed_tensor, DTYPE_BOOL},
    {"empty(" SIZES FACTORY_LIKE, constant, 0},
    {"zeros(" SIZES FACTORY, constant, 0},
    {"ones(" SIZES FACTORY, constant, 1},
    {"full(size, fill_value, *, " FACTORY, full},
    {"empty_like(input, *, " FACTORY_LIKE, constant, 0},
    {"zeros_like(input, *, " FACTORY_LIKE, constant, 0},
    {"ones_like(input, *, " FACTORY_LIKE, constant, 1},
    {"full_like(input, fill_value, *, " FACTORY_LIKE, full},
    {"fill(input, value)", filled},
    {"eye(n, m=None, *, " FACTORY, eye},
    {"tril_indices(row, col, offset=0, *, " FACTORY, triangle_indices, 0},
    {"triu_indices(row, col, offset=0, *, " FACTORY, triangle_indices, 1},
    {"arange(start=None, end=None, step=1, *, " FACTORY, arange},
    {"linspace(start, end, steps, *, " FACTORY, linspace},
    {"logspace(start, end, steps, base=10.0, *, " FACTORY, linspace},
    {0},
};

static const Native methods[] = {
    {"new_tensor(input, data, *, " FACTORY, copy_of_data},
    {"new_empty(input, " SIZES FACTORY, constant, 0},
    {"new_zeros(input, " SIZES FACTORY, constant, 0},
    {"new_ones(input, " SIZES FACTORY, constant, 1},
    {"new_full(input, size, fill_value, *, " FACTORY, full},
    {0},
};

const Table create_tables[] = {{IN_TORCH, functions}, {IN_TENSOR, methods}, {0}};
