/* Every op that a graph may hold before the passes. */
#pragma once

#include "graph/graph.h"

/* Ended by NULL. */
extern const Op *const all_ops[];
/* NULL when no op has that name. */
const Op *op_find(const char *name);
