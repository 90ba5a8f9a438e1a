/* The shape rule of the sparse product. */
#include "tensor/ops/sparse.h"

#include "tensor/ops/rule.h"

static bool infer_sparse_matmul(Inference *inference)
{
    const Type *const *in = inference->inputs, *values = in[SPARSE_VALUES];
    if (!expect_rank(inference, values, "values", 1, 1) ||
        !expect_rank(inference, in[SPARSE_DENSE], "matrix", 2, 2))
        return false;
    const Shape *dense = &in[SPARSE_DENSE]->shape;
    Dim height = ((const SparseAttributes *)inference->attributes)->height;
    return expect_type(inference, in[SPARSE_DENSE], "matrix", values->dtype, *dense) &&
           expect_type(inference, in[SPARSE_ROWS], "rows", DTYPE_INT64, values->shape) &&
           expect_type(inference, in[SPARSE_COLUMNS], "columns", DTYPE_INT64, values->shape) &&
           rule_give(inference, values->dtype, SHAPE(height, dense->dims[1]));
}

const Op op_sparse_matmul = {
    "sparse_matmul",
    .version = 1,
    INPUTS(4, 4),
    ATTRIBUTES(SparseAttributes, FIELD(SparseAttributes, height, DIM)),
    .infer = infer_sparse_matmul,
};
