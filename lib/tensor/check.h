/* The op that stops a run in which a condition does not hold. */
#pragma once

#include "tensor/op.h"

/* (bools) -> the same, which must all be true. The error gives the index of the first that is not,
 * after the name of the place's callee, which says what was required. Like any node, it runs only
 * if its result is used. */
extern const Op op_check;

typedef struct {
    char text[MAX_RANK * 24];
} IndexText;

/* "1, 0": the index of the item at this position in a row-major array of these sizes. */
IndexText index_text(int rank, const int64_t *sizes, int64_t position);
