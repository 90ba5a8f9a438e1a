/* Broadcasting, repeating, and the grids that come of them. */
#include "graph/control.h"
#include "nn/shapes/index.h"

/* ---- Broadcasting ---- */

static Object expand(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, graph_expand(a->g, x, arg_shape(a, list_parameter(a))));
}

static Object expand_as(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, graph_expand(a->g, x, arg_tensor(a, "other")->type.shape));
}

static Shape common_shape(Graph *g, Shape a, Shape b)
{
    Shape result = a.rank >= b.rank ? a : b, other = a.rank >= b.rank ? b : a;
    for (int i = 0; i < other.rank; i++) {
        Dim *size = &result.dims[result.rank - other.rank + i];
        if (dim_is(*size, 1))
            *size = other.dims[i];
        else if (!dim_is(other.dims[i], 1) && dims_differ(*size, other.dims[i]))
            graph_fail(g, "cannot broadcast %s with %s", shape_text(g->arena, &a),
                       shape_text(g->arena, &b));
    }
    return result;
}

void broadcast_values(Graph *g, int count, Value **values)
{
    Shape shape = {0};
    for (int i = 0; i < count; i++)
        shape = common_shape(g, shape, values[i]->type.shape);
    for (int i = 0; i < count; i++)
        values[i] = graph_expand(g, values[i], shape);
}

static Object give_each(Arguments *a, int count, Value *const *values)
{
    Object tuple = object_tuple(a->in, count, NULL);
    for (int i = 0; i < count && !refused(a); i++)
        tuple.sequence->items[i] = give(a, values[i]);
    return tuple;
}

static Object broadcast_tensors(Arguments *a)
{
    int count;
    Value **values = arg_tensors(a, "tensors", &count);
    broadcast_values(a->g, count, values);
    return give_each(a, count, values);
}

static Object broadcast_shapes(Arguments *a)
{
    Sequence shapes = arg_items(a, "shapes");
    Shape shape = {0};
    for (int i = 0; i < shapes.count && !refused(a); i++) {
        Arguments one = *a;
        one.values = &shapes.items[i];
        shape = common_shape(a->g, shape, arg_shape(&one, "shapes"));
    }
    for (int axis = 0; axis < shape.rank; axis++)
        if (dim_at_most(shape.dims[axis], dim_of(-1)))
            refuse(a, "broadcast_shapes gets a negative size");
    return object_shape(a->in, &shape);
}

/* ---- Repeating the whole ---- */

/* The counts are for the last axes. */
static Object tile(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    Shape times = arg_shape(a, list_parameter(a));
    for (int i = value_rank(x); i < times.rank; i++)
        x = graph_unsqueeze(a->g, x, 0);
    for (int i = 0; i < times.rank && !refused(a); i++) {
        if (dim_at_most(times.dims[i], dim_of(-1)))
            return refuse(a, "%s's counts must be at least 0", a->name);
        x = repeat_axis(a->g, x, value_rank(x) - times.rank + i, times.dims[i]);
    }
    return give(a, x);
}

static Object repeat(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    if (arg_shape(a, list_parameter(a)).rank < value_rank(x))
        return refuse(a, "repeat needs a count for each dimension of %s",
                      value_shape_text(a->g, x));
    return tile(a);
}

/* ---- Repeating each position ---- */

/* 0, 1, 2, ..., each as often as its count says: a running sum of marks where the runs end. */
static Value *runs_of(Arguments *a, Value *counts)
{
    Graph *g = a->g;
    Value *sum = graph_sum(g, counts, (Ints){0}, DROP_DIMS);
    bool is_told = arg_given(a, "output_size");
    Dim total = is_told ? arg_dim(a, "output_size") : graph_measure(g, sum);
    if (is_told)
        counts = graph_checked(g, counts, graph_binary(g, SCALAR_EQUAL, sum, graph_size(g, total)),
                               "repeat_interleave's output_size must be the sum of its counts");
    Value *marks = tally(g, graph_cumsum(g, counts, 0), NULL, dim_add(total, dim_of(1)));
    return graph_cumsum(g, graph_narrow(g, marks, 0, dim_of(0), total), 0);
}

static Value *arg_counts(Arguments *a, const char *name)
{
    Value *counts = arg_indices(a, name);
    if (value_rank(counts) > 1)
        refuse(a, "repeat_interleave expects a vector of counts but gets %s",
               value_shape_text(a->g, counts));
    counts = graph_checked(a->g, counts, graph_less(a->g, graph_integer(a->g, -1), counts),
                           "each count of repeat_interleave must be at least 0");
    return with_rank_at_least(a->g, counts, 1);
}

/* torch.repeat_interleave(counts) */
static Object repeat_positions(Arguments *a)
{
    if (arg_given(a, "dim"))
        return refuse(a, "repeat_interleave needs repeats beside a dim");
    Value *positions = runs_of(a, arg_counts(a, "input"));
    return give(a, graph_cast(a->g, positions, arg_tensor(a, "input")->type.dtype));
}

static Object repeat_each(Arguments *a)
{
    Graph *g = a->g;
    if (!arg_given(a, "repeats"))
        return repeat_positions(a);
    Value *x = arg_tensor(a, "input");
    int axis = arg_given(a, "dim") ? arg_axis(a, "dim", x) : 0;
    x = arg_given(a, "dim") ? with_rank_at_least(g, x, 1) : graph_flatten(g, x, 0, -1);
    if (arg(a, "repeats").kind == OBJECT_TENSOR) {
        Value *counts = graph_expand(g, arg_counts(a, "repeats"), SHAPE(value_dim(x, axis)));
        return give(a, graph_index_select(g, x, axis, runs_of(a, counts)));
    }
    Dim times = arg_dim(a, "repeats");
    if (dim_at_most(times, dim_of(-1)))
        return refuse(a, "repeats must be at least 0");
    x = repeat_interleave(g, x, axis, times);
    if (arg_given(a, "output_size") && dims_differ(arg_dim(a, "output_size"), value_dim(x, axis)))
        refuse(a, "output_size must be %s here", dim_text(a, value_dim(x, axis)));
    return give(a, x);
}

/* ---- Grids ---- */

/* Spreads each vector along an axis of its own. Gives their number. */
static int read_grid(Arguments *a, Sequence vectors, Value *grid[MAX_RANK])
{
    Graph *g = a->g;
    if (vectors.count < 1 || vectors.count > MAX_RANK)
        refuse(a, "%s takes from 1 to %d vectors, not %d", a->name, MAX_RANK, vectors.count);
    int count = 0;
    for (; count < vectors.count && !refused(a); count++) {
        Value *x = object_as_tensor(a->in, vectors.items[count], "each axis of a grid");
        if (value_rank(x) > 1 || (count > 0 && x->type.dtype != grid[0]->type.dtype))
            refuse(a, "%s expects vectors of one dtype but gets %s", a->name,
                   type_text(a->arena, &x->type));
        grid[count] = graph_along_channels(g, x, vectors.count - count + 1);
    }
    broadcast_values(g, count, grid);
    return count;
}

static Object meshgrid(Arguments *a)
{
    static const char *const orders[] = {"ij", "xy", NULL};
    Value *grid[MAX_RANK];
    int count = read_grid(a, arg_spread(a, "tensors"), grid);
    if (arg_given(a, "indexing") && arg_choice(a, "indexing", orders) == 1 && count > 1)
        for (int i = 0; i < count; i++)
            grid[i] = graph_transpose(a->g, grid[i], 0, 1);
    return give_each(a, count, grid);
}

static Object cartesian_product(Arguments *a)
{
    Value *grid[MAX_RANK];
    int count = read_grid(a, arg_items(a, "tensors"), grid);
    for (int i = 0; i < count; i++)
        grid[i] = graph_flatten(a->g, grid[i], 0, -1);
    return give(a, count == 1 ? grid[0] : graph_stack(a->g, 1, count, grid));
}

/* The number of ways to choose r of n. */
static Dim binomial(Dim n, int r)
{
    Dim product = dim_of(1), factorial = dim_of(1);
    for (int i = 0; i < r; i++) {
        product = dim_mul(product, dim_sub(n, dim_of(i)));
        factorial = dim_mul(factorial, dim_of(i + 1));
    }
    return dim_floor_div(product, factorial);
}

/* The points of a grid whose coordinates rise. */
static Object combinations(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    int64_t r = arg_int_from(a, "r", 0);
    bool repeats = arg_bool(a, "with_replacement");
    if (value_rank(x) != 1 || r > MAX_RANK)
        return refuse(a, "combinations expects a vector, and an r of at most %d", MAX_RANK);
    if (r == 0)
        return give(a, graph_narrow(g, x, 0, dim_of(0), dim_of(0)));
    Dim n = value_dim(x, 0);
    Shape cube = {(int)r};
    for (int axis = 0; axis < r; axis++)
        cube.dims[axis] = n;
    Value *rises = graph_full(g, cube, DTYPE_BOOL, 1);
    for (int axis = 1; axis < r; axis++) {
        Value *step =
            graph_binary(g, repeats ? SCALAR_LESS_EQUAL : SCALAR_LESS,
                         positions_along(g, rises, axis - 1), positions_along(g, rises, axis));
        rises = graph_binary(g, SCALAR_AND, rises, step);
    }
    Dim count = binomial(repeats ? dim_add(n, dim_of(r - 1)) : n, (int)r);
    Value *offsets = first_nonzero_offsets(g, rises, count);
    return give(a, graph_index_select(g, x, 0, coordinates_of(g, offsets, &cube)));
}

static const Native functions[] = {
    {"broadcast_to(input, size) -> view", expand},
    {"repeat_interleave(input, repeats=None, dim=None, *, output_size=None)", repeat_each},
    {0},
};

static const Native torch_functions[] = {
    {"expand_copy(input, size)", expand},
    {"broadcast_tensors(*tensors)", broadcast_tensors},
    {"broadcast_shapes(*shapes)", broadcast_shapes},
    {"tile(input, dims)", tile},
    {"meshgrid(*tensors, indexing=None)", meshgrid},
    {"cartesian_prod(*tensors)", cartesian_product},
    {"combinations(input, r=2, with_replacement=False)", combinations},
    {0},
};

static const Native methods[] = {
    {"expand(input, *sizes, size=None) -> view", expand},
    {"expand_as(input, other) -> view", expand_as},
    {"repeat(input, *counts, repeats=None)", repeat},
    {"tile(input, *counts, dims=None)", tile},
    {0},
};

const Table repeat_tables[] = {
    {IN_TORCH_AND_TENSOR, functions}, {IN_TORCH, torch_functions}, {IN_TENSOR, methods}, {0}};
