/* The derivatives of casts, reductions and the ops that move elements. */
#include "autograd/rules.h"
#include "graph/complex.h"
#include "tensor/ops/complex.h"

static void backward_cast(const Backward *b)
{
    b->dx[0] = graph_cast(b->g, b->dy[0], b->in[0]->type.dtype);
}

static void backward_view_as(const Backward *b)
{
    b->dx[0] =
        (value_is_complex(b->dy[0]) ? graph_view_as_real : graph_view_as_complex)(b->g, b->dy[0]);
}

/* For each factor, the product of the others; dividing would fail at a zero. */
static Value *product_of_others(Graph *g, Value *x, Ints axes)
{
    Value *is_zero = graph_unary(g, SCALAR_NOT, x);
    Value *factors = graph_where(g, is_zero, graph_scalar(g, 1), x);
    Value *other_zeros = graph_sub(g, graph_sum(g, is_zero, axes, KEEP_DIMS), is_zero);
    Value *others = graph_div(g, graph_reduce(g, SCALAR_MUL, factors, axes, KEEP_DIMS), factors);
    return graph_where(g, graph_unary(g, SCALAR_NOT, other_zeros), others, graph_scalar(g, 0));
}

static void backward_reduce(const Backward *b)
{
    Graph *g = b->g;
    const ReduceAttributes *reduce = b->node->attributes;
    Value *x = b->in[0], *dy = b->dy[0];
    if (reduce->function == SCALAR_ADD) {
        b->dx[0] = graph_expand(g, dy, x->type.shape);
    } else if (reduce->function == SCALAR_MUL) {
        b->dx[0] = graph_mul(g, dy, product_of_others(g, x, reduce->axes));
    } else {
        Value *won =
            graph_cast(g, graph_binary(g, SCALAR_EQUAL, x, b->node->outputs[0]), x->type.dtype);
        b->dx[0] = graph_mul(g, won, graph_div(g, dy, graph_sum(g, won, reduce->axes, KEEP_DIMS)));
    }
}

static void backward_cumsum(const Backward *b)
{
    b->dx[0] = graph_flip(b->g, graph_cumsum(b->g, graph_flip(b->g, b->dy[0], -1), -1), -1);
}

static void backward_reshape(const Backward *b)
{
    b->dx[0] = graph_reshape(b->g, b->dy[0], b->in[0]->type.shape);
}

static void backward_expand(const Backward *b)
{
    b->dx[0] = graph_sum_to(b->g, b->dy[0], &b->in[0]->type.shape);
}

static void backward_permute(const Backward *b)
{
    const PermuteAttributes *permute = b->node->attributes;
    b->dx[0] = graph_unpermute(b->g, b->dy[0], permute->order);
}

static void backward_concat(const Backward *b)
{
    int axis = (int)((const AxisAttributes *)b->node->attributes)->axis;
    Dim start = dim_of(0);
    for (int i = 0; i < b->node->input_count; i++) {
        b->dx[i] = graph_narrow(b->g, b->dy[0], axis, start, value_dim(b->in[i], axis));
        start = dim_add(start, value_dim(b->in[i], axis));
    }
}

const Rule shape_rules[] = {
    {&op_cast, backward_cast, 1},
    {&op_view_as_real, backward_view_as, 1},
    {&op_view_as_complex, backward_view_as, 1},
    {&op_reduce, backward_reduce, 1},
    {&op_reshape, backward_reshape, 1},
    {&op_expand, backward_expand, 1},
    {&op_permute, backward_permute, 1},
    {&op_concat, backward_concat, 1},
    {&op_cumsum, backward_cumsum, 1},
    {0},
};
