/* One tensor in another shape or order. */
#include "graph/complex.h"
#include "nn/shapes/index.h"

/* ---- Arguments ---- */

Value *arg_with_rank(Arguments *a, int least)
{
    Value *x = arg_tensor(a, "input");
    if (value_rank(x) < least)
        refuse(a, "%s expects at least %d dimension%s but gets %s", a->name, least,
               least == 1 ? "" : "s", value_shape_text(a->g, x));
    return x;
}

Sequence arg_spread(Arguments *a, const char *name)
{
    Sequence given = arg_items(a, name);
    return given.count == 1 && object_is_sequence(given.items[0]) ? *given.items[0].sequence
                                                                  : given;
}

const char *list_parameter(Arguments *a)
{
    const char *last = a->names[a->count - 1];
    if (a->count == 2 || !arg_given(a, last))
        return a->names[1];
    if (arg_items(a, a->names[1]).count)
        refuse(a, "%s gets '%s' twice", a->name, last);
    return last;
}

static Ints arg_distinct_axes(Arguments *a, const char *name, const Value *x)
{
    Ints axes = arg_ints(a, name, 0);
    unsigned seen = 0;
    for (int i = 0; i < axes.count; i++) {
        int axis = graph_axis(a->g, axes.items[i], value_rank(x));
        if (seen >> axis & 1)
            refuse(a, "'%s' of %s names dimension %d twice", name, a->name, axis);
        seen |= 1U << axis;
        axes.items[i] = axis;
    }
    return axes;
}

/* ---- Reshaping ---- */

static Object reshape(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, graph_reshape(a->g, x, arg_shape(a, list_parameter(a))));
}

static Object ravel(Arguments *a)
{
    return give(a, graph_flatten(a->g, arg_tensor(a, "input"), 0, -1));
}

static Object reshape_as(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, graph_reshape(a->g, x, arg_tensor(a, "other")->type.shape));
}

static Object flatten(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, graph_flatten(a->g, x, arg_int(a, "start_dim"), arg_int(a, "end_dim")));
}

static Object unflatten(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    Shape sizes = arg_shape(a, a->self ? "unflattened_size" : "sizes");
    return give(a, graph_unflatten(a->g, x, arg_int(a, "dim"), sizes));
}

static Object unsqueeze(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, graph_unsqueeze(a->g, x, arg_int(a, "dim")));
}

/* A free dimension stays, as the rank cannot depend on its size. */
static Object squeeze(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    Ints axes = arg_distinct_axes(a, list_parameter(a), x);
    bool chosen[MAX_RANK] = {0},
         is_limited = arg_given(a, "dim") || (arg_given(a, "axes") && arg_items(a, "axes").count);
    for (int i = 0; i < axes.count; i++)
        chosen[axes.items[i]] = true;
    Shape shape = {0};
    for (int axis = 0; axis < value_rank(x); axis++)
        if (!dim_is(value_dim(x, axis), 1) || (is_limited && !chosen[axis]))
            shape.dims[shape.rank++] = value_dim(x, axis);
    return give(a, graph_reshape(a->g, x, shape));
}

static Object identity(Arguments *a)
{
    return arg(a, "input");
}

static Object alias(Arguments *a)
{
    return give(a, arg_tensor(a, "input"));
}

Value *with_rank_at_least(Graph *g, Value *x, int rank)
{
    /* A vector becomes a row, and a third axis comes last. */
    for (int i = value_rank(x); i < rank; i++)
        x = graph_unsqueeze(g, x, i == 2 ? 2 : 0);
    return x;
}

/* The tag is the rank. */
static Object raise_ranks(Arguments *a)
{
    Sequence given = arg_spread(a, "tensors");
    Object results = object_tuple(a->in, given.count, given.items);
    LIST_EACH (item, results.sequence) {
        Value *x = object_as_tensor(a->in, *item, "each argument");
        if (value_rank(x) < a->row->tag)
            *item = give(a, with_rank_at_least(a->g, x, a->row->tag));
    }
    bool is_lone = given.count == 1 && arg_items(a, "tensors").items[0].kind == OBJECT_TENSOR;
    return is_lone && !refused(a) ? results.sequence->items[0] : results;
}

static Object sum_to_size(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    Shape shape = arg_shape(a, list_parameter(a));
    bool fits = shape.rank <= value_rank(x);
    for (int i = 0; fits && i < shape.rank; i++)
        fits =
            dim_is(shape.dims[i], 1) || !dims_differ(shape.dims[i], value_dim(x, i - shape.rank));
    if (!fits || refused(a))
        return refuse(a, "sum_to_size needs a size that expands to %s, not %s",
                      value_shape_text(a->g, x), shape_text(a->arena, &shape));
    if (!shape.rank)
        return give(a, graph_sum(a->g, x, (Ints){0}, DROP_DIMS));
    return give(a, shape_equal(&shape, &x->type.shape) ? x : graph_sum_to(a->g, x, &shape));
}

/* Tensor.unfold: windows along an axis, their elements along a new last one. */
static Object sliding_windows(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    int axis = arg_axis(a, "dimension", x);
    Dim length = value_dim(x, axis), size = arg_dim(a, "size");
    Dim step = dim_of(arg_int_from(a, "step", 1));
    if (dim_at_most(size, dim_of(-1)) || dim_at_most(dim_add(length, dim_of(1)), size))
        return refuse(a, "unfold's size must be from 0 to %s, not %s", dim_text(a, length),
                      dim_text(a, size));
    if (!value_rank(x))
        return give(a, graph_narrow(g, graph_unsqueeze(g, x, 0), 0, dim_of(0), size));
    Dim count = dim_add(dim_floor_div(dim_sub(length, size), step), dim_of(1));
    if (dim_equal(size, step)) {
        x = graph_narrow(g, x, axis, dim_of(0), dim_mul(count, size));
        x = graph_unflatten(g, x, axis, SHAPE(count, size));
    } else {
        Value *windows = graph_unsqueeze(g, graph_arange(g, count), 1);
        x = graph_index_select(
            g, x, axis, graph_multiply_add(g, windows, graph_size(g, step), graph_arange(g, size)));
    }
    return give(a, graph_move_axis(g, x, axis + 1, -1));
}

/* ---- Reordering ---- */

static Object permute(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, graph_permute(a->g, x, arg_ints(a, list_parameter(a), 0)));
}

/* The rows give the axes different names. */
static Object transpose(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, graph_transpose(a->g, x, arg_int(a, a->names[1]), arg_int(a, a->names[2])));
}

static Object reverse_axes(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    Ints order = {value_rank(x)};
    for (int i = 0; i < order.count; i++)
        order.items[i] = order.count - 1 - i;
    return give(a, graph_permute(a->g, x, order));
}

static Object transpose_matrix(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    if (value_rank(x) > 2)
        return refuse(a, "%s expects a matrix but gets %s; use transpose(dim0, dim1)", a->name,
                      value_shape_text(a->g, x));
    return reverse_axes(a);
}

static Object transpose_matrices(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, value_rank(x) ? graph_transpose(a->g, x, -2, -1) : x);
}

/* The tag says whether it takes a batch. */
static Object adjoint(Arguments *a)
{
    Object turned = (a->row->tag ? transpose_matrices : transpose_matrix)(a);
    Value *x = object_as_tensor(a->in, turned, "input");
    return value_is_complex(x) ? give(a, graph_conj(a->g, x)) : turned;
}

static Object move_axes(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    Ints from = arg_distinct_axes(a, "source", x), to = arg_distinct_axes(a, "destination", x);
    if (from.count != to.count || refused(a))
        return refuse(a, "%s needs one destination for each source", a->name);
    Ints order = {value_rank(x)};
    bool moved[MAX_RANK] = {0}, taken[MAX_RANK] = {0};
    for (int i = 0; i < from.count; i++) {
        order.items[to.items[i]] = from.items[i];
        moved[from.items[i]] = taken[to.items[i]] = true;
    }
    for (int axis = 0, next = 0; axis < order.count; axis++) {
        if (taken[axis])
            continue;
        while (moved[next])
            next++;
        order.items[axis] = next++;
    }
    return give(a, graph_permute(a->g, x, order));
}

static Object flip(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    Ints axes = arg_distinct_axes(a, list_parameter(a), x);
    for (int i = 0; i < axes.count; i++)
        x = graph_flip(a->g, x, axes.items[i]);
    return give(a, x);
}

/* The tag is the axis. */
static Object flip_one_axis(Arguments *a)
{
    return give(a, graph_flip(a->g, arg_with_rank(a, a->row->tag + 1), a->row->tag));
}

static Object rotate(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_with_rank(a, 2);
    Ints axes = arg_distinct_axes(a, "dims", x);
    if (axes.count != 2)
        return refuse(a, "rot90 needs two dims, which span the plane that it turns");
    int64_t turns = (arg_int(a, "k") % 4 + 4) % 4;
    if (turns == 1 || turns == 2)
        x = graph_flip(g, x, axes.items[1]);
    if (turns >= 2)
        x = graph_flip(g, x, axes.items[0]);
    return give(a, turns % 2 ? graph_transpose(g, x, axes.items[0], axes.items[1]) : x);
}

static Value *roll_axis(Graph *g, Value *x, int axis, int64_t shift)
{
    Dim size = value_dim(x, axis);
    if (dim_is(size, 0))
        return x;
    Dim moved = dim_sub(dim_of(shift), dim_mul(dim_floor_div(dim_of(shift), size), size));
    /* A slice of two copies has the input's own size, whatever the free dimensions are. */
    return graph_narrow(g, graph_concat(g, axis, VALUES(x, x)), axis, dim_sub(size, moved), size);
}

static Object roll(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    Ints shifts = arg_ints(a, "shifts", 0), axes = arg_ints(a, "dims", 0);
    if (shifts.count != max_i64(axes.count, 1))
        return refuse(a, "roll needs one shift for each of its dims");
    if (axes.count == 0) {
        Value *rolled = roll_axis(g, graph_flatten(g, x, 0, -1), 0, shifts.items[0]);
        return give(a, graph_reshape(g, rolled, x->type.shape));
    }
    for (int i = 0; i < axes.count; i++)
        x = roll_axis(g, x, graph_axis(g, axes.items[i], value_rank(x)), shifts.items[i]);
    return give(a, x);
}

static const Native functions[] = {
    {"flatten(input, start_dim=0, end_dim=-1) -> view or copy", flatten},
    {"ravel(input) -> view or copy", ravel},
    {"unflatten(input, dim, sizes) -> view", unflatten},
    {"unsqueeze(input, dim) -> view", unsqueeze},
    {"transpose(input, dim0, dim1) -> view", transpose},
    {"swapdims(input, dim0, dim1) -> view", transpose},
    {"swapaxes(input, axis0, axis1) -> view", transpose},
    {"t(input) -> view", transpose_matrix},
    {"adjoint(input) -> view", adjoint, true},
    {"movedim(input, source, destination) -> view", move_axes},
    {"moveaxis(input, source, destination) -> view", move_axes},
    {"flipud(input)", flip_one_axis, 0},
    {"fliplr(input)", flip_one_axis, 1},
    {"rot90(input, k=1, dims=(0, 1))", rotate},
    {"roll(input, shifts, dims=None)", roll},
    {0},
};

static const Native torch_functions[] = {
    {"reshape(input, shape) -> view or copy", reshape},
    {"permute(input, dims) -> view", permute},
    {"squeeze(input, dim=None) -> view", squeeze},
    {"flip(input, dims)", flip},
    {"atleast_1d(*tensors)", raise_ranks, 1},
    {"atleast_2d(*tensors)", raise_ranks, 2},
    {"atleast_3d(*tensors)", raise_ranks, 3},
    {"alias_copy(input)", alias},
    {"view_copy(input, size)", reshape},
    {"unsqueeze_copy(input, dim)", unsqueeze},
    {"squeeze_copy(input, dim=None)", squeeze},
    {"permute_copy(input, dims)", permute},
    {"transpose_copy(input, dim0, dim1)", transpose},
    {"t_copy(input)", transpose_matrix},
    {"unfold_copy(input, dimension, size, step)", sliding_windows},
    {0},
};

static const Native methods[] = {
    {"T -> view", reverse_axes},
    {"H -> view", adjoint, false},
    {"mT -> view", transpose_matrices},
    {"mH -> view", adjoint, true},
    {"reshape(input, *sizes, shape=None) -> view or copy", reshape},
    {"reshape_as(input, other) -> view or copy", reshape_as},
    {"view(input, *sizes, size=None) -> view", reshape},
    {"view_as(input, other) -> view", reshape_as},
    {"permute(input, *axes, dims=None) -> view", permute},
    {"squeeze(input, *axes, dim=None) -> view", squeeze},
    {"flip(input, *axes, dims=None)", flip},
    {"sum_to_size(input, *sizes, size=None)", sum_to_size},
    {"unfold(input, dimension, size, step) -> view by index", sliding_windows},
    {0},
};

static const Native flatten_methods[] = {{"forward(input) -> view or copy", flatten}, {0}};
static const Native unflatten_methods[] = {{"forward(input) -> view", unflatten}, {0}};

static const Native layers[] = {
    {"Identity(*args, **kwargs)", new_layer, .data = FORWARD(identity)},
    {"Flatten(start_dim=1, end_dim=-1)", new_layer, .data = flatten_methods},
    {"Unflatten(dim, unflattened_size)", new_layer, .data = unflatten_methods},
    {0},
};

const Table shape_tables[] = {
    {IN_TORCH_AND_TENSOR, functions},
    {IN_TORCH, torch_functions},
    {IN_TENSOR, methods},
    {IN_NN, layers},
    {0},
};
