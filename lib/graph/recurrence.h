/* Recurrent cells, spelt out. */
#pragma once

#include "graph/graph.h"

/* What one step gives. The cell is an LSTM's, and what is saved an LSTM's or a GRU's; otherwise
 * they are NULL. */
typedef struct {
    Value *hidden, *cell, *saved;
} CellState;

/* One step from `before`, given the input's share of the gates and the hidden state's. */
CellState graph_cell(Graph *g, CellKind kind, Value *input, Value *recurrent, CellState before);

/* One step, seen from behind. */
typedef struct {
    CellKind kind;
    CellState before, after;
    Value *dh, *dc; /* of the state after */
} CellRetreat;

/* The gradients that a step hands back. Those that its cell lacks are NULL. */
typedef struct {
    Value *gates, *recurrent; /* the hidden state's share of the gates, where that differs */
    Value *hidden, *cell;     /* of the state before, by any way but the weights */
} CellPulls;

CellPulls graph_cell_retreat(Graph *g, const CellRetreat *retreat);
