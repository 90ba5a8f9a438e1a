/* Recurrent cells and their gradients as formulas. */
#include "graph/recurrence.h"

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

static CellState advance_plain(Graph *g, CellKind kind, Value *input, Value *recurrent,
                               CellState before)
{
    Scalar function = kind == CELL_TANH ? SCALAR_TANH : SCALAR_RELU;
    return (CellState){graph_unary(g, function, graph_add(g, input, recurrent))};
}

static CellPulls retreat_plain(Graph *g, const CellRetreat *r)
{
    return (CellPulls){r->kind == CELL_TANH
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

static CellPulls retreat_gru(Graph *g, const CellRetreat *r)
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
    return (CellPulls){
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

static CellPulls retreat_lstm(Graph *g, const CellRetreat *r)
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
    return (CellPulls){graph_concat(g, -1, LSTM_GATES, pulls),
                       .cell = graph_mul(g, dc, gates[LSTM_FORGET])};
}

static const struct {
    CellState (*advance)(Graph *g, CellKind kind, Value *input, Value *recurrent, CellState before);
    CellPulls (*retreat)(Graph *g, const CellRetreat *r);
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

CellPulls graph_cell_retreat(Graph *g, const CellRetreat *retreat)
{
    return cells[retreat->kind].retreat(g, retreat);
}
