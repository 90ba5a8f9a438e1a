/* Builds, traces and runs small models that are given as text. Errors go to the fixture's. */
#pragma once

#include "lang/interpreter.h"

typedef struct {
    Interpreter *in;
    Module *model; /* NULL if building failed */
} Built;

/* The text's first line is line 1 of a.ini. It gains the input `x = float32[batch, 3]`. */
Built build_model(const char *text);
/* A graph that the caller has yet to end the trace of, and its input. */
Graph *begin_model_trace(Built built, Mode mode, Object *x);
Graph *trace_model(Built built, Mode mode);
/* Runs a traced graph on [[1, 2, 3], [4, 5, 6]], after any initialiser. It gives the elements of
 * the outputs, as in "1 2.5 | 0"; "" on error. */
const char *run_model(Built built, const Graph *g);
