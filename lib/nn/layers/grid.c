/* Sampling at the points of a grid. A point lists its coordinates from the last dimension back, and
 * each runs from -1 to 1 across the input. */
#include "nn/formulas.h"
#include "nn/layers/spatial.h"

/* Both in the order of PyTorch's numbers for them. */
typedef enum { BILINEAR, NEAREST, BICUBIC } Mode;
typedef enum { ZEROS, BORDER, REFLECTION } Outside;

typedef struct {
    Mode mode;
    Outside outside;
    bool align_corners;
} Sampling;

/* A sample of the input for each point. */
typedef struct {
    Value *row; /* int64, and always in range */
    Value *inside, *weight;
} Corner;

/* The samples along one dimension. */
typedef struct {
    Dim size;
    int count;
    Corner corners[MAX_TAPS];
} Neighbours;

/* Folds a coordinate back at the centres of the outermost pixels, or at their far edges. */
static Value *reflect(Graph *g, Value *point, Dim size, bool align_corners)
{
    double start = align_corners ? 0 : -0.5;
    Dim length = dim_max(dim_sub(size, dim_of(align_corners)), dim_of(1));
    Value *period = graph_size(g, dim_add(length, length));
    Value *distance = graph_unary(g, SCALAR_ABS, graph_shift(g, point, -start));
    Value *phase = graph_binary(g, SCALAR_REMAINDER, distance, period);
    Value *outward = graph_less(g, phase, graph_size(g, length));
    return graph_shift(g, graph_where(g, outward, phase, graph_sub(g, period, phase)), start);
}

/* On the border itself there is no gradient, and a NaN goes to 0. */
static Value *bring_inside(Graph *g, const Sampling *s, Value *point, Dim size)
{
    if (s->outside == ZEROS)
        return point;
    if (s->outside == REFLECTION)
        point = reflect(g, point, size, s->align_corners);
    Value *last = graph_size(g, dim_sub(size, dim_of(1)));
    point = fill_unless(g, point, graph_less(g, graph_scalar(g, 0), point), 0);
    return graph_where(g, graph_less(g, point, last), point, last);
}

static Corner corner_at(Graph *g, Tap tap, Dim size)
{
    Value *inside = graph_binary(g, SCALAR_AND, graph_less(g, graph_scalar(g, -1), tap.position),
                                 graph_less(g, tap.position, graph_size(g, size)));
    return (Corner){graph_cast(g, fill_unless(g, tap.position, inside, 0), DTYPE_INT64), inside,
                    tap.weight};
}

static Neighbours find_neighbours(Graph *g, const Sampling *s, Value *coordinate, Dim size)
{
    Value *half = graph_scale(g, graph_size(g, dim_sub(size, dim_of(s->align_corners))), 0.5);
    Value *point = graph_mul(g, graph_shift(g, coordinate, 1), half);
    if (!s->align_corners)
        point = graph_shift(g, point, -0.5);
    /* The cubic brings each of its taps inside, and not the point. */
    if (s->mode != BICUBIC)
        point = bring_inside(g, s, point, size);
    if (s->mode == NEAREST) {
        Tap tap = {graph_unary(g, SCALAR_ROUND, point), graph_full_like(g, point, 1)};
        return (Neighbours){size, 1, {corner_at(g, tap, size)}};
    }
    Filter filter = s->mode == BICUBIC ? CUBIC_FILTER : LINEAR_FILTER;
    Neighbours neighbours = {size, filter.taps};
    for (int number = 0; number < filter.taps; number++) {
        Tap tap = filter_tap(g, filter, point, number);
        if (s->mode == BICUBIC)
            tap.position = bring_inside(g, s, tap.position, size);
        neighbours.corners[number] = corner_at(g, tap, size);
    }
    return neighbours;
}

/* The weighted sum of `pixels` [all, c] over the neighbours in the remaining dimensions. */
static Value *blend(Graph *g, Value *pixels, Corner corner, const Neighbours *next, int remaining)
{
    if (!remaining) {
        Value *picked = graph_index_select(g, pixels, 0, corner.row);
        return graph_mul(g, fill_unless(g, picked, graph_unsqueeze(g, corner.inside, -1), 0),
                         graph_unsqueeze(g, corner.weight, -1));
    }
    Value *sum = NULL;
    for (const Corner *step = next->corners; step < next->corners + next->count; step++) {
        Corner moved = {graph_multiply_add(g, corner.row, graph_size(g, next->size), step->row),
                        graph_binary(g, SCALAR_AND, corner.inside, step->inside),
                        graph_mul(g, corner.weight, step->weight)};
        Value *term = blend(g, pixels, moved, next + 1, remaining - 1);
        sum = sum ? graph_add(g, sum, term) : term;
    }
    return sum;
}

static Object give_sampled(Arguments *a, Sampling s)
{
    Graph *g = a->g;
    Value *x = arg_floats(a, "input"), *grid = arg_floats(a, "grid");
    int rank = value_rank(x) - 2;
    DType dtype = x->type.dtype, working = dtype_promote(dtype, DTYPE_FLOAT32);
    if (rank != 2 && (rank != 3 || s.mode == BICUBIC))
        return refuse(a, "%s expects an input of %s dimensions but gets %s", a->name,
                      s.mode == BICUBIC ? "4" : "4 or 5", value_shape_text(g, x));
    if (dim_is(shape_product(&x->type.shape, 2, rank + 2), 0))
        return refuse(a, "%s cannot sample the empty %s", a->name, value_shape_text(g, x));
    if (value_rank(grid) != rank + 2 || !dim_is(value_dim(grid, -1), rank) ||
        dims_differ(value_dim(grid, 0), value_dim(x, 0)) || grid->type.dtype != dtype)
        return refuse(a, "%s expects a grid of %s[%s, %sheight, width, %d] but gets %s", a->name,
                      dtype_names[dtype], dim_text(a, value_dim(x, 0)), rank == 3 ? "depth, " : "",
                      rank, type_text(a->arena, &grid->type));
    /* If the batches are free, this has the run check that they agree. */
    Shape points = grid->type.shape;
    points.dims[0] = value_dim(x, 0);
    grid = graph_reshape(g, graph_cast(g, grid, working), points);

    Neighbours axes[MAX_SPATIAL_RANK];
    for (int i = 0; i < rank; i++)
        axes[i] = find_neighbours(g, &s, graph_select(g, grid, -1, dim_of(rank - 1 - i)),
                                  value_dim(x, 2 + i));
    Value *pixels = graph_flatten(g, graph_move_axis(g, graph_cast(g, x, working), 1, -1), 0, -2);
    Corner sample = {positions_along(g, axes[0].corners[0].row, 0),
                     graph_full(g, (Shape){0}, DTYPE_BOOL, 1), graph_scalar(g, 1)};
    Value *y = graph_cast(g, blend(g, pixels, sample, axes, rank), dtype);
    return give(a, graph_move_axis(g, y, -1, 1));
}

static Object grid_sample(Arguments *a)
{
    static const char *const modes[] = {"bilinear", "nearest", "bicubic", NULL};
    static const char *const outsides[] = {"zeros", "border", "reflection", NULL};
    Mode mode = (Mode)arg_choice(a, "mode", modes);
    Outside outside = (Outside)arg_choice(a, "padding_mode", outsides);
    return give_sampled(a, (Sampling){mode, outside, arg_bool(a, "align_corners")});
}

static Object grid_sampler(Arguments *a)
{
    int64_t mode = arg_int_from(a, "interpolation_mode", 0);
    int64_t outside = arg_int_from(a, "padding_mode", 0);
    if (mode > BICUBIC || outside > REFLECTION)
        return refuse(a, "%s's interpolation_mode and padding_mode must be 0, 1 or 2", a->name);
    return give_sampled(a, (Sampling){(Mode)mode, (Outside)outside, arg_bool(a, "align_corners")});
}

/* The coordinates of the centres of `count` pixels. */
static Value *centres(Graph *g, Dim count, bool align_corners, DType dtype)
{
    Value *twice = graph_multiply_add(g, graph_arange(g, count), graph_integer(g, 2),
                                      graph_size(g, dim_sub(dim_of(1), count)));
    Dim length = dim_max(dim_sub(count, dim_of(align_corners)), dim_of(1));
    return graph_div(g, graph_cast(g, twice, dtype), graph_size(g, length));
}

static Object affine_grid(Arguments *a)
{
    Graph *g = a->g;
    Value *theta = arg_floats(a, "theta");
    Shape size = arg_shape(a, "size");
    int rank = size.rank - 2;
    if ((rank != 2 && rank != 3) || dim_at_most(shape_count(&size), dim_of(0)))
        return refuse(a, "affine_grid's size must be 4 or 5 sizes of at least 1, not %s",
                      shape_text(a->arena, &size));
    Shape matrices = SHAPE(size.dims[0], dim_of(rank), dim_of(rank + 1));
    if (value_rank(theta) != 3 || dims_differ(value_dim(theta, 0), size.dims[0]) ||
        !dim_is(value_dim(theta, 1), rank) || !dim_is(value_dim(theta, 2), rank + 1))
        return refuse(a, "affine_grid expects a theta of %s but gets %s",
                      shape_text(a->arena, &matrices), value_shape_text(g, theta));
    theta = graph_reshape(g, theta, matrices);
    for (int i = 0; i < rank; i++)
        theta = graph_unsqueeze(g, theta, 1);
    Value *grid = graph_select(g, theta, -1, dim_of(rank));
    for (int i = 0; i < rank; i++) {
        Value *along =
            centres(g, size.dims[2 + i], arg_bool(a, "align_corners"), theta->type.dtype);
        for (int later = i; later < rank; later++)
            along = graph_unsqueeze(g, along, -1);
        grid = graph_multiply_add(g, along, graph_select(g, theta, -1, dim_of(rank - 1 - i)), grid);
    }
    return give(a, grid);
}

static const Native functions[] = {
    {"grid_sample(input, grid, mode='bilinear', padding_mode='zeros', align_corners=None)",
     grid_sample},
    {"affine_grid(theta, size, align_corners=None)", affine_grid},
    {0},
};

#define BY_NUMBER "(input, grid, interpolation_mode, padding_mode, align_corners)"

static const Native in_torch[] = {
    {"grid_sampler_2d" BY_NUMBER, grid_sampler},
    {"grid_sampler_3d" BY_NUMBER, grid_sampler},
    {0},
};

const Table grid_tables[] = {{IN_F, functions}, {IN_TORCH, in_torch}, {0}};
