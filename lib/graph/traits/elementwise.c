/* The ops that work on each element, or on each row or signal of them. */
#include "graph/ops.h"
#include "graph/traits.h"
#include "tensor/ops/check.h"
#include "tensor/ops/complex.h"
#include "tensor/ops/fourier.h"

static int broadcast_axis(const Node *node, int input, int axis)
{
    const Value *x = node->inputs[input];
    int from_end = axis - value_rank(node->outputs[0]);
    return dim_is(value_dim(x, from_end), 1) ? WHOLE : from_end + value_rank(x);
}

static int number_axis(const Node *node, int input, int axis)
{
    return axis < value_rank(node->inputs[input]) ? axis : WHOLE;
}

static int signal_axis(const Node *node, int input, int axis)
{
    return axis < value_rank(node->outputs[0]) - 2 ? axis : WHOLE;
}

static int unreduced_axis(const Node *node, int input, int axis)
{
    return dim_is(value_dim(node->outputs[0], axis), 1) ? WHOLE : axis;
}

/* For ONNX, which has no such operator. Where it fails, it asks for a second element of a vector
 * that has one. */
DECOMPOSITION(check)
{
    Value *fails = graph_cast(g, graph_unary(g, SCALAR_NOT, in[0]), DTYPE_INT64);
    out[0] = graph_index_select(g, graph_full(g, SHAPE(dim_of(1)), DTYPE_BOOL, 1), 0, fails);
}

const Traits elementwise_traits[] = {
    {&op_elementwise, broadcast_axis},
    {&op_cast, broadcast_axis},
    {&op_detach, broadcast_axis},
    {&op_expand, broadcast_axis},
    {&op_check, broadcast_axis, .decomposition = check},
    {&op_view_as_real, number_axis},
    {&op_view_as_complex, number_axis},
    {&op_reduce, unreduced_axis},
    {&op_argsort, row_axis},
    {&op_cumsum, row_axis},
    {&op_fft, signal_axis},
    {0},
};
