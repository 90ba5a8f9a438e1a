/* The ops that passes make for running a few rows at a time through large weights. They are never
 * stored or differentiated. `past`, an int64 scalar, counts the positions that are cached. */
#pragma once

#include "tensor/ops/lowered.h"

/* (cache, rows, past), with AxisAttributes -> the cache, with the rows put in from `past` on. */
extern const Op op_cache_rows;

typedef enum {
    CACHED_QUERY, /* [n, h, l, e], for the positions from `past` on */
    CACHED_KEY,   /* [n, a divisor of h, capacity, e]; the first past + l count */
    CACHED_VALUE, /**/
    CACHED_MASK,  /* [n, h, l, capacity]; may be absent */
    CACHED_PAST,
    CACHED_INPUT_COUNT,
} CachedInput;

/* op_attention over a cache. Neighbouring heads may share their keys and values. */
extern const Op op_cached_attention;

/* A matmul that reads each result's weights where they are stored. Its inputs are the first four of
 * ProductInput: the weight is [n, k], of float32 or bfloat16, and the others are float32. */
extern const Op op_rowwise_matmul;
