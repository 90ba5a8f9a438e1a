/* Reductions: sums, moments, extremes and norms. */
#include "graph/complex.h"
#include "nn/linalg/linalg.h"
#include "nn/reductions/along.h"

static Ints arg_axes(Arguments *a)
{
    return arg_ints(a, "dim", 0);
}

/* ---- Sums ---- */

static Object give_total(Arguments *a, Scalar function, Value *x)
{
    Value *y = graph_reduce(a->g, function, x, arg_axes(a), arg_keep(a));
    return give(a, graph_cast(a->g, y, arg_dtype(a, "dtype", y->type.dtype)));
}

static Object accumulate(Arguments *a)
{
    return give_total(a, (Scalar)a->row->tag, arg_input_as_dtype(a));
}

static Value *without_nans(Graph *g, Value *x)
{
    return fill_where(g, x, test_nan(g, x), 0);
}

static Object nansum(Arguments *a)
{
    Value *x = without_nans(a->g, arg_tensor(a, "input"));
    return give_total(a, SCALAR_ADD, graph_cast(a->g, x, arg_dtype(a, "dtype", x->type.dtype)));
}

static Object count_nonzero(Arguments *a)
{
    return give_total(a, SCALAR_ADD, compare(a->g, arg_tensor(a, "input"), SCALAR_NOT_EQUAL, 0));
}

/* any looks for an element that is not zero, and all for none that is. Counting, unlike a maximum,
 * has an answer for an empty tensor. */
static Object quantify(Arguments *a)
{
    Graph *g = a->g;
    Scalar test = (Scalar)a->row->tag;
    Value *x = arg_tensor(a, "input"), *count = compare(g, x, test, 0);
    Ints axes = arg_axes(a);
    if (axes.count || !arg_given(a, "dim")) /* Here alone, dim=() means no axis. */
        count = graph_sum(g, count, axes, arg_keep(a));
    DType dtype = x->type.dtype == DTYPE_UINT8 ? DTYPE_UINT8 : DTYPE_BOOL;
    return give(a, graph_cast(g, compare(g, count, test, 0), dtype));
}

static Object log_sum_exp(Arguments *a)
{
    Value *x = floated(a->g, arg_tensor(a, "input"));
    return give(a, graph_log_sum_exp(a->g, x, arg_axes(a), arg_keep(a)));
}

static Object trace(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    if (value_rank(x) != 2)
        return refuse(a, "trace expects a matrix but gets %s", value_shape_text(g, x));
    Dim size = dim_min(value_dim(x, 0), value_dim(x, 1));
    x = graph_narrow(g, graph_narrow(g, x, 0, dim_of(0), size), 1, dim_of(0), size);
    return give(a, graph_sum(g, diagonal_of_square(g, x, 0, 1), INTS(0), DROP_DIMS));
}

/* ---- Moments ---- */

static Object mean(Arguments *a)
{
    Value *x = arg_input_as_dtype(a);
    return give(a, graph_mean(a->g, x, arg_axes(a), arg_keep(a)));
}

static Object nanmean(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_inexact(a, "input");
    DType dtype = arg_dtype(a, "dtype", x->type.dtype);
    if (!dtype_is_inexact(dtype))
        return refuse(a, "nanmean gives floats, not %s", dtype_names[dtype]);
    Value *terms = graph_widen(g, graph_cast(g, without_nans(g, x), dtype));
    Value *count = graph_sum(g, graph_binary(g, SCALAR_EQUAL, x, x), arg_axes(a), arg_keep(a));
    Value *total = graph_sum(g, terms, arg_axes(a), arg_keep(a));
    return give(a, graph_cast(g, graph_div(g, total, count), dtype));
}

enum { VARIANCE = 0, DEVIATION = 1, WITH_MEAN = 2 };

static Object spread(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_inexact(a, "input");
    bool skips_dim = arg(a, "dim").kind == OBJECT_BOOL; /* x.var(False) */
    Ints axes = skips_dim ? (Ints){0} : arg_axes(a);
    double correction = arg_given(a, "correction") ? arg_real(a, "correction")
                                                   : arg_bool(a, skips_dim ? "dim" : "unbiased");
    Value *y = graph_variance(g, graph_widen(g, x), axes, correction, arg_keep(a));
    Object result = give(
        a, graph_cast(g, a->row->tag & DEVIATION ? root(g, y, 2) : y, dtype_real(x->type.dtype)));
    if (!(a->row->tag & WITH_MEAN))
        return result;
    return object_tuple(a->in, OBJECTS(result, give(a, graph_mean(g, x, axes, arg_keep(a)))));
}

/* ---- Norms ---- */

static Object give_norm(Arguments *a, Value *x, double p)
{
    Value *y = vector_norm(a->g, graph_widen(a->g, x), p, arg_axes(a), arg_keep(a));
    return give(a, graph_cast(a->g, y, dtype_real(x->type.dtype)));
}

static Object norm(Arguments *a)
{
    static const char *const names[] = {"fro", "nuc", NULL};
    bool is_named = arg(a, "p").kind == OBJECT_STRING;
    if (is_named && arg_choice(a, "p", names))
        return give_matrix_norm(a, value_of(a->g, arg_matrices(a, "input")), "p");
    double p = is_named || !arg_given(a, "p") ? 2 : arg_real(a, "p");
    Value *x = arg_inexact(a, "input");
    DType dtype = arg_dtype(a, "dtype", x->type.dtype);
    if (!dtype_is_inexact(dtype))
        return refuse(a, "norm gives floats, not %s", dtype_names[dtype]);
    return give_norm(a, graph_cast(a->g, x, dtype), p);
}

static Object dist(Arguments *a)
{
    Value *x = arg_inexact(a, "input");
    return give_norm(a, graph_sub(a->g, x, arg_tensor(a, "other")), arg_real(a, "p"));
}

static Object renorm(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_inexact(a, "input"), *wide = graph_widen(g, x);
    double p = arg_real(a, "p"), most = arg_real(a, "maxnorm");
    if (!(p > 0 && most >= 0) || value_rank(x) < 2)
        return refuse(a, "renorm expects p > 0, maxnorm >= 0 and at least 2 dimensions");
    Ints others = {0};
    for (int axis = 0, kept = arg_axis(a, "dim", x); axis < value_rank(x); axis++)
        if (axis != kept)
            others.items[others.count++] = axis;
    Value *length = vector_norm(g, wide, p, others, KEEP_DIMS), *limit = graph_scalar(g, most);
    Value *factor = graph_div(g, limit, graph_shift(g, length, 1e-7));
    factor = fill_unless(g, factor, graph_less(g, limit, length), 1);
    return give(a, graph_cast(g, graph_mul(g, wide, factor), x->type.dtype));
}

/* ---- Extremes ---- */

static Object give_extreme(Arguments *a, Scalar function)
{
    Value *x = arg_tensor(a, "input");
    return give(a, graph_reduce(a->g, function, x, arg_axes(a), arg_keep(a)));
}

static Object reduce(Arguments *a)
{
    return give_extreme(a, (Scalar)a->row->tag);
}

static Object aminmax(Arguments *a)
{
    static const char *const fields[] = {"min", "max", NULL};
    Object least = give_extreme(a, SCALAR_MINIMUM);
    return object_named_tuple(a->in, fields, OBJECTS(least, give_extreme(a, SCALAR_MAXIMUM)));
}

Value *extreme_position(Graph *g, Scalar extreme, Value *x, int axis)
{
    x = graph_detach(g, x);
    Value *best = graph_reduce(g, extreme, x, INTS(axis), KEEP_DIMS);
    Value *is_best =
        graph_binary(g, SCALAR_OR, graph_binary(g, SCALAR_EQUAL, x, best), test_nan(g, x));
    Value *candidates =
        graph_where(g, is_best, positions_along(g, x, axis), graph_size(g, value_dim(x, axis)));
    return graph_reduce(g, SCALAR_MINIMUM, candidates, INTS(axis), KEEP_DIMS);
}

static Object locate_extreme(Arguments *a)
{
    Along along = arg_along(a, arg_tensor(a, "input"));
    return give_reduced(a, extreme_position(a->g, (Scalar)a->row->tag, along.x, along.axis));
}

/* max(x), max(x, y), and max(x, dim), which gives values and indices. */
static Object extreme(Arguments *a)
{
    Scalar function = (Scalar)a->row->tag;
    Value *x = arg_tensor(a, "input");
    if (arg_given(a, "other") && arg_given(a, "dim"))
        return refuse(a, "%s takes dim or other, not both", a->name);
    const char *second = arg_given(a, "other") ? "other" : "dim";
    if (!arg_given(a, second))
        return reduce(a);
    if (arg_given(a, "other") || arg(a, "dim").kind == OBJECT_TENSOR) {
        arg_unsupported(a, "keepdim");
        return give(a, graph_binary(a->g, function, x, arg_tensor(a, second)));
    }
    Along along = arg_along(a, x);
    Value *indices = extreme_position(a->g, function, along.x, along.axis);
    return give_picked(a, along, indices, give_reduced);
}

#define SPREAD_PARAMETERS "(input, dim=None, unbiased=True, keepdim=False, *, correction=None)"

static const Native methods[] = {
    {"sum(input, dim=None, keepdim=False, *, dtype=None)", accumulate, SCALAR_ADD},
    {"prod(input, dim=None, keepdim=False, *, dtype=None)", accumulate, SCALAR_MUL},
    {"nansum(input, dim=None, keepdim=False, *, dtype=None)", nansum},
    {"count_nonzero(input, dim=None)", count_nonzero},
    {"any(input, dim=None, keepdim=False)", quantify, SCALAR_NOT_EQUAL},
    {"all(input, dim=None, keepdim=False)", quantify, SCALAR_EQUAL},
    {"logsumexp(input, dim, keepdim=False)", log_sum_exp},
    {"trace(input)", trace},
    {"mean(input, dim=None, keepdim=False, *, dtype=None)", mean},
    {"nanmean(input, dim=None, keepdim=False, *, dtype=None)", nanmean},
    {"var" SPREAD_PARAMETERS, spread, VARIANCE},
    {"std" SPREAD_PARAMETERS, spread, DEVIATION},
    {"norm(input, p='fro', dim=None, keepdim=False, *, dtype=None)", norm},
    {"dist(input, other, p=2)", dist},
    {"renorm(input, p, dim, maxnorm)", renorm},
    {"amax(input, dim=None, keepdim=False)", reduce, SCALAR_MAXIMUM},
    {"amin(input, dim=None, keepdim=False)", reduce, SCALAR_MINIMUM},
    {"aminmax(input, *, dim=None, keepdim=False)", aminmax},
    {"max(input, dim=None, keepdim=False, *, other=None)", extreme, SCALAR_MAXIMUM},
    {"min(input, dim=None, keepdim=False, *, other=None)", extreme, SCALAR_MINIMUM},
    {"argmax(input, dim=None, keepdim=False)", locate_extreme, SCALAR_MAXIMUM},
    {"argmin(input, dim=None, keepdim=False)", locate_extreme, SCALAR_MINIMUM},
    {0},
};

static const Native functions[] = {
    {"var_mean" SPREAD_PARAMETERS, spread, VARIANCE | WITH_MEAN},
    {"std_mean" SPREAD_PARAMETERS, spread, DEVIATION | WITH_MEAN},
    {0},
};

const Table reduce_tables[] = {{IN_TORCH_AND_TENSOR, methods}, {IN_TORCH, functions}, {0}};
