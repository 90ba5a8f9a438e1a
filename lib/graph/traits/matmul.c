/* The products of matrices, dense or sparse, in each form that passes give them. */
#include "graph/ops.h"
#include "graph/traits.h"
#include "tensor/ops/quantized.h"
#include "tensor/ops/sparse.h"

static int matmul_axis(const Node *node, int input, int axis)
{
    int last = value_rank(node->outputs[0]) - 1, rank = value_rank(node->inputs[input]);
    if (axis == last)
        return input == 1 ? rank - 1 : WHOLE;
    return input == 0 || (rank > 2 && axis < last - 1) ? axis : WHOLE;
}

static double matmul_products(const Node *node, const Bindings *bindings)
{
    bool paired =
        node->op == &op_lowered_matmul && ((const ProductAttributes *)node->attributes)->paired;
    return bound_count(node->outputs[0], bindings) * (paired ? 2 : 1) *
           bound_size(value_dim(node->inputs[0], -1), bindings);
}

DECOMPOSITION(sparse_matmul)
{
    Value *picked = graph_index_select(g, in[SPARSE_DENSE], 0, in[SPARSE_COLUMNS]);
    Value *terms = graph_mul(g, picked, graph_unsqueeze(g, in[SPARSE_VALUES], 1));
    Shape shape = SHAPE(((const SparseAttributes *)node->attributes)->height, value_dim(terms, 1));
    out[0] =
        graph_index_add(g, graph_full(g, shape, terms->type.dtype, 0), 0, in[SPARSE_ROWS], terms);
}

const Traits matmul_traits[] = {
    {&op_matmul, matmul_axis, .products = matmul_products},
    {&op_lowered_matmul, .products = matmul_products},
    {&op_integer_matmul, .products = matmul_products},
    {&op_rowwise_matmul, .products = matmul_products},
    {&op_grouped_matmul, .products = matmul_products},
    {&op_sparse_matmul, .decomposition = sparse_matmul},
    {0},
};
