/* Which symbols have a size at each step of a graph that is being read. A symbol must mean one
 * size wherever it is used, since kernels trust it. */
#pragma once

#include "graph/graph.h"

typedef struct Scope {
    const struct Scope *outer; /* NULL for the model's own graph */
    int depth;
    Graph *graph;
    Values values; /* by their numbers in the file */
    Map symbols;   /* the names of those that its steps have bound so far */
} Scope;

/* Whether each symbol in `dim` has a size, from this scope or one around it. */
bool scope_can_compute(const Scope *scope, Dim dim);
/* Binds `dim` if it is a symbol that has no size yet, and says whether it was. */
bool scope_bind_if_new(Scope *scope, Dim dim);
