/* Diagonals and triangles of matrices. */
#include "graph/view.h"
#include "nn/shapes/index.h"

static Dim positive_part(Dim dim)
{
    return dim_max(dim, dim_of(0));
}

static Dim opposite(Dim dim)
{
    return dim_sub(dim_of(0), dim);
}

/* Of the matrices in the last two axes. */
static Value *diagonal_of(Graph *g, Value *x, Dim offset)
{
    Dim rows = value_dim(x, -2), columns = value_dim(x, -1);
    Dim top = positive_part(opposite(offset)), left = positive_part(offset);
    Dim length = positive_part(dim_min(dim_sub(rows, top), dim_sub(columns, left)));
    Value *offsets =
        graph_multiply_add(g, graph_arange(g, length), graph_size(g, dim_add(columns, dim_of(1))),
                           graph_size(g, dim_add(dim_mul(top, columns), left)));
    return graph_index_select(g, graph_flatten(g, x, -2, -1), -1, offsets);
}

/* The order of axes that puts "dim1" and "dim2" last. */
static Ints arg_matrices_last(Arguments *a, const Value *x)
{
    int first = arg_axis(a, "dim1", x), second = arg_axis(a, "dim2", x);
    if (first == second)
        refuse(a, "%s needs two different dimensions of %s", a->name, value_shape_text(a->g, x));
    Ints order = {0};
    if (refused(a))
        return order;
    for (int axis = 0; axis < value_rank(x); axis++)
        if (axis != first && axis != second)
            order.items[order.count++] = axis;
    order.items[order.count++] = first;
    order.items[order.count++] = second;
    return order;
}

static Value *diagonal_view(Arguments *a, Value *x)
{
    x = graph_permute(a->g, x, arg_matrices_last(a, x));
    return diagonal_of(a->g, x, arg_dim(a, "offset"));
}

/* Square matrices with the last axis of x along a diagonal. */
static Value *embedded(Graph *g, Value *x, Dim offset)
{
    Shape shape = graph_unsqueeze(g, x, -1)->type.shape;
    if (failed(g->error))
        return x;
    Dim side = dim_add(value_dim(x, -1), dim_max(offset, opposite(offset)));
    shape.dims[shape.rank - 2] = shape.dims[shape.rank - 1] = side;
    Value *zeros = graph_view_base(g, graph_full(g, shape, x->type.dtype, 0));
    return graph_overwrite_view(g, zeros, diagonal_of(g, zeros, offset), x);
}

static Object diag_embed(Arguments *a)
{
    Value *x = arg_with_rank(a, 1), *y = embedded(a->g, x, arg_dim(a, "offset"));
    Ints order = arg_matrices_last(a, y), inverse = {order.count};
    for (int axis = 0; axis < order.count; axis++)
        inverse.items[order.items[axis]] = axis;
    return give(a, graph_permute(a->g, y, inverse));
}

static Object diagflat(Arguments *a)
{
    Value *x = graph_flatten(a->g, arg_tensor(a, "input"), 0, -1);
    return give(a, embedded(a->g, x, arg_dim(a, "offset")));
}

static Object diag(Arguments *a)
{
    Value *x = arg_with_rank(a, 1);
    if (value_rank(x) > 2)
        return refuse(a, "diag expects a vector or a matrix but gets %s; use diagonal",
                      value_shape_text(a->g, x));
    return give(a, (value_rank(x) == 1 ? embedded : diagonal_of)(a->g, x, arg_dim(a, "diagonal")));
}

/* With "wrap", the diagonal of a tall matrix starts again after a row's gap. */
static Object fill_diagonal(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_with_rank(a, 2), *row = positions_along(g, x, 0);
    if (arg_bool(a, "wrap"))
        row = graph_binary(g, SCALAR_REMAINDER, row,
                           graph_size(g, dim_add(value_dim(x, 1), dim_of(1))));
    Value *mask = graph_binary(g, SCALAR_EQUAL, row, positions_along(g, x, 1));
    for (int axis = 2; axis < value_rank(x); axis++) {
        if (dims_differ(value_dim(x, axis), value_dim(x, 0)) ||
            dims_differ(value_dim(x, 1), value_dim(x, 0)))
            return refuse(a, "%s expects a matrix or a cube but gets %s", a->name,
                          value_shape_text(g, x));
        mask = graph_binary(g, SCALAR_AND, mask,
                            graph_binary(g, SCALAR_EQUAL, row, positions_along(g, x, axis)));
    }
    Value *number =
        graph_reshape(g, graph_cast(g, arg_operand(a, "fill_value"), x->type.dtype), (Shape){0});
    return tensor_assign(a->in, arg(a, "input"), graph_where(g, mask, number, x));
}

static Object block_diag(Arguments *a)
{
    Graph *g = a->g;
    if (!arg_items(a, "tensors").count)
        return give(a, graph_full(g, SHAPE(dim_of(1), dim_of(0)), DTYPE_FLOAT32, 0));
    int count;
    Value **blocks = arg_tensors(a, "tensors", &count);
    Dim before = dim_of(0), after = dim_of(0);
    for (int i = 0; i < count; i++) {
        if (value_rank(blocks[i]) > 2)
            return refuse(a, "block_diag expects matrices but gets %s",
                          value_shape_text(g, blocks[i]));
        after = dim_add(after, value_dim(blocks[i], -1));
    }
    for (int i = 0; i < count; i++) {
        Dim width = value_dim(blocks[i], -1);
        after = dim_sub(after, width);
        blocks[i] = graph_pad(g, with_rank_at_least(g, blocks[i], 2), 1, before, after, 0);
        before = dim_add(before, width);
    }
    return give(a, graph_concat(g, 0, count, blocks));
}

enum { LOWER, UPPER };

static Object triangle(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_with_rank(a, 2);
    int rank = value_rank(x);
    if (refused(a))
        return NONE;
    Value *column = positions_along(g, x, rank - 1);
    Value *edge =
        graph_add(g, positions_along(g, x, rank - 2), graph_size(g, arg_dim(a, "diagonal")));
    Value *outside =
        a->row->tag == LOWER ? graph_less(g, edge, column) : graph_less(g, column, edge);
    return give(a, fill_where(g, x, outside, 0));
}

#define DIAGONAL "offset=0, dim1=0, dim2=1"

static const Native functions[] = {
    {"diagonal(input, " DIAGONAL ") -> view by index", give_view, VIEWER(diagonal_view)},
    {"diagonal_scatter(input, src, " DIAGONAL ")", give_overwritten, VIEWER(diagonal_view)},
    {"diag_embed(input, offset=0, dim1=-2, dim2=-1)", diag_embed},
    {"diagflat(input, offset=0)", diagflat},
    {"diag(input, diagonal=0)", diag},
    {"tril(input, diagonal=0)", triangle, LOWER},
    {"triu(input, diagonal=0)", triangle, UPPER},
    {0},
};

static const Native torch_functions[] = {
    {"diagonal_copy(input, " DIAGONAL ")", give_view, VIEWER(diagonal_view)},
    {"block_diag(*tensors)", block_diag},
    {0},
};

static const Native methods[] = {{"fill_diagonal_(input, fill_value, wrap=False)", fill_diagonal},
                                 {0}};

static const Native linalg_functions[] = {
    {"diagonal(input, *, offset=0, dim1=-2, dim2=-1) -> view by index", give_view,
     VIEWER(diagonal_view)},
    {0},
};

const Table diagonal_tables[] = {{IN_LINALG, linalg_functions},
                                 {IN_TORCH_AND_TENSOR, functions},
                                 {IN_TORCH, torch_functions},
                                 {IN_TENSOR, methods},
                                 {0}};
