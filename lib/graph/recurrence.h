/* Recurrent cells, spelt out. */
#pragma once

#include "graph/decompose.h"

/* What one step gives. The cell is an LSTM's, and what is saved an LSTM's or a GRU's; otherwise
 * they are NULL. */
typedef struct {
    Value *hidden, *cell, *saved;
} CellState;

/* One step from `before`, given the input's share of the gates and the hidden state's. */
CellState graph_cell(Graph *g, CellKind kind, Value *input, Value *recurrent, CellState before);

Decomposition decompose_recurrence, decompose_recurrence_steps, decompose_recurrence_steps_gradient;
