/* What the functions of tensors do with a sparse matrix. */
#include "graph/complex.h"
#include "nn/sparse/matrix.h"
#include "tensor/ops/sparse.h"

static Object shape_like(Arguments *a)
{
    Entries m = sparse_of(a, a->values[0]);
    return describe_as(a, SHAPE(m.sizes[0], m.sizes[1]), m.values->type.dtype);
}

static Object has_coordinates(Arguments *a)
{
    return object_bool(sparse_of(a, a->values[0]).layout == SPARSE_COO);
}

static Object transpose(Arguments *a)
{
    Entries m = sparse_of(a, a->values[0]);
    bool stays = a->count == 3 && graph_axis(a->g, arg_int(a, a->names[1]), 2) ==
                                      graph_axis(a->g, arg_int(a, a->names[2]), 2);
    return give_sparse(a, stays ? m : sparse_transposed(m));
}

/* ---- Products ---- */

/* `x` is a vector, a matrix or a batch of matrices, whose columns are all taken in one product. */
static Value *multiply(Arguments *a, Entries m, Value *x)
{
    Graph *g = a->g;
    int axis = (int)max_i64(value_rank(x) - 2, 0);
    if (!value_rank(x) || dims_differ(value_dim(x, axis), m.sizes[1]))
        return graph_fail(g,
                          "the sparse matrix has %s items along the axis that is summed, which "
                          "does not fit %s",
                          dim_text(a, m.sizes[1]), value_shape_text(g, x));
    if (value_is_complex(x) || value_is_complex(m.values))
        return graph_fail(g, "a sparse product takes no complex numbers; multiply .real and .imag "
                             "apart, or call .to_dense()");
    if (x->type.dtype != m.values->type.dtype)
        return graph_fail(g,
                          "a sparse matrix of %s cannot multiply %s; convert it with .to(torch.%s)",
                          dtype_names[m.values->type.dtype], dtype_names[x->type.dtype],
                          dtype_names[x->type.dtype]);
    x = graph_move_axis(g, x, axis, 0);
    Shape shape = x->type.shape;
    x = graph_reshape(g, x, SHAPE(m.sizes[1], shape_product(&shape, 1, shape.rank)));
    Value *y = graph_apply(g, &op_sparse_matmul, &(SparseAttributes){m.sizes[0]},
                           VALUES(m.values, x, m.indices[0], m.indices[1]));
    shape.dims[0] = m.sizes[0];
    return graph_move_axis(g, graph_reshape(g, y, shape), 0, axis);
}

static Value *swap_last(Graph *g, Value *x)
{
    return value_rank(x) < 2 ? x : graph_transpose(g, x, -1, -2);
}

static Object product(Arguments *a)
{
    Object left = a->values[0], right = a->values[1];
    if (is_sparse(left) && is_sparse(right))
        return refuse(a, "two sparse matrices cannot be multiplied; call .to_dense() on one");
    if (!is_sparse(right))
        return give(a, multiply(a, sparse_of(a, left), arg_tensor(a, a->names[1])));
    Value *x = swap_last(a->g, arg_tensor(a, a->names[0]));
    return give(a, swap_last(a->g, multiply(a, sparse_transposed(sparse_of(a, right)), x)));
}

/* ---- Entry by entry ---- */

/* Runs the row on the entries of argument `which`. A dense tensor gives its items at their places.
 */
static Object map_entries(Arguments *a, Entries m, int which, bool has_operand)
{
    Graph *g = a->g;
    Arguments call = call_copy(a);
    call.values[which] = give(a, m.values);
    if (has_operand && a->values[!which].kind == OBJECT_TENSOR) {
        Value *x = arg_tensor(a, a->names[!which]), *picked = flattened(g, x);
        Value *rows = dim_is(value_dim(x, -2), 1) ? graph_integer(g, 0) : m.indices[0];
        Value *columns = dim_is(value_dim(x, -1), 1) ? graph_integer(g, 0) : m.indices[1];
        graph_expand(g, x, SHAPE(m.sizes[0], m.sizes[1])); /* refuses what does not broadcast */
        Value *positions =
            graph_add(g, graph_mul(g, rows, graph_size(g, value_dim(x, -1))), columns);
        call.values[!which] = give(a, graph_index_select(g, picked, 0, positions));
    }
    m.values = object_as_tensor(a->in, a->row->run(&call), "the result");
    return give_sparse(a, m);
}

static Object map_linearly(Arguments *a)
{
    return map_entries(a, sparse_of(a, a->values[0]), 0, false);
}

/* For a function that keeps zero, but does not distribute over repeated entries. */
static Object map_coalesced(Arguments *a)
{
    Entries m = sparse_of(a, a->values[0]);
    arg_unsupported(a, "inplace");
    return map_entries(a, sparse_coalesced(a, m, m.layout), 0, false);
}

static Object scale(Arguments *a)
{
    int which = !is_sparse(a->values[0]);
    return map_entries(a, sparse_of(a, a->values[which]), which, true);
}

static Object divide(Arguments *a)
{
    arg_unsupported(a, "rounding_mode");
    return is_sparse(a->values[0]) ? scale(a) : a->row->run(a);
}

/* ---- Sums ---- */

/* Two sparse matrices give one, and with a dense tensor the result is dense. */
static Object add(Arguments *a)
{
    Graph *g = a->g;
    Arguments call = call_copy(a);
    if (!is_sparse(a->values[0]) || !is_sparse(a->values[1])) {
        int which = !is_sparse(a->values[0]);
        Entries m = sparse_of(a, a->values[which]);
        call.values[which] = give(a, sparse_dense(g, &m));
        return a->row->run(&call);
    }
    Entries m = sparse_of(a, a->values[0]), other = sparse_of(a, a->values[1]);
    for (int axis = 0; axis < 2; axis++) {
        if (!dim_equal(m.sizes[axis], other.sizes[axis]))
            return refuse(a,
                          "these sparse matrices have %s and %s items along axis %d; give both "
                          "the same size",
                          dim_text(a, m.sizes[axis]), dim_text(a, other.sizes[axis]), axis);
        m.indices[axis] = graph_concat(g, 0, VALUES(m.indices[axis], other.indices[axis]));
    }
    call.values[0] = give(a, graph_pad(g, m.values, 0, dim_of(0), value_dim(other.values, 0), 0));
    call.values[1] = give(a, graph_pad(g, other.values, 0, value_dim(m.values, 0), dim_of(0), 0));
    m.values = object_as_tensor(a->in, a->row->run(&call), "the result");
    m.is_coalesced = false;
    return give_sparse(a, m.layout == SPARSE_COO ? m : sparse_coalesced(a, m, m.layout));
}

/* The result is dense. */
static Object sum(Arguments *a)
{
    Graph *g = a->g;
    Entries m = sparse_of(a, a->values[0]);
    DType dtype = dtype_is_float(m.values->type.dtype) ? m.values->type.dtype : DTYPE_INT64;
    Value *values = graph_cast(g, m.values, arg_dtype(a, "dtype", dtype));
    Ints axes = arg_ints(a, "dim", 0);
    bool is_summed[2] = {!axes.count, !axes.count};
    for (int i = 0; i < axes.count; i++)
        is_summed[graph_axis(g, axes.items[i], 2)] = true;
    int kept = is_summed[0];
    Value *y = is_summed[kept]
                   ? graph_sum(g, values, (Ints){0}, DROP_DIMS)
                   : graph_cast(g, tally(g, m.indices[kept], graph_widen(g, values), m.sizes[kept]),
                                values->type.dtype);
    for (int axis = 0; axis < 2 && arg_bool(a, "keepdim"); axis++)
        y = is_summed[axis] ? graph_unsqueeze(g, y, axis) : y;
    return give(a, y);
}

Object sparse_stand_in(Arguments *a)
{
    static const StandIn table[] = {
        {" shape size dim ndim numel dtype device ", shape_like},
        {" is_sparse ", has_coordinates},
        {" t T mT transpose ", transpose},
        {" __matmul__ matmul mm mv ", product},
        {" __neg__ neg clone detach to float double half bfloat16 ", map_linearly},
        {" __abs__ abs sign sqrt square relu tanh sin log1p expm1 ", map_coalesced},
        {" __mul__ mul ", scale},
        {" __truediv__ div ", divide},
        {" __add__ add __sub__ sub ", add},
        {" sum ", sum},
        {0},
    };
    return stand_in_by(a, table);
}

static const Native functions[] = {
    {"mm(mat1, mat2)", product},
    {"sum(input, dim=None, dtype=None)", sum},
    {0},
};

const Table sparse_arithmetic_tables[] = {{IN_TORCH ".sparse", functions}, {0}};
