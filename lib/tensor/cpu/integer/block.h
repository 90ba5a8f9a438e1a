/* The inner steps of an integer product: a block of sums, and what they are turned into. */
#pragma once

#include "tensor/cpu/integer/lanes.h"
#include "tensor/cpu/kernels/tile.h"

enum { BLOCK_ROWS = 60, BLOCK_COLUMNS = 64 };

/* sums[row][column] = the sum over the runs, and over the quads of each, of their dot products with
 * the next quads of the column. */
typedef struct {
    const uint8_t *a;
    const int32_t *b; /* the panel of the first column */
    /* Where each row starts in a and in the result; and in `b`, the number of its zero point. */
    Offsets rows[BLOCK_ROWS];
    int row_count, columns;
    const int64_t *runs; /* where each starts in a row */
    int64_t run_count, quads, panel_stride;
    bool is_diagonal; /* each column has a byte of its own in a run, and these are adjacent */
    Lookahead ahead;
    _Alignas(VECTOR_BYTES) int32_t sums[BLOCK_ROWS][BLOCK_COLUMNS];
} Block;

#define block_sum NAMED(block_sum)
#define block_finish NAMED(block_finish)

/* It reads whole quads of a, or for a diagonal whole vectors. */
void block_sum(Block *block);
/* Writes the results of a call, from this one of all its columns on. */
void block_finish(const Block *block, const Call *call, int64_t column);
