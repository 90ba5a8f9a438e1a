/* The derivatives of the ops that pick and place elements. */
#include "autograd/rules.h"
#include "tensor/ops/sparse.h"

static Value *scatter(const Backward *b, int64_t axis, Value *indices)
{
    Value *zeros = graph_full_like(b->g, b->in[0], 0);
    return graph_index_add(b->g, zeros, axis, indices, b->dy[0]);
}

/* Slices with a step of 1 never come here: the transform joins their gradients itself. */
static void backward_slice(const Backward *b)
{
    const SliceAttributes *slice = b->node->attributes;
    b->dx[0] = scatter(b, slice->axis, graph_slice_positions(b->g, *slice));
}

static void backward_index_select(const Backward *b)
{
    b->dx[0] = scatter(b, ((const AxisAttributes *)b->node->attributes)->axis, b->in[1]);
}

/* These two use the node's own axis and indices. */
static Value *pick(const Backward *b, Value *whole)
{
    return graph_apply(b->g, &op_index_select, b->node->attributes, VALUES(whole, b->in[1]));
}

static Value *place(const Backward *b, const Op *op, Value *whole, Value *rows)
{
    return graph_apply(b->g, op, b->node->attributes, VALUES(whole, b->in[1], rows));
}

static void backward_index_add(const Backward *b)
{
    b->dx[0] = b->dy[0];
    b->dx[2] = pick(b, b->dy[0]);
}

/* As in PyTorch, a row that another overwrites has a gradient all the same. */
static void backward_index_put(const Backward *b)
{
    b->dx[0] = place(b, &op_index_put, b->dy[0], graph_full_like(b->g, b->in[2], 0));
    b->dx[2] = pick(b, b->dy[0]);
}

/* Each factor gets the product of the others, which is not zero only if none of them is. */
static void backward_index_product(const Backward *b)
{
    Graph *g = b->g;
    Value *zeros[3], *factors[3];
    for (int i = 0; i < 3; i += 2) {
        zeros[i] = graph_cast(g, graph_unary(g, SCALAR_NOT, b->in[i]), b->in[i]->type.dtype);
        factors[i] = graph_add(g, b->in[i], zeros[i]);
    }
    Value *all_zeros = place(b, &op_index_add, zeros[0], zeros[2]);
    Value *pull = graph_mul(g, b->dy[0], place(b, &op_index_reduce, factors[0], factors[2]));
    for (int i = 0; i < 3; i += 2) {
        Value *alone = graph_binary(g, SCALAR_EQUAL, i ? pick(b, all_zeros) : all_zeros, zeros[i]);
        b->dx[i] = graph_where(g, alone, graph_div(g, i ? pick(b, pull) : pull, factors[i]),
                               graph_scalar(g, 0));
    }
}

/* Elements that tie for the result share its gradient. */
static void backward_index_reduce(const Backward *b)
{
    if (((const IndexReduceAttributes *)b->node->attributes)->function == SCALAR_MUL) {
        backward_index_product(b);
        return;
    }
    Graph *g = b->g;
    Value *y = b->node->outputs[0], *won[3];
    for (int i = 0; i < 3; i += 2)
        won[i] = graph_cast(g, graph_binary(g, SCALAR_EQUAL, b->in[i], i ? pick(b, y) : y),
                            y->type.dtype);
    Value *share = graph_div(g, b->dy[0], place(b, &op_index_add, won[0], won[2]));
    b->dx[0] = graph_mul(g, won[0], share);
    b->dx[2] = graph_mul(g, won[2], pick(b, share));
}

static void backward_sparse_matmul(const Backward *b)
{
    Graph *g = b->g;
    Value *dense = b->in[SPARSE_DENSE], *rows = b->in[SPARSE_ROWS],
          *columns = b->in[SPARSE_COLUMNS];
    Value *terms = graph_mul(g, graph_index_select(g, b->dy[0], 0, rows),
                             graph_index_select(g, dense, 0, columns));
    b->dx[SPARSE_VALUES] = graph_sum(g, terms, INTS(1), DROP_DIMS);
    b->dx[SPARSE_DENSE] =
        graph_apply(g, &op_sparse_matmul, &(SparseAttributes){value_dim(dense, 0)},
                    VALUES(b->in[SPARSE_VALUES], b->dy[0], columns, rows));
}

const Rule indexing_rules[] = {
    {&op_slice, backward_slice, 1},
    {&op_index_select, backward_index_select, 1},
    {&op_index_add, backward_index_add, 1},
    {&op_index_put, backward_index_put, 1},
    {&op_index_reduce, backward_index_reduce, 1},
    {&op_sparse_matmul, backward_sparse_matmul, 1},
    {0},
};
