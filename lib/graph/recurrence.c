/* Recurrent cells and their gradients as formulas, and the recurrence ops as loops over those. */
#include "graph/recurrence.h"

#include "graph/control.h"
#include "graph/ops.h"

/* One of the pieces, each as wide as the hidden state, that lie along the last axis. */
static Value *gate_of(Graph *g, Value *gates, int gate, Dim width)
{
    return graph_narrow(g, gates, -1, dim_mul(dim_of(gate), width), width);
}

/* dy times the slope of tanh, or of the sigmoid, where it gives y. */
static Value *through_tanh(Graph *g, Value *dy, Value *y)
{
    return graph_mul(g, dy, graph_sub(g, graph_scalar(g, 1), graph_mul(g, y, y)));
}

static Value *through_sigmoid(Graph *g, Value *dy, Value *y)
{
    return graph_mul(g, dy, graph_mul(g, y, graph_sub(g, graph_scalar(g, 1), y)));
}

/* ---- The cells ---- */

/* One step, seen from behind. */
typedef struct {
    CellKind kind;
    CellState before, after;
    Value *dh, *dc; /* of the state after */
} Retreat;

/* The gradients that a step hands back. Those that its cell lacks are NULL. */
typedef struct {
    Value *gates, *recurrent; /* the hidden state's share of the gates, where that differs */
    Value *hidden, *cell;     /* of the state before, by any way but the weights */
} Pulls;

static CellState advance_plain(Graph *g, CellKind kind, Value *input, Value *recurrent,
                               CellState before)
{
    Scalar function = kind == CELL_TANH ? SCALAR_TANH : SCALAR_RELU;
    return (CellState){graph_unary(g, function, graph_add(g, input, recurrent))};
}

static Pulls retreat_plain(Graph *g, const Retreat *r)
{
    return (Pulls){r->kind == CELL_TANH
                       ? through_tanh(g, r->dh, r->after.hidden)
                       : graph_binary(g, SCALAR_RELU_GRADIENT, r->dh, r->after.hidden)};
}

/* n = tanh(input + r * recurrent), and h' = (1 - z) n + z h */
static CellState advance_gru(Graph *g, CellKind kind, Value *input, Value *recurrent,
                             CellState before)
{
    Dim width = value_dim(before.hidden, -1);
    Value *gates[MAX_GATES];
    for (int i = GRU_RESET; i <= GRU_UPDATE; i++) {
        Value *sum = graph_add(g, gate_of(g, input, i, width), gate_of(g, recurrent, i, width));
        gates[i] = graph_unary(g, SCALAR_SIGMOID, sum);
    }
    gates[GRU_BEFORE_RESET] = gate_of(g, recurrent, GRU_NEW, width);
    Value *sum = graph_multiply_add(g, gates[GRU_RESET], gates[GRU_BEFORE_RESET],
                                    gate_of(g, input, GRU_NEW, width));
    Value *fresh = gates[GRU_NEW] = graph_unary(g, SCALAR_TANH, sum);
    return (CellState){
        graph_multiply_add(g, graph_sub(g, before.hidden, fresh), gates[GRU_UPDATE], fresh),
        .saved = graph_concat(g, -1, MAX_GATES, gates)};
}

static Pulls retreat_gru(Graph *g, const Retreat *r)
{
    Value *gates[MAX_GATES];
    for (int i = 0; i < MAX_GATES; i++)
        gates[i] = gate_of(g, r->after.saved, i, value_dim(r->dh, -1));
    Value *kept = graph_mul(g, r->dh, gates[GRU_UPDATE]);
    Value *gap = graph_sub(g, r->before.hidden, gates[GRU_NEW]);
    Value *fresh = through_tanh(g, graph_sub(g, r->dh, kept), gates[GRU_NEW]);
    Value *update = through_sigmoid(g, graph_mul(g, r->dh, gap), gates[GRU_UPDATE]);
    Value *reset =
        through_sigmoid(g, graph_mul(g, fresh, gates[GRU_BEFORE_RESET]), gates[GRU_RESET]);
    return (Pulls){
        graph_concat(g, -1, VALUES(reset, update, fresh)),
        graph_concat(g, -1, VALUES(reset, update, graph_mul(g, fresh, gates[GRU_RESET]))), kept};
}

/* c' = f c + i g, and h' = o tanh(c') */
static CellState advance_lstm(Graph *g, CellKind kind, Value *input, Value *recurrent,
                              CellState before)
{
    Value *sums = graph_add(g, input, recurrent), *gates[LSTM_GATES];
    for (int i = 0; i < LSTM_GATES; i++)
        gates[i] = graph_unary(g, i == LSTM_CANDIDATE ? SCALAR_TANH : SCALAR_SIGMOID,
                               gate_of(g, sums, i, value_dim(before.cell, -1)));
    Value *cell = graph_multiply_add(g, gates[LSTM_FORGET], before.cell,
                                     graph_mul(g, gates[LSTM_INPUT], gates[LSTM_CANDIDATE]));
    return (CellState){graph_mul(g, gates[LSTM_OUTPUT], graph_unary(g, SCALAR_TANH, cell)), cell,
                       graph_concat(g, -1, LSTM_GATES, gates)};
}

static Pulls retreat_lstm(Graph *g, const Retreat *r)
{
    Value *gates[LSTM_GATES], *squashed = graph_unary(g, SCALAR_TANH, r->after.cell);
    for (int i = 0; i < LSTM_GATES; i++)
        gates[i] = gate_of(g, r->after.saved, i, value_dim(r->dh, -1));
    Value *dc =
        graph_add(g, r->dc, through_tanh(g, graph_mul(g, r->dh, gates[LSTM_OUTPUT]), squashed));
    Value *pulls[LSTM_GATES] = {
        [LSTM_INPUT] = graph_mul(g, dc, gates[LSTM_CANDIDATE]),
        [LSTM_FORGET] = graph_mul(g, dc, r->before.cell),
        [LSTM_CANDIDATE] = graph_mul(g, dc, gates[LSTM_INPUT]),
        [LSTM_OUTPUT] = graph_mul(g, r->dh, squashed),
    };
    for (int i = 0; i < LSTM_GATES; i++)
        pulls[i] = (i == LSTM_CANDIDATE ? through_tanh : through_sigmoid)(g, pulls[i], gates[i]);
    return (Pulls){graph_concat(g, -1, LSTM_GATES, pulls),
                   .cell = graph_mul(g, dc, gates[LSTM_FORGET])};
}

static const struct {
    CellState (*advance)(Graph *g, CellKind kind, Value *input, Value *recurrent, CellState before);
    Pulls (*retreat)(Graph *g, const Retreat *r);
} cells[] = {
    [CELL_TANH] = {advance_plain, retreat_plain},
    [CELL_RELU] = {advance_plain, retreat_plain},
    [CELL_GRU] = {advance_gru, retreat_gru},
    [CELL_LSTM] = {advance_lstm, retreat_lstm},
};

CellState graph_cell(Graph *g, CellKind kind, Value *input, Value *recurrent, CellState before)
{
    return cells[kind].advance(g, kind, input, recurrent, before);
}

/* ---- The ops ---- */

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
void decompose_recurrence(Graph *g, const Node *node, Value *const *in, Value **out)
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

void decompose_recurrence_steps(Graph *g, const Node *node, Value *const *in, Value **out)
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
    Retreat retreat = {loop->kind,
                       {in[H_BEFORE], in[C_BEFORE]},
                       {in[H_AFTER], in[C_AFTER], in[SAVED]},
                       in[DH],
                       in[DC]};
    Pulls pulls = cells[loop->kind].retreat(g, &retreat);
    Value *dh = graph_matmul(g, pulls.recurrent ? pulls.recurrent : pulls.gates, loop->weight);
    dh = graph_add(g, pulls.hidden ? graph_add(g, dh, pulls.hidden) : dh, in[DH_BEFORE]);
    Value *dc = pulls.cell ? graph_add(g, pulls.cell, in[DC_BEFORE]) : in[DC];
    return values_of(
        g, VALUES(dh, dc, pulls.gates, pulls.recurrent ? pulls.recurrent : no_columns(g, dh)));
}

void decompose_recurrence_steps_gradient(Graph *g, const Node *node, Value *const *in, Value **out)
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
