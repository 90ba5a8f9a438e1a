/* What attention's kernels are launched with. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    ATTENTION_THREADS = 128,
    ATTENTION_ALIGNMENT = 16, /* bytes that one instruction moves */
    /* On ordinary arithmetic tiles are square, and a side holds this many bytes of accumulators. */
    ATTENTION_SIDE_BYTES = 256,
    /* On tensor cores a head is padded to one of two widths, and a block owns this many rows. */
    ATTENTION_NARROW = 64,
    ATTENTION_BROAD = 128,
    ATTENTION_SHORT = 64,
    ATTENTION_TALL = 128,
};

/* A tensor [n, h, rows, columns] whose columns have stride 1. */
typedef struct {
    void *data;
    int64_t sample_stride, head_stride, row_stride;
    int rows, columns;
} HeadMatrices;

typedef struct {
    HeadMatrices q, k, v, mask, y, dy, dq, dk, dv; /* an absent mask has no data */
    /* One accumulator a query, densely. The kernel for dq leaves the sums of dy * y in `levels`. */
    void *logsumexp, *levels;
    double scale;
    int heads, heads_per_sample;
    int tiles, slices; /* into which blocks cut the rows and the columns of a head's result */
    bool causal;
    bool aligned; /* every row but the mask's starts and ends at a multiple of the alignment */
} AttentionParameters;
