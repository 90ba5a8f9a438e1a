/* What index.c and index.cu share. */
#pragma once

#include "tensor/cuda/fault.h"
#include "tensor/cuda/loops.h"
#include "tensor/scalar.h"

/* x is [outer, size, width] and the rows are [outer, count, width]. The last axis counts units,
 * which are what one thread moves at once, and an item is a unit of the rows. */
typedef struct {
    void *x, *rows;
    const int64_t *indices;
    int64_t items, size, count, width;
    Extent by_count, by_width; /* these divide the numbers below MAX_SPAN */
    FaultSite site;
    /* For putting rows back: */
    const int64_t *order; /* sorts the indices, stably */
    Scalar function;      /* SCALAR_COUNT when rows replace what was there */
} Selection;
