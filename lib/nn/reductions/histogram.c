/* Counting into bins. */
#include "nn/reductions/along.h"

#include <math.h>

static Object bincount(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_indices(a, "input"), *weights = arg_optional_tensor(a, "weights");
    Dim least = arg_dim(a, "minlength");
    if (value_rank(x) != 1 || dim_at_most(least, dim_of(-1)))
        return refuse(a, "bincount expects a vector, and a minlength of at least 0");
    if (dim_is(value_dim(x, 0), 0))
        return give(a, graph_full(g, SHAPE(least), DTYPE_INT64, 0));
    if (weights && weights->type.dtype != DTYPE_FLOAT32)
        weights = graph_cast(g, weights, DTYPE_FLOAT64);
    Value *highest = graph_reduce(g, SCALAR_MAXIMUM, graph_pad(g, x, 0, dim_of(1), dim_of(0), -1),
                                  INTS(0), DROP_DIMS);
    Value *bins = graph_binary(g, SCALAR_MAXIMUM, graph_add(g, highest, graph_integer(g, 1)),
                               graph_size(g, least));
    return give(a, tally(g, x, weights ? graph_detach(g, weights) : NULL, graph_measure(g, bins)));
}

/* ---- Histograms ---- */

/* Both ends belong to it. They are float64 scalars until they are put to use. */
typedef struct {
    Value *low, *high;
} Interval;

static Interval interval_of_numbers(Arguments *a, double low, double high)
{
    if (!isfinite(low) || !isfinite(high) || low > high)
        refuse(a, "%s expects a finite, ascending range, not %g to %g", a->name, low, high);
    return (Interval){graph_full(a->g, (Shape){0}, DTYPE_FLOAT64, low),
                      graph_full(a->g, (Shape){0}, DTYPE_FLOAT64, high)};
}

static Interval interval_of_data(Arguments *a, Value *x)
{
    if (dim_is(value_dim(x, 0), 0))
        return interval_of_numbers(a, 0, 1);
    Graph *g = a->g;
    Value *low =
        graph_cast(g, graph_reduce(g, SCALAR_MINIMUM, x, INTS(0), DROP_DIMS), DTYPE_FLOAT64);
    Value *high =
        graph_cast(g, graph_reduce(g, SCALAR_MAXIMUM, x, INTS(0), DROP_DIMS), DTYPE_FLOAT64);
    /* Data that is not finite spans no interval, so it stops the run at an index out of range. */
    Value *finite = compare(g, graph_sub(g, high, low), SCALAR_LESS, INFINITY);
    Value *index = graph_cast(g, graph_unary(g, SCALAR_NOT, finite), DTYPE_INT64);
    return (Interval){graph_index_select(g, graph_unsqueeze(g, low, 0), 0, index), high};
}

/* The interval in this dtype, and wider by a margin on each side if it is only a point. */
static Interval usable_interval(Graph *g, Interval interval, double margin, DType dtype)
{
    Value *is_point = graph_binary(g, SCALAR_EQUAL, interval.low, interval.high);
    Value *extra = graph_scale(g, graph_cast(g, is_point, DTYPE_FLOAT64), margin);
    return (Interval){graph_cast(g, graph_sub(g, interval.low, extra), dtype),
                      graph_cast(g, graph_add(g, interval.high, extra), dtype)};
}

static Value *within(Graph *g, Value *x, Interval interval)
{
    return graph_binary(g, SCALAR_AND, graph_binary(g, SCALAR_LESS_EQUAL, interval.low, x),
                        graph_binary(g, SCALAR_LESS_EQUAL, x, interval.high));
}

/* The last bin holds its right edge too. */
static Value *at_most_last(Graph *g, Value *bin, Dim bins)
{
    return graph_binary(g, SCALAR_MINIMUM, bin, graph_size(g, dim_sub(bins, dim_of(1))));
}

/* As tally, but only for the items inside. */
static Value *tally_inside(Graph *g, Value *bin, Value *inside, Value *weights, Dim bins)
{
    weights = weights ? fill_unless(g, weights, inside, 0) : graph_cast(g, inside, DTYPE_INT64);
    return tally(g, fill_unless(g, bin, inside, 0), weights, bins);
}

static Object histc(Arguments *a)
{
    Graph *g = a->g;
    Value *x = flattened(g, graph_detach(g, arg_floats(a, "input")));
    Dim bins = arg_size(a, "bins");
    double low = arg_real(a, "min"), high = arg_real(a, "max");
    Interval interval = low == high ? interval_of_data(a, x) : interval_of_numbers(a, low, high);
    interval = usable_interval(g, interval, 1, x->type.dtype);
    Value *place = graph_div(g, graph_mul(g, graph_sub(g, x, interval.low), graph_size(g, bins)),
                             graph_sub(g, interval.high, interval.low));
    Value *inside = within(g, x, interval);
    Value *bin =
        at_most_last(g, graph_cast(g, fill_unless(g, place, inside, 0), DTYPE_INT64), bins);
    return give(a, graph_cast(g, tally_inside(g, bin, inside, NULL, bins), x->type.dtype));
}

/* Each is measured from the nearer end, as linspace does it. */
static Value *even_edges(Graph *g, Interval interval, int64_t bins)
{
    Value *count = graph_integer(g, bins), *i = graph_arange(g, dim_add(dim_of(bins), dim_of(1)));
    Value *step = graph_div(g, graph_sub(g, interval.high, interval.low), count);
    return graph_where(g, graph_less(g, i, graph_integer(g, bins - bins / 2)),
                       graph_multiply_add(g, step, i, interval.low),
                       graph_multiply_add(g, step, graph_sub(g, i, count), interval.high));
}

/* The edges for one coordinate. `bins` holds them, or says how many bins divide the "range". */
static Value *edges_for(Arguments *a, Value *x, Object bins, int coordinate, int coordinates)
{
    if (bins.kind == OBJECT_TENSOR) {
        Value *edges = graph_detach(a->g, object_as_tensor(a->in, bins, "bins"));
        arg_unsupported(a, "range");
        if (value_rank(edges) != 1 || dim_at_most(value_dim(edges, 0), dim_of(1)))
            refuse(a, "bins must hold at least 2 edges, not %s", value_shape_text(a->g, edges));
        return edges;
    }
    int64_t count = object_as_int(a->in, bins, "bins");
    if (count < 1)
        return graph_fail(a->g, "bins must be at least 1, not %" PRId64, count);
    Interval interval;
    if (arg_given(a, "range")) {
        Sequence range = arg_items(a, "range");
        if (range.count != 2 * coordinates)
            return graph_fail(a->g, "range must hold %d numbers", 2 * coordinates);
        const Object *ends = range.items + 2 * (ptrdiff_t)coordinate;
        double low = object_as_real(a->in, ends[0], "range");
        interval = interval_of_numbers(a, low, object_as_real(a->in, ends[1], "range"));
    } else {
        interval = interval_of_data(a, x);
    }
    return even_edges(a->g, usable_interval(a->g, interval, 0.5, dtype_widened(x->type.dtype)),
                      count);
}

/* Counts points [n, coordinates] into a grid, given the bins of each coordinate. It replaces those
 * by their edges. */
static Object count_into_grid(Arguments *a, Value *points, Object *bins, int coordinates)
{
    Graph *g = a->g;
    DType dtype = points->type.dtype;
    Value *cell = graph_full(g, SHAPE(value_dim(points, 0)), DTYPE_INT64, 0);
    Value *inside = compare(g, cell, SCALAR_EQUAL, 0),
          *volumes = graph_full(g, (Shape){0}, dtype, 1);
    for (int i = 0; i < coordinates; i++) {
        Value *x = graph_select(g, points, 1, dim_of(i));
        Value *edges = graph_cast(g, edges_for(a, x, bins[i], i, coordinates), dtype);
        Dim count = dim_sub(value_dim(edges, 0), dim_of(1));
        Interval interval = {graph_select(g, edges, 0, dim_of(0)),
                             graph_select(g, edges, 0, count)};
        Value *bin = graph_sub(g, search_sorted(g, edges, x, true), graph_integer(g, 1));
        cell = graph_multiply_add(g, cell, graph_size(g, count), at_most_last(g, bin, count));
        inside = graph_binary(g, SCALAR_AND, inside, within(g, x, interval));
        volumes = graph_mul(g, graph_unsqueeze(g, volumes, -1), differences(g, edges, 0));
        bins[i] = give(a, edges);
    }
    Value *weights = arg_optional_tensor(a, "weight");
    if (weights)
        weights = graph_reshape(g, graph_widen(g, graph_detach(g, weights)), cell->type.shape);
    Value *y = tally_inside(g, cell, inside, weights, shape_count(&volumes->type.shape));
    y = graph_reshape(g, y, volumes->type.shape);
    if (arg_bool(a, "density")) {
        y = graph_cast(g, y, dtype_promote(dtype, DTYPE_FLOAT32));
        y = graph_div(g, graph_div(g, y, graph_sum(g, y, (Ints){0}, DROP_DIMS)), volumes);
    }
    return give(a, graph_cast(g, y, dtype));
}

static const char *const fields[] = {"hist", "bin_edges", NULL};

static Object histogram(Arguments *a)
{
    Value *x = flattened(a->g, graph_detach(a->g, arg_floats(a, "input")));
    Object bins = arg(a, "bins");
    Object counts = count_into_grid(a, graph_unsqueeze(a->g, x, 1), &bins, 1);
    return object_named_tuple(a->in, fields, OBJECTS(counts, bins));
}

static Object histogramdd(Arguments *a)
{
    Value *x = graph_detach(a->g, arg_floats(a, "input"));
    Dim width = value_dim(x, -1);
    if (value_rank(x) < 2 || !dim_is_known(width) || width.constant > MAX_RANK)
        return refuse(a, "histogramdd expects points of up to %d coordinates but gets %s", MAX_RANK,
                      value_shape_text(a->g, x));
    int coordinates = (int)width.constant;
    Object given = arg(a, "bins"), bins[MAX_RANK];
    if (object_is_sequence(given) && given.sequence->count != coordinates)
        return refuse(a, "bins must be an int, or have an item for each of the %d coordinates",
                      coordinates);
    for (int i = 0; i < coordinates; i++)
        bins[i] = object_is_sequence(given) ? given.sequence->items[i] : given;
    Object counts = count_into_grid(a, graph_flatten(a->g, x, 0, -2), bins, coordinates);
    return object_named_tuple(a->in, fields,
                              OBJECTS(counts, object_tuple(a->in, coordinates, bins)));
}

static const Native methods[] = {
    {"bincount(input, weights=None, minlength=0)", bincount},
    {"histc(input, bins=100, min=0, max=0)", histc},
    {"histogram(input, bins=100, *, range=None, weight=None, density=False)", histogram},
    {0},
};

static const Native functions[] = {
    {"histogramdd(input, bins, range=None, weight=None, density=False)", histogramdd},
    {0},
};

const Table histogram_tables[] = {{IN_TORCH_AND_TENSOR, methods}, {IN_TORCH, functions}, {0}};
