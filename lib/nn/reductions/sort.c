/* Sorting, and the statistics that are read off a sorted axis. Every sort is stable. */
#include "nn/reductions/along.h"

#include <math.h>

/* ---- Sorting ---- */

static Value *sorting_order(Arguments *a, Along along)
{
    if (arg_given(a, "stable"))
        arg_bool(a, "stable");
    return graph_argsort(a->g, along.x, along.axis, arg_bool(a, "descending"));
}

static Object sort(Arguments *a)
{
    Along along = arg_along(a, arg_tensor(a, "input"));
    return give_picked(a, along, sorting_order(a, along), give_along);
}

static Object argsort(Arguments *a)
{
    return give_along(a, sorting_order(a, arg_along(a, arg_tensor(a, "input"))));
}

static Object msort(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, value_rank(x) ? gather(a->g, x, 0, graph_argsort(a->g, x, 0, false)) : x);
}

static Dim arg_rank_in(Arguments *a, Along along, int64_t least)
{
    Dim k = arg_dim(a, "k");
    if (dim_at_most(k, dim_of(least - 1)) || dim_at_most(dim_add(along.length, dim_of(1)), k))
        refuse(a, "k must be from %" PRId64 " to %s, not %s", least, dim_text(a, along.length),
               dim_text(a, k));
    return k;
}

/* sorted=False allows any order, so it gets this one too. */
static Object topk(Arguments *a)
{
    Along along = arg_along(a, arg_tensor(a, "input"));
    arg_bool(a, "sorted");
    Dim k = arg_rank_in(a, along, 0);
    if (!value_rank(arg_tensor(a, "input")))
        k = along.length;
    Value *order = graph_argsort(a->g, along.x, along.axis, arg_bool(a, "largest"));
    return give_picked(a, along, graph_narrow(a->g, order, along.axis, dim_of(0), k), give_along);
}

static Object kthvalue(Arguments *a)
{
    Along along = arg_along(a, arg_tensor(a, "input"));
    Dim position = dim_sub(arg_rank_in(a, along, 1), dim_of(1));
    Value *order = graph_argsort(a->g, along.x, along.axis, false);
    Value *index = graph_narrow(a->g, order, along.axis, position, dim_of(1));
    return give_picked(a, along, index, give_reduced);
}

/* ---- Medians and modes ---- */

enum { PROPAGATE_NANS, SKIP_NANS };

/* How many elements are not NaN, which is also where the NaNs begin once they are sorted. */
static Value *count_numbers(Graph *g, Value *x, int axis)
{
    return graph_sum(g, graph_unary(g, SCALAR_NOT, test_nan(g, x)), INTS(axis), KEEP_DIMS);
}

/* Of the two in the middle, the lower. */
static Value *median_index(Arguments *a, Along along)
{
    Graph *g = a->g;
    Value *numbers = count_numbers(g, along.x, along.axis), *length = graph_size(g, along.length);
    Value *count = graph_where(g, compare(g, numbers, SCALAR_EQUAL, 0), length, numbers);
    Value *position = graph_binary(g, SCALAR_FLOOR_DIV, graph_sub(g, count, graph_integer(g, 1)),
                                   graph_integer(g, 2));
    if (a->row->tag == PROPAGATE_NANS)
        position = graph_where(g, graph_less(g, numbers, length), numbers, position);
    return gather(g, graph_argsort(g, along.x, along.axis, false), along.axis, position);
}

static Object median(Arguments *a)
{
    Graph *g = a->g;
    Along along = arg_along(a, arg_tensor(a, "input"));
    bool holds_floats = dtype_is_float(along.x->type.dtype);
    if (dim_is(along.length, 0) && (arg_given(a, "dim") || !holds_floats))
        return refuse(a, "%s finds nothing in the empty %s", a->name, value_shape_text(g, along.x));
    if (arg_given(a, "dim"))
        return give_picked(a, along, median_index(a, along), give_reduced);
    if (dim_is(along.length, 0))
        return give_reduced(a, graph_shift(g, graph_sum(g, along.x, INTS(0), KEEP_DIMS), NAN));
    Value *middle = gather(g, along.x, 0, median_index(a, along));
    if (!holds_floats)
        return give_reduced(a, middle);
    /* Without a dim, all that equal the median share its gradient, as they do a maximum's. */
    Value *equal = graph_binary(g, SCALAR_OR, graph_binary(g, SCALAR_EQUAL, along.x, middle),
                                test_nan(g, middle));
    Value *ties = fill_unless(g, along.x, equal, -INFINITY);
    return give_reduced(a, graph_reduce(g, SCALAR_MAXIMUM, ties, INTS(0), KEEP_DIMS));
}

/* The smallest of the most frequent values, at its last appearance. */
static Object mode(Arguments *a)
{
    Graph *g = a->g;
    Along along = arg_along(a, arg_tensor(a, "input"));
    Value *x = graph_move_axis(g, graph_detach(g, along.x), along.axis, -1);
    int last = value_rank(x) - 1;
    Value *order = graph_argsort(g, x, last, false), *sorted = gather(g, x, last, order);
    Value *changes = graph_binary(g, SCALAR_NOT_EQUAL, trimmed(g, sorted, last, 1, 0),
                                  trimmed(g, sorted, last, 0, 1));
    Value *starts = flattened(g, graph_pad(g, changes, last, dim_of(1), dim_of(0), 1));
    Value *run = graph_sub(g, graph_cumsum(g, starts, 0), graph_integer(g, 1));
    Value *lengths = graph_index_select(g, tally(g, run, NULL, value_dim(run, 0)), 0, run);
    Value *ends = graph_pad(g, changes, last, dim_of(0), dim_of(1), 1);
    Value *scores = fill_unless(g, graph_reshape(g, lengths, x->type.shape), ends, 0);
    Value *index = gather(g, order, last, extreme_position(g, SCALAR_MAXIMUM, scores, last));
    return give_picked(a, along, graph_move_axis(g, index, -1, along.axis), give_reduced);
}

/* ---- Quantiles ---- */

typedef enum { LINEAR, LOWER, HIGHER, MIDPOINT, NEAREST } Interpolation;

/* The positions [..., quantiles] in the sorted last axis, which may lie between two elements. */
static Value *quantile_positions(Arguments *a, Value *x, Value *q)
{
    Graph *g = a->g;
    Value *numbers = count_numbers(g, x, value_rank(x) - 1);
    Value *last = graph_unary(g, SCALAR_RELU, graph_sub(g, numbers, graph_integer(g, 1)));
    Value *positions = graph_mul(g, q, last);
    if (a->row->tag == PROPAGATE_NANS) {
        Value *has_nan = graph_less(g, numbers, graph_size(g, value_dim(x, -1)));
        positions = graph_where(g, has_nan, numbers, positions);
    }
    /* A q beyond 0 to 1 is known only in the run, which stops at an index out of range. */
    Value *sound = graph_binary(g, SCALAR_AND, compare(g, q, SCALAR_LESS_EQUAL, 1),
                                graph_binary(g, SCALAR_LESS_EQUAL, graph_scalar(g, 0), q));
    return fill_unless(g, positions, sound, -1);
}

static Value *interpolate(Graph *g, Value *sorted, Value *positions, Interpolation interpolation)
{
    int last = value_rank(sorted) - 1;
    Value *floor = graph_cast(g, graph_unary(g, SCALAR_FLOOR, positions), DTYPE_INT64);
    Value *weight = graph_sub(g, positions, floor);
    Value *low = gather(g, sorted, last, floor);
    Value *high = gather(g, sorted, last, graph_add(g, floor, graph_cast(g, weight, DTYPE_BOOL)));
    if (interpolation == LOWER || interpolation == HIGHER)
        return interpolation == LOWER ? low : high;
    if (interpolation == MIDPOINT)
        weight = graph_full_like(g, weight, 0.5);
    Value *nearer_low = compare(g, weight, SCALAR_LESS, 0.5);
    if (interpolation == NEAREST) { /* A tie goes to the even position. */
        Value *odd = graph_binary(g, SCALAR_REMAINDER, floor, graph_integer(g, 2));
        Value *stays = graph_where(g, graph_cast(g, odd, DTYPE_BOOL), nearer_low,
                                   compare(g, weight, SCALAR_LESS_EQUAL, 0.5));
        return graph_where(g, stays, low, high);
    }
    /* From the nearer end, so that both ends are exact. */
    return graph_multiply_add(g, graph_where(g, nearer_low, weight, graph_shift(g, weight, -1)),
                              graph_sub(g, high, low), graph_where(g, nearer_low, low, high));
}

static Object quantile(Arguments *a)
{
    static const char *const interpolations[] = {"linear",   "lower",   "higher",
                                                 "midpoint", "nearest", NULL};
    Graph *g = a->g;
    Along along = arg_along(a, arg_floats(a, "input"));
    Value *x = graph_widen(g, graph_move_axis(g, along.x, along.axis, -1));
    bool is_number = object_is_number(arg(a, "q"));
    Value *q = is_number ? graph_scalar(g, arg_real_in(a, "q", 0, 1)) : arg_floats(a, "q");
    if (value_rank(q) > 1 || dim_is(along.length, 0))
        return refuse(a, "%s expects some elements, and a number or a vector for q", a->name);
    Value *sorted = gather(g, x, value_rank(x) - 1, graph_argsort(g, x, -1, false));
    Value *positions = quantile_positions(a, x, flattened(g, graph_cast(g, q, x->type.dtype)));
    Value *y = interpolate(g, sorted, positions,
                           (Interpolation)arg_choice(a, "interpolation", interpolations));
    y = graph_cast(g, y, along.x->type.dtype);
    if (!value_rank(q))
        return give_reduced(a, y);
    y = graph_reshape(g, graph_move_axis(g, y, -1, 0),
                      SHAPE(value_dim(q, 0), shape_product(&x->type.shape, 0, value_rank(x) - 1)));
    return give(a, graph_unflatten(g, y, 1, reduced_shape(a)));
}

#define QUANTILE_PARAMETERS "(input, q, dim=None, keepdim=False, *, interpolation='linear')"

static const Native functions[] = {
    {"sort(input, dim=-1, descending=False, *, stable=False)", sort},
    {"argsort(input, dim=-1, descending=False, *, stable=False)", argsort},
    {"msort(input)", msort},
    {"topk(input, k, dim=-1, largest=True, sorted=True)", topk},
    {"kthvalue(input, k, dim=-1, keepdim=False)", kthvalue},
    {"median(input, dim=None, keepdim=False)", median, PROPAGATE_NANS},
    {"nanmedian(input, dim=None, keepdim=False)", median, SKIP_NANS},
    {"mode(input, dim=-1, keepdim=False)", mode},
    {"quantile" QUANTILE_PARAMETERS, quantile, PROPAGATE_NANS},
    {"nanquantile" QUANTILE_PARAMETERS, quantile, SKIP_NANS},
    {0},
};

const Table sort_tables[] = {{IN_TORCH_AND_TENSOR, functions}, {0}};
