/* Chooses the levels that weights and inputs are rounded to. */
#pragma once

#include "graph/quantized.h"

/* How a weight is stored: symmetric about zero, with a scale for each row or each group in one. */
typedef struct {
    int bits;      /* 8 or 4; 0 for floats */
    int64_t group; /* 0 for a whole row, which four bits never have */
} Scheme;

enum { USUAL_GROUP = 32 };

typedef struct {
    Value *bytes;
    Value *scale; /* of groups it is bfloat16, which has float32's range at half the size */
} RoundedWeight;

/* `rows` is float32 [rows, ...]. Grouped bytes come as a matrix. */
RoundedWeight weight_round(Graph *g, Value *rows, Scheme scheme);
/* Gives float32 of this shape back. */
Value *weight_restore(Graph *g, RoundedWeight weight, Scheme scheme, Shape shape);

/* The numbers that were seen. It starts as {0}, since zero must have a level of its own. */
typedef struct {
    double low, high;
} Range;

/* These give float32 `x` back after rounding it to uint8: across a range, or else across the range
 * of each of its own rows. So a sample's result never depends on the rest of its batch. */
Value *round_across(Graph *g, Value *x, Range range);
Value *round_each_sample(Graph *g, Value *x);
Value *round_each_row(Graph *g, Value *x);
