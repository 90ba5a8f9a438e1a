/* One tensor in another shape or order. */
#include "nn/family.h"
#include "nn/formulas.h"

/* ---- Reshaping ---- */

static Object reshape(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, graph_reshape(a->g, x, arg_shape(a, "shape")));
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
    Ints axes = arg_ints(a, "dim", 0);
    bool chosen[MAX_RANK] = {0};
    for (int i = 0; i < axes.count; i++)
        chosen[graph_axis(a->g, axes.items[i], (int)max_i64(value_rank(x), 1))] = true;
    Shape shape = {0};
    for (int axis = 0; axis < value_rank(x); axis++)
        if (!dim_is(value_dim(x, axis), 1) || (arg_given(a, "dim") && !chosen[axis]))
            shape.dims[shape.rank++] = value_dim(x, axis);
    return give(a, graph_reshape(a->g, x, shape));
}

static Object identity(Arguments *a)
{
    return arg(a, "input");
}

/* ---- Reordering ---- */

static Object permute(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, graph_permute(a->g, x, arg_ints(a, "dims", 0)));
}

static Object transpose(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, graph_transpose(a->g, x, arg_int(a, "dim0"), arg_int(a, "dim1")));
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
        return refuse(a, "t expects a matrix but gets %s; use transpose(dim0, dim1)",
                      value_shape_text(a->g, x));
    return reverse_axes(a);
}

static Object transpose_matrices(Arguments *a)
{
    return give(a, graph_transpose(a->g, arg_tensor(a, "input"), -2, -1));
}

static Object move_axis(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, graph_move_axis(a->g, x, arg_int(a, "source"), arg_int(a, "destination")));
}

static Object flip(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    Ints axes = arg_ints(a, "dims", 0);
    for (int i = 0; i < axes.count; i++)
        x = graph_flip(a->g, x, axes.items[i]);
    return give(a, x);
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

/* ---- Repeating ---- */

static Object expand(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, graph_expand(a->g, x, arg_shape(a, "size")));
}

static Object expand_as(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, graph_expand(a->g, x, arg_tensor(a, "other")->type.shape));
}

static Value *repeat_axis(Graph *g, Value *x, int axis, Dim times)
{
    if (dim_is(times, 1))
        return x;
    x = graph_unsqueeze(g, x, axis);
    Shape shape = x->type.shape;
    shape.dims[axis] = times;
    return graph_flatten(g, graph_expand(g, x, shape), axis, axis + 1);
}

static Object repeat(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    Shape times = arg_shape(a, "repeats");
    if (times.rank < value_rank(x))
        return refuse(a, "repeat needs a count for each dimension of %s",
                      value_shape_text(a->g, x));
    for (int i = value_rank(x); i < times.rank; i++)
        x = graph_unsqueeze(a->g, x, 0);
    for (int axis = 0; axis < times.rank; axis++) {
        if (dim_at_most(times.dims[axis], dim_of(-1)))
            return refuse(a, "repeat's counts must be at least 0");
        x = repeat_axis(a->g, x, axis, times.dims[axis]);
    }
    return give(a, x);
}

static Object repeat_each(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    Dim times = arg_dim(a, "repeats");
    if (dim_at_most(times, dim_of(-1)))
        return refuse(a, "repeats must be at least 0");
    if (!arg_given(a, "dim"))
        return give(a, repeat_interleave(a->g, graph_flatten(a->g, x, 0, -1), 0, times));
    return give(a, repeat_interleave(a->g, x, arg_axis(a, "dim", x), times));
}

static const Native functions[] = {
    {"flatten(input, start_dim=0, end_dim=-1) -> view or copy", flatten},
    {"unflatten(input, dim, sizes) -> view", unflatten},
    {"unsqueeze(input, dim) -> view", unsqueeze},
    {"squeeze(input, dim=None) -> view", squeeze},
    {"transpose(input, dim0, dim1) -> view", transpose},
    {"swapdims(input, dim0, dim1) -> view", transpose},
    {"t(input) -> view", transpose_matrix},
    {"movedim(input, source, destination) -> view", move_axis},
    {"roll(input, shifts, dims=None)", roll},
    {"broadcast_to(input, size) -> view", expand},
    {"repeat_interleave(input, repeats, dim=None)", repeat_each},
    {0},
};

static const Native torch_functions[] = {
    {"reshape(input, shape) -> view or copy", reshape},
    {"permute(input, dims) -> view", permute},
    {"flip(input, dims)", flip},
    {0},
};

static const Native methods[] = {
    {"T -> view", reverse_axes},
    {"mT -> view", transpose_matrices},
    {"reshape(input, *shape) -> view or copy", reshape},
    {"reshape_as(input, other) -> view or copy", reshape_as},
    {"view(input, *shape) -> view", reshape},
    {"view_as(input, other) -> view", reshape_as},
    {"permute(input, *dims) -> view", permute},
    {"flip(input, *dims)", flip},
    {"expand(input, *size) -> view", expand},
    {"expand_as(input, other) -> view", expand_as},
    {"repeat(input, *repeats)", repeat},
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
