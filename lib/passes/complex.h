/* The pass that leaves a graph complex only at its ends. */
#pragma once

#include "graph/graph.h"

/* Gives `source` itself if it has no complex value. */
const Graph *pass_dissolve_complex(Arena *arena, const Graph *source, Error *error);
