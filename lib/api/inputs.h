/* A caller's tensors, as a run needs them. */
#pragma once

#include "api/dlpack.h"

/* Memory for a copy of one tensor after another, which keeps the largest size asked of it. */
typedef struct {
    Arena *arena;
    void *data;
    size_t size;
} Staging;

Staging *stagings_new(Arena *arena, int count);
/* Replaces a view with a contiguous copy. */
bool staging_copy(Staging *staging, Tensor *tensor, Error *error);

/* Takes a caller's tensors for a graph's inputs, and checks that they fit. Each becomes a
 * contiguous tensor, in its staging if need be. */
bool take_inputs(const Graph *graph, const TchTensor *given, int count, Staging *stagings,
                 Tensor *inputs, Error *error);
