/* Reductions: sums, moments, extremes and norms. */
#include "nn/family.h"
#include "nn/formulas.h"

static KeepDims arg_keep(Arguments *a)
{
    return arg_bool(a, "keepdim") ? KEEP_DIMS : DROP_DIMS;
}

static Ints arg_axes(Arguments *a)
{
    return arg_ints(a, "dim", 0);
}

static Object reduce(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, graph_reduce(a->g, (Scalar)a->row->tag, x, arg_axes(a), arg_keep(a)));
}

static Object accumulate(Arguments *a)
{
    Value *x = arg_input_as_dtype(a);
    Value *y = graph_reduce(a->g, (Scalar)a->row->tag, x, arg_axes(a), arg_keep(a));
    return give(a, graph_cast(a->g, y, arg_dtype(a, "dtype", y->type.dtype)));
}

static Object mean(Arguments *a)
{
    Value *x = arg_input_as_dtype(a);
    return give(a, graph_mean(a->g, x, arg_axes(a), arg_keep(a)));
}

static Value *variance_of_input(Arguments *a)
{
    Value *x = arg_floats(a, "input");
    if (arg(a, "dim").kind == OBJECT_BOOL) /* x.var(False) */
        return graph_variance(a->g, x, (Ints){0}, arg_bool(a, "dim"), DROP_DIMS);
    double correction =
        arg_given(a, "correction") ? arg_real(a, "correction") : arg_bool(a, "unbiased");
    return graph_variance(a->g, x, arg_axes(a), correction, arg_keep(a));
}

static Object variance(Arguments *a)
{
    return give(a, variance_of_input(a));
}

static Object deviation(Arguments *a)
{
    return give(a, root(a->g, variance_of_input(a), 2));
}

/* Counting, unlike a maximum, has an answer for an empty tensor. */
static Value *holds_anywhere(Arguments *a, Scalar test)
{
    Value *holds = compare(a->g, arg_tensor(a, "input"), test, 0);
    return graph_cast(a->g, graph_sum(a->g, holds, arg_axes(a), arg_keep(a)), DTYPE_BOOL);
}

static Object any(Arguments *a)
{
    return give(a, holds_anywhere(a, SCALAR_NOT_EQUAL));
}

static Object all(Arguments *a)
{
    return give(a, graph_unary(a->g, SCALAR_NOT, holds_anywhere(a, SCALAR_EQUAL)));
}

static Object log_sum_exp(Arguments *a)
{
    Value *x = arg_floats(a, "input");
    return give(a, graph_log_sum_exp(a->g, x, arg_axes(a), arg_keep(a)));
}

static Object norm(Arguments *a)
{
    static const char *const frobenius[] = {"fro", NULL};
    double p = 2;
    if (arg(a, "p").kind == OBJECT_STRING)
        arg_choice(a, "p", frobenius);
    else
        p = arg_real(a, "p");
    return give(a, vector_norm(a->g, arg_floats(a, "input"), p, arg_axes(a), arg_keep(a)));
}

/* The first position of the extreme, or of a NaN. The axis stays. */
static Value *extreme_position(Graph *g, Scalar extreme, Value *x, int axis)
{
    x = graph_detach(g, x);
    Value *best = graph_reduce(g, extreme, x, INTS(axis), KEEP_DIMS);
    Value *is_best = graph_binary(g, SCALAR_OR, graph_binary(g, SCALAR_EQUAL, x, best),
                                  graph_binary(g, SCALAR_NOT_EQUAL, x, x));
    Value *candidates =
        graph_where(g, is_best, positions_along(g, x, axis), graph_size(g, value_dim(x, axis)));
    return graph_reduce(g, SCALAR_MINIMUM, candidates, INTS(axis), KEEP_DIMS);
}

static Object give_along(Arguments *a, Value *kept, int axis)
{
    return give(a, arg_keep(a) == KEEP_DIMS ? kept : graph_squeeze(a->g, kept, axis));
}

static Object locate_extreme(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    if (arg_given(a, "dim")) {
        int axis = arg_axis(a, "dim", x);
        return give_along(a, extreme_position(g, (Scalar)a->row->tag, x, axis), axis);
    }
    Value *flat = graph_reshape(g, x, SHAPE(shape_count(&x->type.shape)));
    Shape ones = {.rank = arg_keep(a) == KEEP_DIMS ? value_rank(x) : 0};
    for (int i = 0; i < ones.rank; i++)
        ones.dims[i] = dim_of(1);
    return give(a, graph_reshape(g, extreme_position(g, (Scalar)a->row->tag, flat, 0), ones));
}

/* max(x), max(x, y), and max(x, dim), which gives values and indices. */
static Object extreme(Arguments *a)
{
    static const char *const fields[] = {"values", "indices", NULL};
    Scalar function = (Scalar)a->row->tag;
    Value *x = arg_tensor(a, "input");
    if (!arg_given(a, "dim"))
        return reduce(a);
    if (arg(a, "dim").kind == OBJECT_TENSOR)
        return give(a, graph_binary(a->g, function, x, arg_tensor(a, "dim")));
    int axis = arg_axis(a, "dim", x);
    Value *indices = extreme_position(a->g, function, x, axis);
    Object values = give_along(a, gather(a->g, x, axis, indices), axis);
    Object pair = object_tuple(a->in, OBJECTS(values, give_along(a, indices, axis)));
    if (pair.kind == OBJECT_TUPLE)
        pair.sequence->fields = fields;
    return pair;
}

static const Native functions[] = {
    {"sum(input, dim=None, keepdim=False, *, dtype=None)", accumulate, SCALAR_ADD},
    {"prod(input, dim=None, keepdim=False, *, dtype=None)", accumulate, SCALAR_MUL},
    {"mean(input, dim=None, keepdim=False, *, dtype=None)", mean},
    {"var(input, dim=None, unbiased=True, keepdim=False, *, correction=None)", variance},
    {"std(input, dim=None, unbiased=True, keepdim=False, *, correction=None)", deviation},
    {"any(input, dim=None, keepdim=False)", any},
    {"all(input, dim=None, keepdim=False)", all},
    {"logsumexp(input, dim, keepdim=False)", log_sum_exp},
    {"norm(input, p='fro', dim=None, keepdim=False)", norm},
    {"amax(input, dim=None, keepdim=False)", reduce, SCALAR_MAXIMUM},
    {"amin(input, dim=None, keepdim=False)", reduce, SCALAR_MINIMUM},
    {"max(input, dim=None, keepdim=False)", extreme, SCALAR_MAXIMUM},
    {"min(input, dim=None, keepdim=False)", extreme, SCALAR_MINIMUM},
    {"argmax(input, dim=None, keepdim=False)", locate_extreme, SCALAR_MAXIMUM},
    {"argmin(input, dim=None, keepdim=False)", locate_extreme, SCALAR_MINIMUM},
    {0},
};

const Table reduce_tables[] = {{IN_TORCH_AND_TENSOR, functions}, {0}};
