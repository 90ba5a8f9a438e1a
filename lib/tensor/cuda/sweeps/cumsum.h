/* What cumsum.c and cumsum.cu share. */
#pragma once

#include <stdint.h>

enum {
    CUMSUM_THREADS = 256,
    CUMSUM_LANES = 32,   /* the most threads that share a piece */
    CUMSUM_RUN = 4,      /* the neighbouring elements that a thread takes at a time */
    CUMSUM_PIECE = 1024, /* rows are cut into pieces of this length */
};

typedef struct {
    const void *x;
    void *y; /* NULL when only the totals are wanted */
    /* [rows, pieces] of double or int64_t. Without y, each piece's sum is written here. With y, it
     * holds their running sums, unless a row is one piece. */
    void *totals;
    int64_t rows, length, pieces;
    int lanes; /* the threads that share a piece; a power of two */
} Cumsum;
