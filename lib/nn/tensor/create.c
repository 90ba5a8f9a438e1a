/* New tensors: constant, counting and random. */
#include "nn/family.h"
#include "nn/formulas.h"

#include <math.h>

/* The type that a call asks for: its "size" and "dtype", or else those of its "input". */
static Type arg_type(Arguments *a, DType fallback)
{
    Type type = arg_given(a, "input") ? arg_tensor(a, "input")->type : (Type){fallback};
    type.dtype = arg_dtype(a, "dtype", type.dtype);
    if (arg_given(a, "size"))
        type.shape = arg_shape(a, "size");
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
    Type type = arg_type(a, DTYPE_FLOAT32);
    return give(a, graph_full(a->g, type.shape, type.dtype, a->row->tag));
}

static Object full(Arguments *a)
{
    Value *number = arg_operand(a, "fill_value");
    ObjectKind kind = arg(a, "fill_value").kind;
    Type type = arg_type(a, kind == OBJECT_BOOL  ? DTYPE_BOOL
                            : kind == OBJECT_INT ? DTYPE_INT64
                                                 : DTYPE_FLOAT32);
    return give(a, graph_expand(a->g, graph_cast(a->g, number, type.dtype), type.shape));
}

static Object from_data(Arguments *a)
{
    Object data = arg(a, "data");
    DType dtype = arg_type(a, DTYPE_COUNT).dtype;
    if (data.kind != OBJECT_TENSOR)
        return give(a, tensor_of_object(a, data, dtype));
    Value *x = graph_detach(a->g, arg_tensor(a, "data"));
    return give(a, dtype == DTYPE_COUNT ? x : graph_cast(a->g, x, dtype));
}

static Object eye(Arguments *a)
{
    Graph *g = a->g;
    Value *rows = graph_unsqueeze(g, graph_arange(g, arg_dim(a, "n")), 1);
    Value *columns = graph_arange(g, arg_dim(a, arg_given(a, "m") ? "m" : "n"));
    return give(a, graph_cast(g, graph_binary(g, SCALAR_EQUAL, rows, columns),
                              arg_dtype(a, "dtype", DTYPE_FLOAT32)));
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
static Value *count_reals(Graph *g, double start, double step, Dim count)
{
    Value *x = graph_cast(g, graph_arange(g, count), DTYPE_FLOAT64);
    return graph_shift(g, graph_scale(g, x, step), start);
}

static Object arange(Arguments *a)
{
    Object start = arg_given(a, "end") ? arg(a, "start") : object_int(0);
    Object end = arg(a, arg_given(a, "end") ? "end" : "start");
    double step = arg_real(a, "step");
    if (step == 0)
        return refuse(a, "arange's step must not be 0");
    if (start.kind == OBJECT_INT && end.kind == OBJECT_INT && arg(a, "step").kind == OBJECT_INT) {
        Value *x = count_integers(a->g, start.integer, end.integer, arg_int(a, "step"));
        return give(a, graph_cast(a->g, x, arg_dtype(a, "dtype", DTYPE_INT64)));
    }
    double first = object_as_real(a->in, start, "start");
    double count = ceil((object_as_real(a->in, end, "end") - first) / step);
    if (!(count >= 0 && count <= (double)MAX_ELEMENTS))
        return refuse(a, "arange cannot reach its end from %g in steps of %g", first, step);
    Value *x = count_reals(a->g, first, step, dim_of((int64_t)count));
    return give(a, graph_cast(a->g, x, arg_dtype(a, "dtype", DTYPE_FLOAT32)));
}

static Object linspace(Arguments *a)
{
    Graph *g = a->g;
    double start = arg_real(a, "start"), end = arg_real(a, "end");
    Dim count = arg_dim(a, "steps");
    Value *gaps = graph_size(g, dim_max(dim_sub(count, dim_of(1)), dim_of(1)));
    Value *x = graph_shift(g, graph_div(g, count_reals(g, 0, end - start, count), gaps), start);
    return give(a, graph_cast(g, x, arg_dtype(a, "dtype", DTYPE_FLOAT32)));
}

/* ---- Random ---- */

/* The tag is the distribution. */
static Object standard_random(Arguments *a)
{
    Type type = arg_type(a, DTYPE_FLOAT32);
    return give(a,
                draw(a, (DrawAttributes){type.shape, type.dtype, (Distribution)a->row->tag, 0, 1}));
}

static Object bernoulli(Arguments *a)
{
    Value *p = arg_floats(a, "input");
    DType dtype = p->type.dtype == DTYPE_FLOAT64 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    Value *u = draw(a, (DrawAttributes){p->type.shape, dtype, DISTRIBUTION_UNIFORM, 0, 1});
    return give(a, graph_cast(a->g, graph_less(a->g, u, p), p->type.dtype));
}

#define FACTORY "dtype=None, device=None, requires_grad=False)"

static const Native functions[] = {
    {"tensor(data, *, " FACTORY, from_data},
    {"empty(*size, " FACTORY, constant, 0},
    {"zeros(*size, " FACTORY, constant, 0},
    {"ones(*size, " FACTORY, constant, 1},
    {"full(size, fill_value, *, " FACTORY, full},
    {"empty_like(input, *, " FACTORY, constant, 0},
    {"zeros_like(input, *, " FACTORY, constant, 0},
    {"ones_like(input, *, " FACTORY, constant, 1},
    {"full_like(input, fill_value, *, " FACTORY, full},
    {"eye(n, m=None, *, " FACTORY, eye},
    {"arange(start, end=None, step=1, *, " FACTORY, arange},
    {"linspace(start, end, steps, *, " FACTORY, linspace},
    {"rand(*size, " FACTORY, standard_random, DISTRIBUTION_UNIFORM},
    {"randn(*size, " FACTORY, standard_random, DISTRIBUTION_NORMAL},
    {"rand_like(input, *, " FACTORY, standard_random, DISTRIBUTION_UNIFORM},
    {"randn_like(input, *, " FACTORY, standard_random, DISTRIBUTION_NORMAL},
    {"bernoulli(input)", bernoulli},
    {0},
};

static const Native methods[] = {
    {"new_tensor(input, data, *, " FACTORY, from_data},
    {"new_empty(input, *size, " FACTORY, constant, 0},
    {"new_zeros(input, *size, " FACTORY, constant, 0},
    {"new_ones(input, *size, " FACTORY, constant, 1},
    {"new_full(input, size, fill_value, *, " FACTORY, full},
    {"bernoulli(input)", bernoulli},
    {0},
};

const Table create_tables[] = {{IN_TORCH, functions}, {IN_TENSOR, methods}, {0}};
