/* Every built-in op. */
#pragma once

#include "graph/graph.h"

/* Ended by NULL. */
extern const Op *const all_ops[];
/* Among those and the custom ones; NULL when no op has that name. */
const Op *op_find(const char *name);
