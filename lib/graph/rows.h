/* Proves that a graph treats each row of a batch alone. */
#pragma once

#include "graph/graph.h"

/* Whether every input and output starts with the same free dimension, and each row of an output
 * depends on nothing but that row of the inputs: not on other rows, their number, its own place
 * among them, or chance. It is false for whatever cannot be proved. */
bool graph_keeps_rows_apart(const Graph *g);
