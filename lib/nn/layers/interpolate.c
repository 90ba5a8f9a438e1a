/* Resizing. It goes one axis at a time, with the channels last: they lie so in memory between
 * convolutions, and a pick then copies whole pixels or rows. */
#include "nn/formulas.h"
#include "nn/layers/spatial.h"

#include <math.h>

typedef enum { NEAREST, NEAREST_EXACT, AREA, LINEAR, BILINEAR, TRILINEAR, BICUBIC } Mode;

static const char *const modes[] = {"nearest",  "nearest-exact", "area",    "linear",
                                    "bilinear", "trilinear",     "bicubic", NULL};
/* The number of spatial dimensions that a mode needs, if it matters. */
static const int mode_ranks[] = {[LINEAR] = 1, [BILINEAR] = 2, [TRILINEAR] = 3, [BICUBIC] = 2};

typedef struct {
    Mode mode;
    bool align_corners, antialias;
    Shape from, to;                   /* the spatial sizes */
    double factors[MAX_SPATIAL_RANK]; /* 0 where the sizes alone decide */
} Resize;

static Value *size_as(Graph *g, Dim size, DType dtype)
{
    return graph_cast(g, graph_size(g, size), dtype);
}

/* How far apart the results lie in the input, along spatial dimension i. */
static Value *spacing(Graph *g, const Resize *r, int i, DType dtype)
{
    Dim from = r->from.dims[i], to = r->to.dims[i], one = dim_of(1);
    if (r->align_corners) {
        Dim gaps = dim_sub(to, one), length = dim_mul(dim_sub(from, one), dim_min(gaps, one));
        return graph_div(g, size_as(g, length, dtype), size_as(g, dim_max(gaps, one), dtype));
    }
    Value *ratio = graph_div(g, size_as(g, from, dtype), size_as(g, to, dtype));
    if (!r->factors[i])
        return ratio;
    /* Some of PyTorch's kernels forget the factor when the size stays the same, or doubles. */
    Value *step = graph_full(g, (Shape){0}, dtype, 1 / r->factors[i]);
    bool plain = r->mode == NEAREST && r->to.rank == 2;
    if (plain)
        step = graph_where(g, compare(g, ratio, SCALAR_EQUAL, 0.5), ratio, step);
    if (plain || r->antialias || (r->mode >= LINEAR && r->mode != BICUBIC))
        step = graph_where(g, compare(g, ratio, SCALAR_EQUAL, 1), ratio, step);
    return step;
}

/* (j + offset) * step, for each result j. */
static Value *points(Graph *g, Dim count, Value *step, double offset)
{
    Value *results = graph_cast(g, graph_arange(g, count), step->type.dtype);
    return graph_mul(g, graph_shift(g, results, offset), step);
}

/* ---- What each result is made of, along spatial dimension i ---- */

typedef struct {
    Value *positions, *weights; /* [results, taps] */
} Mixture;

static Mixture neighbours(Graph *g, const Resize *r, int i, DType dtype)
{
    Filter filter = r->mode == BICUBIC ? CUBIC_FILTER : LINEAR_FILTER;
    double centre = r->align_corners ? 0 : 0.5;
    Value *step = spacing(g, r, i, dtype), *positions[MAX_TAPS], *weights[MAX_TAPS];
    Value *point = graph_shift(g, points(g, r->to.dims[i], step, centre), -centre);
    if (r->mode != BICUBIC)
        point = graph_unary(g, SCALAR_RELU, point);
    for (int number = 0; number < filter.taps; number++) {
        Tap tap = filter_tap(g, filter, point, number);
        positions[number] = tap.position;
        weights[number] = tap.weight;
    }
    return (Mixture){clamp_positions(g, graph_stack(g, 1, filter.taps, positions), r->from.dims[i]),
                     graph_stack(g, 1, filter.taps, weights)};
}

/* As Pillow does it: the filter widens as the image shrinks, and is cut off at the edges. */
static Mixture antialiased(Graph *g, const Resize *r, int i, DType dtype)
{
    Filter filter = r->mode == BICUBIC ? (Filter){4, -0.5} : LINEAR_FILTER;
    Dim from = r->from.dims[i], to = r->to.dims[i], one = dim_of(1);
    Dim gaps = dim_max(dim_sub(to, dim_of(r->align_corners)), one);
    Dim widest = dim_add(dim_floor_div(dim_sub(from, one), gaps), one);
    Dim taps = dim_min(dim_add(dim_mul(widest, dim_of(filter.taps)), one), from);
    double reach = filter.taps / 2.0;

    Value *step = spacing(g, r, i, dtype);
    Value *width = clamp(g, step, graph_scalar(g, 1), NULL);
    Value *centre = graph_unsqueeze(g, points(g, to, step, 0.5), 1);
    Value *edge = graph_shift(g, graph_sub(g, centre, graph_scale(g, width, reach)), 0.5);
    Value *first = graph_cast(g, graph_unary(g, SCALAR_RELU, edge), DTYPE_INT64);
    Value *position = graph_add(g, first, graph_arange(g, taps));
    Value *offset = graph_shift(g, graph_sub(g, position, centre), 0.5);
    Value *distance = graph_div(g, graph_unary(g, SCALAR_ABS, offset), width);
    Value *counts = graph_binary(g, SCALAR_AND, compare(g, distance, SCALAR_LESS, reach),
                                 graph_less(g, position, graph_size(g, from)));
    Value *weight = fill_unless(g, filter_weight(g, filter, distance), counts, 0);
    Value *total = graph_sum(g, weight, INTS(1), KEEP_DIMS);
    weight = graph_div(g, weight, fill_where(g, total, compare(g, total, SCALAR_EQUAL, 0), 1));

    /* A tap that does not count stays within the window, so that no NaN spreads from outside. */
    return (Mixture){clamp_positions(g, graph_where(g, counts, position, first), from), weight};
}

/* Gives the first of the taps that share a position, as they do at an edge, the weight of all. */
static Value *merge_taps(Graph *g, Mixture m)
{
    Value *same = graph_binary(g, SCALAR_EQUAL, graph_unsqueeze(g, m.positions, 2),
                               graph_unsqueeze(g, m.positions, 1));
    Value *shares = graph_mul(g, same, graph_unsqueeze(g, m.weights, 1));
    Value *earlier = graph_less(g, positions_along(g, same, 2), positions_along(g, same, 1));
    Value *repeated = graph_reduce(g, SCALAR_MAXIMUM, graph_binary(g, SCALAR_AND, same, earlier),
                                   INTS(2), DROP_DIMS);
    return fill_where(g, graph_sum(g, shares, INTS(2), DROP_DIMS), repeated, 0);
}

/* PyTorch mixes bytes in fixed point, with as many binary places as int16 weights have room for. */
static Value *quantize_weights(Graph *g, Value *weights)
{
    enum { MAX_PLACES = 22 };
    Value *largest = graph_reduce(g, SCALAR_MAXIMUM, weights, (Ints){0}, DROP_DIMS);
    Value *room = graph_div(g, graph_scalar(g, INT16_MAX + 0.5), largest);
    Value *bits = graph_scale(g, graph_unary(g, SCALAR_LOG, room), M_LOG2E);
    Value *places = clamp(g, graph_unary(g, SCALAR_FLOOR, bits), NULL, graph_scalar(g, MAX_PLACES));
    Value *unit = graph_binary(g, SCALAR_POW, graph_scalar(g, 2), places);
    Value *half = graph_scale(g, graph_unary(g, SCALAR_SIGN, weights), 0.5);
    return graph_div(g, graph_cast(g, graph_multiply_add(g, weights, unit, half), DTYPE_INT64),
                     unit);
}

/* ---- The methods. Each resizes spatial dimension i of x [n, spatial..., c]. ---- */

static Value *pick_nearest(Graph *g, const Resize *r, int i, Value *x)
{
    Value *step = spacing(g, r, i, DTYPE_FLOAT32);
    Value *point = points(g, r->to.dims[i], step, r->mode == NEAREST_EXACT ? 0.5 : 0);
    return graph_index_select(g, x, 1 + i, clamp_positions(g, point, r->from.dims[i]));
}

static Value *weighted_sum(Graph *g, Mixture m, int axis, Value *x)
{
    Dim taps = value_dim(m.positions, 1);
    for (int later = axis + 1; later < value_rank(x); later++)
        m.weights = graph_unsqueeze(g, m.weights, -1);
    if (!dim_is_known(taps) || taps.constant > MAX_TAPS) {
        Value *picked = graph_index_select(g, x, axis, m.positions);
        return graph_sum(g, graph_mul(g, picked, m.weights), INTS(axis + 1), DROP_DIMS);
    }
    /* A few terms fuse into one pass. */
    Value *y = NULL;
    for (int tap = 0; tap < taps.constant; tap++) {
        Value *picked =
            graph_index_select(g, x, axis, graph_select(g, m.positions, 1, dim_of(tap)));
        Value *weight = graph_select(g, m.weights, 1, dim_of(tap));
        y = y ? graph_multiply_add(g, picked, weight, y) : graph_mul(g, picked, weight);
    }
    return y;
}

static Value *mix(Graph *g, const Resize *r, int i, Value *x)
{
    bool of_bytes = x->type.dtype == DTYPE_UINT8;
    Mixture m = (r->antialias ? antialiased : neighbours)(g, r, i,
                                                          of_bytes ? DTYPE_FLOAT64 : x->type.dtype);
    if (!of_bytes)
        return weighted_sum(g, m, 1 + i, x);
    m.weights = quantize_weights(g, r->antialias ? m.weights : merge_taps(g, m));
    Value *y = graph_shift(g, weighted_sum(g, m, 1 + i, x), 0.5);
    return graph_cast(g, clamp(g, y, graph_scalar(g, 0), graph_scalar(g, UINT8_MAX)), DTYPE_UINT8);
}

/* How many times the nearest modes repeat each position, or 0 if it is not that simple. */
static int64_t repeats(const Resize *r, int i)
{
    /* Up to here a float's reciprocal is never too small, so rounding down is exact. */
    enum { MAX_EXACT = 10 };
    for (int64_t times = 1; times <= MAX_EXACT; times++)
        if (dim_equal(dim_mul(r->from.dims[i], dim_of(times)), r->to.dims[i]))
            return !r->factors[i] || r->factors[i] == (double)times ? times : 0;
    return 0;
}

/* Enlarges by whole factors in one copy. NULL if they are not whole. */
static Value *repeat_pixels(Graph *g, const Resize *r, Value *x)
{
    Shape single = SHAPE(value_dim(x, 0)), repeated = single, merged = x->type.shape;
    for (int i = 0; i < r->to.rank; i++) {
        if (!repeats(r, i))
            return NULL;
        single.dims[single.rank++] = repeated.dims[repeated.rank++] = r->from.dims[i];
        single.dims[single.rank++] = dim_of(1);
        repeated.dims[repeated.rank++] = dim_of(repeats(r, i));
        merged.dims[1 + i] = r->to.dims[i];
    }
    single.dims[single.rank++] = repeated.dims[repeated.rank++] = value_dim(x, -1);
    return graph_reshape(g, graph_expand(g, graph_reshape(g, x, single), repeated), merged);
}

static Value *resize(Graph *g, const Resize *r, Value *x)
{
    if (r->mode == AREA)
        return graph_adaptive_avg_pool(g, x, r->to);
    bool nearest = r->mode < AREA;
    DType dtype = x->type.dtype;
    x = graph_move_axis(g, x, 1, -1);
    Value *repeated = nearest ? repeat_pixels(g, r, x) : NULL;
    if (repeated)
        return graph_move_axis(g, repeated, -1, 1);
    if (!nearest && dtype != DTYPE_UINT8)
        x = graph_cast(g, x, dtype_promote(dtype, DTYPE_FLOAT32));
    for (int i = r->to.rank - 1; i >= 0; i--)
        if (repeats(r, i) != 1)
            x = (nearest ? pick_nearest : mix)(g, r, i, x);
    return graph_move_axis(g, graph_cast(g, x, dtype), -1, 1);
}

/* ---- Arguments ---- */

static void read_sizes(Arguments *a, Resize *r)
{
    int rank = r->from.rank;
    bool recompute = arg_bool(a, "recompute_scale_factor");
    if (arg_given(a, "size") == arg_given(a, "scale_factor"))
        refuse(a, "%s needs either a size or a scale_factor, and not both", a->name);
    if (arg_given(a, "size")) {
        if (recompute)
            refuse(a, "recompute_scale_factor means nothing beside a size; leave it out");
        r->to = arg_spatial_sizes(a, "size", rank, NULL);
        return;
    }
    arg_spatial_factors(a, "scale_factor", rank, r->factors);
    r->to.rank = rank;
    for (int i = 0; i < rank; i++) {
        r->to.dims[i] = scaled_size(a->g, r->from.dims[i], r->factors[i]);
        if (dim_is(r->to.dims[i], 0))
            refuse(a, "a scale_factor of %g leaves nothing of a size of %s; use a larger one",
                   r->factors[i], dim_text(a, r->from.dims[i]));
        if (recompute)
            r->factors[i] = 0;
    }
}

static Object give_resized(Arguments *a, Mode mode, bool align_corners)
{
    Value *x = arg_tensor(a, "input");
    if (mode >= AREA && (mode_ranks[mode] != 2 || x->type.dtype != DTYPE_UINT8))
        x = arg_floats(a, "input");
    int rank = value_rank(x) - 2;
    if (rank < 1 || rank > MAX_SPATIAL_RANK)
        return refuse(a, "%s expects [batch, channels] and 1 to 3 more dimensions but gets %s",
                      a->name, value_shape_text(a->g, x));
    if (mode_ranks[mode] && mode_ranks[mode] != rank)
        return refuse(a, "the mode '%s' needs %d dimensions but gets %s; use '%s'", modes[mode],
                      mode_ranks[mode] + 2, value_shape_text(a->g, x), modes[LINEAR + rank - 1]);
    Resize r = {mode, align_corners, arg_bool(a, "antialias"), sizes_from(x, 2)};
    if (r.antialias && mode_ranks[mode] != 2)
        return refuse(a, "antialias needs the mode 'bilinear' or 'bicubic'");
    if (dim_is(shape_count(&r.from), 0))
        return refuse(a, "%s cannot resize the empty %s", a->name, value_shape_text(a->g, x));
    read_sizes(a, &r);
    return refused(a) ? NONE : give(a, resize(a->g, &r, x));
}

static Object interpolate(Arguments *a)
{
    Mode mode = (Mode)arg_choice(a, "mode", modes);
    if (mode < LINEAR && arg_given(a, "align_corners"))
        return refuse(a, "align_corners means nothing in the mode '%s'; leave it out", modes[mode]);
    return give_resized(a, mode, arg_bool(a, "align_corners"));
}

/* The older names have their mode as the row's tag. */
static Object upsample(Arguments *a)
{
    return give_resized(a, (Mode)a->row->tag, a->row->tag == BILINEAR);
}

#define SIZES "size=None, scale_factor=None"
#define OPTIONS SIZES ", mode='nearest', align_corners=None"

static const Native functions[] = {
    {"interpolate(input, " OPTIONS ", recompute_scale_factor=None, antialias=False)", interpolate},
    {"upsample(input, " OPTIONS ")", interpolate},
    {"upsample_nearest(input, " SIZES ")", upsample, NEAREST},
    {"upsample_bilinear(input, " SIZES ")", upsample, BILINEAR},
    {0},
};

static const Native layers[] = {
    {"Upsample(" OPTIONS ", recompute_scale_factor=None)", new_layer, .data = FORWARD(interpolate)},
    {"UpsamplingNearest2d(" SIZES ")", new_layer, .data = FORWARD(upsample, NEAREST)},
    {"UpsamplingBilinear2d(" SIZES ")", new_layer, .data = FORWARD(upsample, BILINEAR)},
    {0},
};

const Table interpolate_tables[] = {{IN_F, functions}, {IN_NN, layers}, {0}};
