/* Finding values among others: binary search, membership and distinct elements. */
#include "nn/reductions/along.h"

#include <math.h>

/* ---- Binary search ---- */

typedef struct {
    Value *sorted, *values;
    bool right;
} Search;

/* (start, end) -> the half of that range in which each value belongs */
static Values bisect(Graph *g, Value *const *range, void *context)
{
    const Search *search = context;
    Value *start = range[0], *end = range[1], *sorted = search->sorted;
    Value *middle =
        graph_binary(g, SCALAR_FLOOR_DIV, graph_add(g, start, end), graph_integer(g, 2));
    Value *open = graph_less(g, start, end), *index = fill_unless(g, middle, open, 0);
    Value *probe = value_rank(sorted) == 1 ? graph_index_select(g, sorted, 0, index)
                                           : gather(g, sorted, value_rank(sorted) - 1, index);
    Value *before =
        graph_binary(g, search->right ? SCALAR_LESS : SCALAR_LESS_EQUAL, search->values, probe);
    Value *after = graph_add(g, middle, graph_cast(g, open, DTYPE_INT64));
    return value_list(
        g, VALUES(graph_where(g, before, start, after), graph_where(g, before, middle, end)));
}

Value *search_sorted(Graph *g, Value *sorted, Value *values, bool right)
{
    Dim length = value_dim(sorted, -1);
    DType dtype = graph_result_dtype(VALUES(sorted, values));
    Search search = {graph_cast(g, graph_detach(g, sorted), dtype),
                     graph_cast(g, graph_detach(g, values), dtype), right};
    Value *end = graph_cast(g, graph_size(g, length), DTYPE_INT64);
    Values range = value_list(g, VALUES(graph_full(g, values->type.shape, DTYPE_INT64, 0),
                                        graph_expand(g, end, values->type.shape)));
    if (!dim_is_known(length)) {
        Dim halvings = dim_min(length, dim_of(ilogb((double)MAX_ELEMENTS) + 1));
        return graph_scan(g, (Scan){halvings, range}, bisect, &search).items[0];
    }
    for (int64_t left = length.constant; left > 0; left /= 2)
        range = bisect(g, range.items, &search);
    return range.items[0];
}

static Object give_places(Arguments *a, Value *sorted, bool right)
{
    Value *values = arg_operand(a, "input");
    bool fits = value_rank(sorted) == 1 ||
                (value_rank(sorted) > 1 && value_rank(sorted) == value_rank(values));
    for (int axis = 0; axis < value_rank(sorted) - 1; axis++)
        fits = fits && !dims_differ(value_dim(sorted, axis), value_dim(values, axis));
    if (!fits)
        return refuse(a, "%s cannot look for %s in %s; only their last dimensions may differ",
                      a->name, value_shape_text(a->g, values), value_shape_text(a->g, sorted));
    DType dtype = arg_bool(a, "out_int32") ? DTYPE_INT32 : DTYPE_INT64;
    return give(a, graph_cast(a->g, search_sorted(a->g, sorted, values, right), dtype));
}

static Object searchsorted(Arguments *a)
{
    static const char *const sides[] = {"left", "right", NULL};
    Value *sorted = arg_tensor(a, "sorted_sequence");
    bool right = arg_given(a, "side") ? arg_choice(a, "side", sides) : arg_bool(a, "right");
    if (!right && arg_bool(a, "right"))
        return refuse(a, "side='left' contradicts right=True; give one of them");
    if (arg_given(a, "sorter")) {
        Value *sorter = arg_indices(a, "sorter");
        if (!value_rank(sorted) || !shape_equal(&sorter->type.shape, &sorted->type.shape))
            return refuse(a, "sorter must have the shape %s", value_shape_text(a->g, sorted));
        sorted = gather(a->g, sorted, value_rank(sorted) - 1, sorter);
    }
    return give_places(a, sorted, right);
}

static Object bucketize(Arguments *a)
{
    Value *boundaries = arg_tensor(a, "boundaries");
    if (value_rank(boundaries) != 1)
        return refuse(a, "boundaries must be a vector, not %s", value_shape_text(a->g, boundaries));
    return give_places(a, boundaries, arg_bool(a, "right"));
}

/* assume_unique only permits a shortcut, and none is needed. */
static Object isin(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_operand(a, "elements"), *set = arg_operand(a, "test_elements");
    arg_bool(a, "assume_unique");
    DType dtype = graph_result_dtype(VALUES(x, set));
    x = graph_cast(g, x, dtype);
    set = flattened(g, graph_cast(g, set, dtype));
    set = graph_index_select(g, set, 0, graph_argsort(g, set, 0, false));
    /* A NaN would lead the search astray. */
    Value *ordered = dtype_is_float(dtype) ? fill_where(g, set, test_nan(g, set), INFINITY) : set;
    Value *place = search_sorted(g, ordered, x, false);
    Value *there = graph_index_select(g, graph_pad(g, set, 0, dim_of(0), dim_of(1), 0), 0, place);
    Value *found = graph_binary(g, SCALAR_AND, graph_binary(g, SCALAR_EQUAL, there, x),
                                graph_less(g, place, graph_size(g, value_dim(set, 0))));
    return give(a, arg_bool(a, "invert") ? graph_unary(g, SCALAR_NOT, found) : found);
}

/* ---- Distinct elements ---- */

/* (order, column) -> that order, stably sorted by the column */
static Values sort_by_column(Graph *g, Value *const *arguments, void *context)
{
    Value *order = arguments[0], *keys = graph_index_select(g, arguments[1], 0, order);
    return value_list(g, VALUES(graph_index_select(g, order, 0, graph_argsort(g, keys, 0, false))));
}

static Value *lexicographic_order(Graph *g, Value *rows)
{
    Dim width = value_dim(rows, 1);
    if (dim_is(width, 1))
        return graph_argsort(g, flattened(g, rows), 0, false);
    Scan scan = {width, value_list(g, VALUES(graph_arange(g, value_dim(rows, 0)))),
                 value_list(g, VALUES(graph_transpose(g, rows, 0, 1))), .reverse = true};
    return graph_scan(g, scan, sort_by_column, NULL).items[0];
}

/* Whether each row is the first, or differs from the one before it. */
static Value *run_starts(Graph *g, Value *rows)
{
    Dim count = value_dim(rows, 0);
    Value *before =
        graph_narrow(g, graph_pad(g, rows, 0, dim_of(1), dim_of(0), 0), 0, dim_of(0), count);
    Value *changes =
        graph_sum(g, graph_binary(g, SCALAR_NOT_EQUAL, rows, before), INTS(1), DROP_DIMS);
    return graph_binary(g, SCALAR_OR, changes, compare(g, graph_arange(g, count), SCALAR_EQUAL, 0));
}

enum { ANYWHERE, CONSECUTIVE };

/* sorted=False allows any order, so it gets the ascending one too. */
static Object unique(Arguments *a)
{
    Graph *g = a->g;
    Value *input = graph_detach(g, arg_tensor(a, "input"));
    Along along = arg_along(a, input);
    arg_bool(a, "sorted");
    Value *rows = graph_move_axis(g, along.x, along.axis, 0);
    Dim width = shape_product(&rows->type.shape, 1, value_rank(rows));
    rows = graph_reshape(g, rows, SHAPE(along.length, width));
    Value *order =
        a->row->tag == CONSECUTIVE ? graph_arange(g, along.length) : lexicographic_order(g, rows);
    Value *starts = run_starts(g, graph_index_select(g, rows, 0, order));
    Value *firsts = graph_index_select(g, order, 0, graph_nonzero(g, starts));
    Value *run = graph_sub(g, graph_cumsum(g, starts, 0), graph_integer(g, 1));

    Object results[3] = {give(a, graph_index_select(g, along.x, along.axis, firsts))};
    int count = 1;
    if (arg_bool(a, "return_inverse")) {
        Value *inverse = tally(g, order, run, along.length);
        results[count++] =
            give(a, arg_given(a, "dim") ? inverse : graph_reshape(g, inverse, input->type.shape));
    }
    if (arg_bool(a, "return_counts"))
        results[count++] = give(a, tally(g, run, NULL, value_dim(firsts, 0)));
    return count == 1 ? results[0] : object_tuple(a->in, count, results);
}

static const Native functions[] = {
    {"searchsorted(sorted_sequence, input, *, out_int32=False, right=False, side=None, "
     "sorter=None)",
     searchsorted},
    {"bucketize(input, boundaries, *, out_int32=False, right=False)", bucketize},
    {"isin(elements, test_elements, *, assume_unique=False, invert=False)", isin},
    {0},
};

static const Native methods[] = {
    {"unique(input, sorted=True, return_inverse=False, return_counts=False, dim=None)", unique,
     ANYWHERE},
    {"unique_consecutive(input, return_inverse=False, return_counts=False, dim=None)", unique,
     CONSECUTIVE},
    {0},
};

const Table search_tables[] = {{IN_TORCH, functions}, {IN_TORCH_AND_TENSOR, methods}, {0}};
