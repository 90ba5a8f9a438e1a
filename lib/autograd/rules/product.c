/* The derivatives of matmul, attention and recurrence. */
#include "autograd/rules.h"

/* a^T b, summed over all the axes but the last. */
static Value *sum_of_outer_products(Graph *g, Value *a, Value *b)
{
    return graph_matmul(g, graph_transpose(g, graph_flatten(g, a, 0, -2), 0, 1),
                        graph_flatten(g, b, 0, -2));
}

static void backward_matmul(const Backward *b)
{
    Graph *g = b->g;
    Value *x = b->in[0], *weight = b->in[1], *dy = b->dy[0];
    b->dx[0] = graph_matmul(g, dy, graph_transpose(g, weight, -1, -2));
    if (value_rank(weight) > 2)
        b->dx[1] = graph_matmul(g, graph_transpose(g, x, -1, -2), dy);
    else if (value_made_by(weight, &op_permute)) /* so that it comes out as the weight is stored */
        b->dx[1] = graph_transpose(g, sum_of_outer_products(g, dy, x), 0, 1);
    else
        b->dx[1] = sum_of_outer_products(g, x, dy);
}

static void backward_attention(const Backward *b)
{
    Value *const *in = b->in, *const *out = b->node->outputs;
    backward_delegate(b, &op_attention_gradient,
                      VALUES(b->dy[0], in[0], in[1], in[2], out[0], out[1], in[3]));
}

static void backward_recurrence_steps(const Backward *b)
{
    Graph *g = b->g;
    Value *const *out = b->node->outputs;
    backward_delegate(b, &op_recurrence_steps_gradient,
                      VALUES(b->dy[0], b->dy[1], out[0], out[1], out[2], b->in[3]));
    bool is_gru = ((const RecurrenceAttributes *)b->node->attributes)->cell == CELL_GRU;
    Value *drecurrent = b->dx[is_gru ? 3 : 0];
    Value *earlier = graph_narrow(g, out[0], 0, dim_of(0), value_dim(b->in[0], 0));
    b->dx[3] = sum_of_outer_products(g, drecurrent, earlier);
    b->dx[4] = graph_sum(g, drecurrent, INTS(0, 1), DROP_DIMS);
}

const Rule product_rules[] = {
    {&op_matmul, backward_matmul, 1},
    {&op_attention, backward_attention, 1},
    {&op_recurrence_steps, backward_recurrence_steps, 2},
    {0},
};
