/* Gives a causal model a cache, so that each token costs only its own work. */
#pragma once

#include "graph/graph.h"

typedef struct {
    /* (tokens [1, count], past) -> the source's first output for those tokens, which follow the
     * `past` that earlier runs were given. A run with a `past` of 0 starts afresh. NULL if the
     * source mixes its positions in a way that no cache serves. */
    Graph *graph;
    /* If not, it takes masks to hide the future and the length not to matter, so try it. */
    bool is_proved;
    Place obstacle; /* where that mixing is */
} Cached;

/* `source` takes only tokens [1, time], and updates no slot. It is seen at the length `capacity`,
 * of at least 2, which no sequence may pass. The caches are new slots of `store`. */
Cached pass_cache(Arena *arena, const Graph *source, int64_t capacity, Store *store, Error *error);
