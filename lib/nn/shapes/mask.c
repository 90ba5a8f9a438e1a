/* The elements that a mask picks, and their coordinates. */
#include "nn/shapes/index.h"

/* ---- Coordinates ---- */

static Value *coordinate_of(Graph *g, Value *offsets, const Shape *shape, int axis)
{
    /* An empty tensor has no offsets, but it must not divide by zero either. */
    Dim stride = dim_max(shape_product(shape, axis + 1, shape->rank), dim_of(1));
    Dim size = dim_max(shape->dims[axis], dim_of(1));
    if (!dim_is(stride, 1))
        offsets = graph_binary(g, SCALAR_FLOOR_DIV, offsets, graph_size(g, stride));
    return graph_binary(g, SCALAR_REMAINDER, offsets, graph_size(g, size));
}

Value *coordinates_of(Graph *g, Value *offsets, const Shape *shape)
{
    if (!shape->rank)
        return graph_narrow(g, graph_unsqueeze(g, offsets, -1), -1, dim_of(0), dim_of(0));
    Value *columns[MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++)
        columns[axis] = coordinate_of(g, offsets, shape, axis);
    return graph_stack(g, -1, shape->rank, columns);
}

static Object give_coordinates(Arguments *a, Value *offsets, const Shape *shape)
{
    Object columns[MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++)
        columns[axis] = give(a, coordinate_of(a->g, offsets, shape, axis));
    return object_tuple(a->in, shape->rank, columns);
}

static Object unravel_index(Arguments *a)
{
    Value *offsets = arg_indices(a, "indices");
    Shape shape = arg_shape(a, "shape");
    for (int axis = 0; axis < shape.rank; axis++)
        if (dim_at_most(shape.dims[axis], dim_of(-1)))
            return refuse(a, "unravel_index's shape cannot have a negative size");
    return give_coordinates(a, offsets, &shape);
}

static Value *nonzero_offsets(Graph *g, Value *x)
{
    return graph_nonzero(g, graph_flatten(g, x, 0, -1));
}

Object nonzero_as_tuple(Arguments *a, Value *x)
{
    x = with_rank_at_least(a->g, x, 1);
    return give_coordinates(a, nonzero_offsets(a->g, x), &x->type.shape);
}

static Object nonzero(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    if (arg_bool(a, "as_tuple"))
        return nonzero_as_tuple(a, x);
    return give(a, coordinates_of(a->g, nonzero_offsets(a->g, x), &x->type.shape));
}

/* ---- Masks ---- */

/* 1, 2, 3, ... where the flattened mask holds, and 0 elsewhere. */
static Value *ordinals_of(Graph *g, Value *mask)
{
    mask = graph_flatten(g, mask, 0, -1);
    return fill_unless(g, graph_cumsum(g, mask, 0), mask, 0);
}

/* Each offset is written at its ordinal. Place 0 takes those that are not wanted. */
Value *first_nonzero_offsets(Graph *g, Value *x, Dim count)
{
    Value *places = ordinals_of(g, compare(g, x, SCALAR_NOT_EQUAL, 0));
    places = fill_where(g, places, graph_less(g, graph_size(g, count), places), 0);
    Value *offsets = graph_full(g, SHAPE(dim_add(count, dim_of(1))), DTYPE_INT64, -1);
    offsets = graph_index_put(g, offsets, 0, places, graph_arange(g, value_dim(places, 0)));
    return graph_narrow(g, offsets, 0, dim_of(1), count);
}

static Object nonzero_static(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    Dim size = arg_dim(a, "size");
    if (dim_at_most(size, dim_of(-1)))
        return refuse(a, "nonzero_static's size must be at least 0");
    Value *offsets = first_nonzero_offsets(g, x, size);
    Value *is_spare = graph_unsqueeze(g, compare(g, offsets, SCALAR_LESS, 0), 1);
    return give(a, graph_where(g, is_spare, graph_size(g, arg_dim(a, "fill_value")),
                               coordinates_of(g, offsets, &x->type.shape)));
}

/* The "input" and the "mask", broadcast together. */
static void arg_masked(Arguments *a, Value *pair[2])
{
    pair[0] = arg_tensor(a, "input");
    pair[1] = arg_mask(a, "mask");
    broadcast_values(a->g, 2, pair);
}

static Object masked_select(Arguments *a)
{
    Graph *g = a->g;
    Value *pair[2];
    arg_masked(a, pair);
    Value *offsets = nonzero_offsets(g, pair[1]);
    return give(a, graph_index_select(g, graph_flatten(g, pair[0], 0, -1), 0, offsets));
}

static Object masked_scatter(Arguments *a)
{
    Graph *g = a->g;
    Value *pair[2];
    arg_masked(a, pair);
    Value *source = graph_flatten(g, arg_like_input(a, "source"), 0, -1);
    source = graph_pad(g, source, 0, dim_of(1), dim_of(0), 0);
    Value *spread = graph_index_select(g, source, 0, ordinals_of(g, pair[1]));
    return give(a, graph_where(g, pair[1], graph_reshape(g, spread, pair[0]->type.shape), pair[0]));
}

static const Native functions[] = {
    {"nonzero(input, *, as_tuple=False)", nonzero},
    {"argwhere(input)", nonzero},
    {"nonzero_static(input, *, size, fill_value=-1)", nonzero_static},
    {"masked_select(input, mask)", masked_select},
    {"masked_scatter(input, mask, source)", masked_scatter},
    {0},
};

static const Native torch_functions[] = {{"unravel_index(indices, shape)", unravel_index}, {0}};

const Table mask_tables[] = {{IN_TORCH_AND_TENSOR, functions}, {IN_TORCH, torch_functions}, {0}};
