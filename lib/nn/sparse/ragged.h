/* Nested tensors in the jagged layout: sequences of unequal lengths, laid end to end. */
#pragma once

#include "nn/sparse/segments.h"

/* One in the current graph. */
typedef struct {
    Value *values;  /* it has the nested tensor's axes but for the first */
    Value *offsets; /* [batch + 1]: where each sequence starts, and the last ends */
    int axis;       /* of `values`, along which the sequences lie */
} Ragged;

/* scaled_dot_product_attention of each sequence alone, on values [heads, total, features]. It reads
 * the call's options, and gives the result's values. */
Value *attend_ragged(Arguments *a, const Ragged *q, const Ragged *k, const Ragged *v);
