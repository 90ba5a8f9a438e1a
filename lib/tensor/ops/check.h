/* The op that stops a run in which a condition does not hold. */
#pragma once

#include "tensor/op.h"

typedef struct {
    const char *requirement; /* "x must be positive" */
} CheckAttributes;

/* (bools) -> the same, which must all be true. The error is the requirement, and the index of the
 * first that is not. Like any node, it runs only if its result is used.
 *
 * It is for a condition that the graph computes. What a kernel finds in the course of its own work,
 * such as an index out of range or a singular matrix, that kernel reports. */
extern const Op op_check;

typedef struct {
    char text[MAX_RANK * 24];
} IndexText;

/* "1, 0": the index of the item at this position in a row-major array of these sizes. */
IndexText index_text(int rank, const int64_t *sizes, int64_t position);
