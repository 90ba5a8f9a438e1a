/* Pooling, and its inverse. A row's tag is its number of spatial dimensions. */
#include "nn/formulas.h"
#include "nn/layers/spatial.h"

#include <float.h>
#include <math.h>

/* ---- Windows that slide ---- */

static PoolAttributes arg_pool(Arguments *a)
{
    int rank = a->row->tag;
    Window window = {arg_extents(a, "kernel_size", rank, 1), .dilation = {rank, {1, 1, 1}},
                     .pad_before = {rank}};
    Object stride = arg(a, "stride");
    bool has_stride = object_is_sequence(stride) ? stride.sequence->count : arg_given(a, "stride");
    window.stride = has_stride ? arg_extents(a, "stride", rank, 1) : window.size;
    if (arg_given(a, "padding"))
        window.pad_before = arg_extents(a, "padding", rank, 0);
    window.pad_after = window.pad_before;
    if (arg_given(a, "dilation"))
        window.dilation = arg_extents(a, "dilation", rank, 1);
    return (PoolAttributes){window, arg_bool(a, "ceil_mode"), arg_bool(a, "count_include_pad")};
}

static Value *slide(Arguments *a, const Op *op, PoolAttributes pool, Value *x)
{
    for (int i = 0; i < pool.window.size.count; i++)
        if (pool.window.pad_before.items[i] > pool.window.size.items[i] / 2)
            refuse(a, "%s's padding must be at most half of its kernel_size", a->name);
    return graph_apply(a->g, op, &pool, VALUES(integers_as_doubles(a->g, x)));
}

/* Each has a batch axis, which the call's input may lack. */
static Object give_maxima(Arguments *a, Value *values, Value *indices)
{
    if (!arg_bool(a, "return_indices"))
        return give_like_input(a, values);
    return object_tuple(a->in, OBJECTS(give_like_input(a, values), give_unbatched(a, indices)));
}

static Object give_sliding_maxima(Arguments *a, PoolAttributes pool, Value *x)
{
    Value *values = slide(a, &op_max_pool, pool, x);
    return give_maxima(a, values, slide(a, &op_max_pool_indices, pool, x));
}

static Object max_pool(Arguments *a)
{
    return give_sliding_maxima(a, arg_pool(a), arg_batched_input(a, a->row->tag));
}

/* Turns averages that count the padding into sums. With ceil_mode the last window may be short. */
static Value *undo_division(Graph *g, Value *y, const Value *x, const Window *window)
{
    for (int i = 0; i < window->size.count; i++) {
        Dim padded = dim_add(value_dim(x, 2 + i), dim_of(2 * window->pad_before.items[i]));
        Value *room =
            graph_multiply_add(g, positions_along(g, y, 2 + i),
                               graph_integer(g, -window->stride.items[i]), graph_size(g, padded));
        y = graph_mul(g, y, clamp(g, room, NULL, graph_integer(g, window->size.items[i])));
    }
    return y;
}

static Object avg_pool(Arguments *a)
{
    PoolAttributes pool = arg_pool(a);
    Value *x = arg_batched_input(a, a->row->tag);
    if (!arg_given(a, "divisor_override"))
        return give_like_input(a, slide(a, &op_avg_pool, pool, x));
    int64_t divisor = arg_int(a, "divisor_override");
    if (!divisor)
        return refuse(a, "%s's divisor_override must not be 0", a->name);
    pool.count_include_pad = true;
    Value *sums = undo_division(a->g, slide(a, &op_avg_pool, pool, x), x, &pool.window);
    if (!dtype_is_float(x->type.dtype))
        sums = graph_unary(a->g, SCALAR_ROUND, sums);
    return give_like_input(a, graph_div(a->g, sums, graph_integer(a->g, divisor)));
}

static Object lp_pool(Arguments *a)
{
    Graph *g = a->g;
    PoolAttributes pool = arg_pool(a);
    double p = arg_real(a, "norm_type"), area = 1;
    if (p == 0 || !isfinite(p))
        return refuse(a, "%s's norm_type must be finite and not 0", a->name);
    for (int i = 0; i < pool.window.size.count; i++)
        area *= (double)pool.window.size.items[i];
    Value *x = arg_batched_input(a, a->row->tag);
    Value *powers = graph_binary(g, SCALAR_POW, x, graph_scalar(g, p));
    return give_unbatched(a,
                          root(g, graph_scale(g, slide(a, &op_avg_pool, pool, powers), area), p));
}

/* ---- Windows that lie anywhere ---- */

/* Which of its positions, all below `area`, holds each window's maximum: the first, or the last
 * NaN. They are ranked in floats, which have the fast kernels. */
static Value *locate_maxima(Graph *g, Value *windows, Value *positions, Dim area)
{
    bool small = dim_at_most(area, dim_of(1 << FLT_MANT_DIG));
    Value *place =
        graph_shift(g, graph_cast(g, positions, small ? DTYPE_FLOAT32 : DTYPE_FLOAT64), 1);
    Value *largest = graph_reduce(g, SCALAR_MAXIMUM, windows, INTS(-1), KEEP_DIMS);
    Value *claim = fill_unless(g, graph_unary(g, SCALAR_NEG, place),
                               graph_binary(g, SCALAR_EQUAL, windows, largest), -INFINITY);
    claim = graph_where(g, test_nan(g, windows), place, claim);
    Value *winner = graph_reduce(g, SCALAR_MAXIMUM, claim, INTS(-1), DROP_DIMS);
    return graph_cast(g, graph_shift(g, graph_unary(g, SCALAR_ABS, winner), -1), DTYPE_INT64);
}

/* [n, c, windows, size] from planes [n, c, area]. */
static Value *pick_windows(Graph *g, Value *planes, Value *positions)
{
    if (value_rank(positions) > 2)
        return graph_reshape(g, gather(g, planes, 2, graph_flatten(g, positions, 2, 3)),
                             positions->type.shape);
    Value *pixels = graph_move_axis(g, planes, 1, -1);
    return graph_move_axis(g, graph_index_select(g, pixels, 1, positions), -1, 1);
}

/* Pools x to `sizes`, given the positions [windows, size] along each spatial dimension. They may
 * instead be [n, c, windows, size], to differ from one plane to the next. */
static Object give_maxima_at(Arguments *a, Value *x, Value *const *along, Shape sizes)
{
    Graph *g = a->g;
    Value *positions = join_positions(g, along, sizes_from(x, 2));
    Value *planes = graph_flatten(g, x, 2, -1);
    Value *indices =
        locate_maxima(g, pick_windows(g, planes, positions), positions, value_dim(planes, 2));
    return give_maxima(a, graph_unflatten(g, gather(g, planes, 2, indices), 2, sizes),
                       graph_unflatten(g, indices, 2, sizes));
}

/* The "output_size" of an adaptive pool of x. */
static Shape arg_adaptive_sizes(Arguments *a, const Value *x)
{
    Shape from = sizes_from(x, 2);
    if (dim_is(shape_count(&from), 0))
        refuse(a, "%s cannot pool the empty %s", a->name, value_shape_text(a->g, x));
    return arg_spatial_sizes(a, "output_size", a->row->tag, x);
}

static Object adaptive_avg_pool(Arguments *a)
{
    arg_floats(a, "input");
    Value *x = arg_batched_input(a, a->row->tag);
    Shape sizes = arg_adaptive_sizes(a, x);
    return refused(a) ? NONE : give_unbatched(a, graph_adaptive_avg_pool(a->g, x, sizes));
}

static Object adaptive_max_pool(Arguments *a)
{
    Value *x = arg_batched_input(a, a->row->tag), *along[MAX_SPATIAL_RANK];
    Shape sizes = arg_adaptive_sizes(a, x);
    if (refused(a))
        return NONE;
    PoolAttributes pool;
    if (adaptive_pool_is_plain(x, sizes, &pool))
        return give_sliding_maxima(a, pool, x);
    for (int i = 0; i < sizes.rank; i++)
        along[i] = graph_adaptive_windows(a->g, value_dim(x, 2 + i), sizes.dims[i]);
    return give_maxima_at(a, x, along, sizes);
}

/* ---- Fractional pooling (Graham, 2014) ---- */

/* [n, c, count, size]: windows that are evenly spread, but for a rounding that each plane's
 * `sample` [n, c] shifts. The last is always at the end. */
static Value *fractional_windows(Graph *g, Value *sample, Dim from, Dim count, int64_t size)
{
    DType dtype = sample->type.dtype;
    Dim gaps = dim_sub(count, dim_of(1));
    Value *room = graph_size(g, dim_sub(from, dim_of(size))), *window = graph_arange(g, count);
    Value *step = graph_div(g, graph_cast(g, room, dtype), graph_size(g, dim_max(gaps, dim_of(1))));
    sample = graph_unsqueeze(g, sample, -1);
    Value *point = graph_cast(g, graph_mul(g, graph_add(g, window, sample), step), DTYPE_INT64);
    Value *start = graph_sub(g, point, graph_cast(g, graph_mul(g, sample, step), DTYPE_INT64));
    start = graph_where(g, graph_less(g, window, graph_size(g, gaps)), start, room);
    return graph_add(g, graph_unsqueeze(g, start, -1), graph_arange(g, dim_of(size)));
}

static Shape arg_fractional_sizes(Arguments *a, const Value *x)
{
    Shape sizes = {a->row->tag};
    if (arg_given(a, "output_size") == arg_given(a, "output_ratio"))
        refuse(a, "%s needs either an output_size or an output_ratio, and not both", a->name);
    if (arg_given(a, "output_size"))
        return arg_spatial_sizes(a, "output_size", sizes.rank, NULL);
    double ratios[MAX_SPATIAL_RANK];
    arg_spatial_factors(a, "output_ratio", sizes.rank, ratios);
    for (int i = 0; i < sizes.rank; i++)
        sizes.dims[i] = scaled_size(a->g, value_dim(x, 2 + i), ratios[i]);
    return sizes;
}

static Object fractional_max_pool(Arguments *a)
{
    Graph *g = a->g;
    int rank = a->row->tag;
    Value *x = arg_batched_input(a, rank), *along[MAX_SPATIAL_RANK];
    Ints size = arg_extents(a, "kernel_size", rank, 1);
    Shape sizes = arg_fractional_sizes(a, x), drawn = with_sizes(x, 2, SHAPE(dim_of(rank)));
    Value *samples =
        arg_given(a, "_random_samples")
            ? graph_expand(g, arg_floats(a, "_random_samples"), drawn)
            : draw(a, (DrawAttributes){drawn, x->type.dtype, DISTRIBUTION_UNIFORM, 0, 1});
    for (int i = 0; i < rank; i++) {
        Dim from = value_dim(x, 2 + i), to = sizes.dims[i];
        if (dim_is(to, 0) || dim_at_most(dim_add(from, dim_of(2 - size.items[i])), to))
            return refuse(a, "%s cannot fit %s windows of %" PRId64 " in dimension %d of %s",
                          a->name, dim_text(a, to), size.items[i], 2 + i, value_shape_text(g, x));
        /* PyTorch reads the width's sample first, but only in two dimensions. */
        Value *sample = graph_select(g, samples, 2, dim_of(rank == 2 ? 1 - i : i));
        along[i] = fractional_windows(g, sample, from, to, size.items[i]);
    }
    return refused(a) ? NONE : give_maxima_at(a, x, along, sizes);
}

/* ---- Unpooling ---- */

static Shape arg_unpooled_sizes(Arguments *a, const Value *x)
{
    Window window = arg_pool(a).window;
    int rank = a->row->tag;
    bool is_given = arg_given(a, "output_size");
    Shape sizes = is_given ? arg_trailing_sizes(a, rank) : (Shape){rank};
    for (int i = 0; i < rank; i++) {
        Dim usual = least_input_size(&window, i, value_dim(x, 2 + i));
        Dim stride = dim_of(window.stride.items[i]);
        if (!is_given)
            sizes.dims[i] = usual;
        if (dim_at_most(dim_add(usual, stride), sizes.dims[i]) ||
            dim_at_most(sizes.dims[i], dim_sub(usual, stride)))
            refuse(a, "%s cannot give a size of %s from %s; ask for one within a stride of %s",
                   a->name, dim_text(a, sizes.dims[i]), value_shape_text(a->g, x),
                   dim_text(a, usual));
    }
    return sizes;
}

static Object max_unpool(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_batched_input(a, a->row->tag), *indices = arg_indices(a, "indices");
    Shape sizes = arg_unpooled_sizes(a, x), shape = with_sizes(x, 2, sizes);
    if (shapes_differ(&indices->type.shape, &arg_tensor(a, "input")->type.shape))
        return refuse(a, "%s expects indices of its input's shape but gets %s", a->name,
                      value_shape_text(g, indices));
    Value *rows = graph_flatten(g, graph_flatten(g, x, 2, -1), 0, 1);
    indices =
        graph_checked_indices(g, graph_reshape(g, indices, rows->type.shape), shape_count(&sizes));
    Value *offsets = graph_multiply_add(g, positions_along(g, rows, 0),
                                        graph_size(g, shape_count(&sizes)), indices);
    Value *zeros = graph_full(g, SHAPE(shape_count(&shape)), x->type.dtype, 0);
    Value *y = graph_index_put(g, zeros, 0, offsets, rows);
    return give_unbatched(a, graph_reshape(g, y, shape));
}

#define WINDOW "kernel_size, stride=None, padding=0"
#define MAX "(input, " WINDOW ", dilation=1, ceil_mode=False, return_indices=False)"
#define MAX_LAYER "(" WINDOW ", dilation=1, return_indices=False, ceil_mode=False)"
#define AVERAGE WINDOW ", ceil_mode=False, count_include_pad=True"
#define POWER "norm_type, kernel_size, stride=None, ceil_mode=False)"
#define ADAPTIVE_MAX "output_size, return_indices=False)"
#define FRACTIONAL                                                             \
    "kernel_size, output_size=None, output_ratio=None, return_indices=False, " \
    "_random_samples=None)"
#define UNPOOL "(input, indices, " WINDOW ", output_size=None)"
#define UNPOOL_FORWARD(rank) \
    ((const Native[]){{"forward(input, indices, output_size=None)", max_unpool, rank}, {0}})

static const Native functions[] = {
    {"max_pool1d" MAX, max_pool, 1},
    {"max_pool2d" MAX, max_pool, 2},
    {"max_pool3d" MAX, max_pool, 3},
    {"avg_pool1d(input, " AVERAGE ")", avg_pool, 1},
    {"avg_pool2d(input, " AVERAGE ", divisor_override=None)", avg_pool, 2},
    {"avg_pool3d(input, " AVERAGE ", divisor_override=None)", avg_pool, 3},
    {"lp_pool1d(input, " POWER, lp_pool, 1},
    {"lp_pool2d(input, " POWER, lp_pool, 2},
    {"lp_pool3d(input, " POWER, lp_pool, 3},
    {"adaptive_avg_pool1d(input, output_size)", adaptive_avg_pool, 1},
    {"adaptive_avg_pool2d(input, output_size)", adaptive_avg_pool, 2},
    {"adaptive_avg_pool3d(input, output_size)", adaptive_avg_pool, 3},
    {"adaptive_max_pool1d(input, " ADAPTIVE_MAX, adaptive_max_pool, 1},
    {"adaptive_max_pool2d(input, " ADAPTIVE_MAX, adaptive_max_pool, 2},
    {"adaptive_max_pool3d(input, " ADAPTIVE_MAX, adaptive_max_pool, 3},
    {"fractional_max_pool2d(input, " FRACTIONAL, fractional_max_pool, 2},
    {"fractional_max_pool3d(input, " FRACTIONAL, fractional_max_pool, 3},
    {"max_unpool1d" UNPOOL, max_unpool, 1},
    {"max_unpool2d" UNPOOL, max_unpool, 2},
    {"max_unpool3d" UNPOOL, max_unpool, 3},
    {0},
};

static const Native in_torch[] = {
    {"max_pool1d(input, " WINDOW ", dilation=1, ceil_mode=False)", max_pool, 1},
    {"max_pool2d(input, " WINDOW ", dilation=1, ceil_mode=False)", max_pool, 2},
    {"max_pool3d(input, " WINDOW ", dilation=1, ceil_mode=False)", max_pool, 3},
    {0},
};

static const Native layers[] = {
    {"MaxPool1d" MAX_LAYER, new_layer, .data = FORWARD(max_pool, 1)},
    {"MaxPool2d" MAX_LAYER, new_layer, .data = FORWARD(max_pool, 2)},
    {"MaxPool3d" MAX_LAYER, new_layer, .data = FORWARD(max_pool, 3)},
    {"AvgPool1d(" AVERAGE ")", new_layer, .data = FORWARD(avg_pool, 1)},
    {"AvgPool2d(" AVERAGE ", divisor_override=None)", new_layer, .data = FORWARD(avg_pool, 2)},
    {"AvgPool3d(" AVERAGE ", divisor_override=None)", new_layer, .data = FORWARD(avg_pool, 3)},
    {"LPPool1d(" POWER, new_layer, .data = FORWARD(lp_pool, 1)},
    {"LPPool2d(" POWER, new_layer, .data = FORWARD(lp_pool, 2)},
    {"LPPool3d(" POWER, new_layer, .data = FORWARD(lp_pool, 3)},
    {"AdaptiveAvgPool1d(output_size)", new_layer, .data = FORWARD(adaptive_avg_pool, 1)},
    {"AdaptiveAvgPool2d(output_size)", new_layer, .data = FORWARD(adaptive_avg_pool, 2)},
    {"AdaptiveAvgPool3d(output_size)", new_layer, .data = FORWARD(adaptive_avg_pool, 3)},
    {"AdaptiveMaxPool1d(" ADAPTIVE_MAX, new_layer, .data = FORWARD(adaptive_max_pool, 1)},
    {"AdaptiveMaxPool2d(" ADAPTIVE_MAX, new_layer, .data = FORWARD(adaptive_max_pool, 2)},
    {"AdaptiveMaxPool3d(" ADAPTIVE_MAX, new_layer, .data = FORWARD(adaptive_max_pool, 3)},
    {"FractionalMaxPool2d(" FRACTIONAL, new_layer, .data = FORWARD(fractional_max_pool, 2)},
    {"FractionalMaxPool3d(" FRACTIONAL, new_layer, .data = FORWARD(fractional_max_pool, 3)},
    {"MaxUnpool1d(" WINDOW ")", new_layer, .data = UNPOOL_FORWARD(1)},
    {"MaxUnpool2d(" WINDOW ")", new_layer, .data = UNPOOL_FORWARD(2)},
    {"MaxUnpool3d(" WINDOW ")", new_layer, .data = UNPOOL_FORWARD(3)},
    {0},
};

const Table pool_tables[] = {{IN_F, functions}, {IN_TORCH, in_torch}, {IN_NN, layers}, {0}};
