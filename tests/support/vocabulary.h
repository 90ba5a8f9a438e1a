/* Helpers for the tests of PyTorch's vocabulary. */
#pragma once

#include "nn/nn.h"
#include "runtime/runtime.h"

typedef struct {
    Store *store;
    Interpreter *in;
    Context *context;
} Workbench;

/* An interpreter that knows the vocabulary, in the test's arena. */
Workbench workbench_new(void);

/* Traces a case of tests/data/nn/, in training mode, into a new graph whose outputs are
 * the case's tensors. Its one input is `s`. */
Graph *trace_case(const Workbench *bench, const char *source);
/* Gives slots their first contents and runs such a graph. */
Tensor *run_case(const Workbench *bench, const Graph *g);
