/* The recurrence ops, as loops over the formulas of their cells. */
#include "graph/recurrence.h"

#include "graph/control.h"
#include "graph/ops.h"
#include "graph/traits.h"

static int sequence_axis(const Node *node, int input, int axis)
{
    enum { X, H0 = 3, C0 };
    return axis != 1 ? WHOLE : input == X ? 1 : input == H0 || input == C0 ? 0 : WHOLE;
}

/* A weight's, at each step and sample of a sequence [t, n, ...]. */
static double sequence_products(const Value *sequence, const Value *weight,
                                const Bindings *bindings)
{
    return bound_count(weight, bindings) *
           bound_size(shape_product(&sequence->type.shape, 0, 2), bindings);
}

static double recurrence_products(const Node *node, const Bindings *bindings)
{
    return sequence_products(node->inputs[0], node->inputs[1], bindings) +
           sequence_products(node->inputs[0], node->inputs[2], bindings);
}

static double steps_products(const Node *node, const Bindings *bindings)
{
    return sequence_products(node->inputs[0], node->inputs[3], bindings);
}

static double steps_gradient_products(const Node *node, const Bindings *bindings)
{
    return sequence_products(node->outputs[0], node->inputs[5], bindings);
}

/* ---- Decompositions ---- */

static CellKind kind_of(const Node *node)
{
    return ((const RecurrenceAttributes *)node->attributes)->cell;
}

/* Stands for what a cell lacks. */
static Value *no_columns(Graph *g, const Value *like)
{
    Shape shape = like->type.shape;
    shape.dims[shape.rank - 1] = dim_of(0);
    return graph_full(g, shape, like->type.dtype, 0);
}

static Values values_of(Graph *g, int count, Value *const *items)
{
    return (Values){arena_copy(g->arena, items, (size_t)count * sizeof *items), count, count};
}

/* The inputs' share of every step is one large product. It takes both biases, except in a GRU,
 * whose reset gate comes between them. */
DECOMPOSITION(recurrence)
{
    Value *bias = in[5], *recurrent_bias = kind_of(node) == CELL_GRU ? in[6] : NULL;
    if (bias && !recurrent_bias)
        bias = graph_add(g, bias, in[6]);
    Value *gates = graph_linear(g, in[0], in[1], bias);
    Value *cell = in[4] ? in[4] : no_columns(g, in[3]);
    const Node *steps = graph_node(g, &op_recurrence_steps, node->attributes,
                                   VALUES(gates, in[3], cell, in[2], recurrent_bias));
    Dim length = value_dim(in[0], 0);
    out[0] = graph_narrow(g, steps->outputs[0], 0, dim_of(1), length);
    for (int i = 1; i < node->output_count; i++)
        out[i] = graph_select(g, steps->outputs[i - 1], 0, length);
}

typedef struct {
    CellKind kind;
    Value *weight, *bias;
} Loop;

/* (h, c, input gates) -> (h, c, and to be stacked h, c, saved) */
static Values step_forward(Graph *g, Value *const *in, void *context)
{
    const Loop *loop = context;
    CellState next =
        graph_cell(g, loop->kind, in[2], graph_linear(g, in[0], loop->weight, loop->bias),
                   (CellState){in[0], in[1]});
    Value *cell = next.cell ? next.cell : in[1];
    return values_of(g,
                     VALUES(next.hidden, cell, next.hidden, cell, next.saved ? next.saved : cell));
}

DECOMPOSITION(recurrence_steps)
{
    Scan scan = {value_dim(in[0], 0), values_of(g, 2, in + 1), values_of(g, 1, in)};
    Value **stacks =
        graph_scan(g, scan, step_forward, &(Loop){kind_of(node), in[3], in[4]}).items + 2;
    for (int i = 0; i < 2; i++)
        out[i] = graph_concat(g, 0, VALUES(graph_unsqueeze(g, in[1 + i], 0), stacks[i]));
    out[2] = stacks[2];
}

/* What the backward loop reads at each step, after the two gradients that it carries. */
enum { DH, DC, DH_BEFORE, DC_BEFORE, H_BEFORE, C_BEFORE, H_AFTER, C_AFTER, SAVED };

/* -> (dh, dc, and to be stacked dgates, drecurrent) */
static Values step_backward(Graph *g, Value *const *in, void *context)
{
    const Loop *loop = context;
    CellRetreat retreat = {loop->kind,
                           {in[H_BEFORE], in[C_BEFORE]},
                           {in[H_AFTER], in[C_AFTER], in[SAVED]},
                           in[DH],
                           in[DC]};
    CellPulls pulls = graph_cell_retreat(g, &retreat);
    Value *dh = graph_matmul(g, pulls.recurrent ? pulls.recurrent : pulls.gates, loop->weight);
    dh = graph_add(g, pulls.hidden ? graph_add(g, dh, pulls.hidden) : dh, in[DH_BEFORE]);
    Value *dc = pulls.cell ? graph_add(g, pulls.cell, in[DC_BEFORE]) : in[DC];
    return values_of(
        g, VALUES(dh, dc, pulls.gates, pulls.recurrent ? pulls.recurrent : no_columns(g, dh)));
}

DECOMPOSITION(recurrence_steps_gradient)
{
    Scan scan = {value_dim(in[4], 0), .reverse = true};
    for (int i = 0; i < 2; i++)
        LIST_PUSH(g->arena, &scan.carries, graph_select(g, in[i], 0, scan.length));
    for (int i = 0; i < 4; i++)
        LIST_PUSH(g->arena, &scan.sequences, graph_narrow(g, in[i], 0, dim_of(0), scan.length));
    for (int i = 2; i < 4; i++)
        LIST_PUSH(g->arena, &scan.sequences, graph_narrow(g, in[i], 0, dim_of(1), scan.length));
    LIST_PUSH(g->arena, &scan.sequences, in[4]);
    Value **results = graph_scan(g, scan, step_backward, &(Loop){kind_of(node), in[5]}).items;
    out[0] = results[2];
    out[1] = results[0];
    out[2] = results[1];
    out[3] = results[3];
}

const Traits recurrence_traits[] = {
    {&op_recurrence, sequence_axis, .products = recurrence_products, .decomposition = recurrence},
    {&op_recurrence_steps, .products = steps_products, .decomposition = recurrence_steps},
    {&op_recurrence_steps_gradient, .products = steps_gradient_products,
     .decomposition = recurrence_steps_gradient},
    {0},
};
