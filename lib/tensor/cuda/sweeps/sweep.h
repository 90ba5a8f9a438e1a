/* How the threads of a grid share out a matrix, to sum along its rows or down its columns. The host
 * decides (sweep_plan.h) and kernels follow (sweep.cuh). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    SWEEP_PACK_BYTES = 16,
    SWEEP_BATCH = 4,    /* packs that a thread loads before it uses the first */
    SHARED_BLOCK = 128, /* threads of a block that has several teams */
    LARGEST_TEAM = 512,
    COLUMN_BLOCK = 256,     /* at most */
    RESIDENT_THREADS = 768, /* As a launch bound, it lets one processor hold this many. */
};

/* Each row has a team of threads: a power of two within a warp, or else a whole block. */
typedef struct {
    int64_t rows, length;
    int size;
    bool wide; /* every row is a whole number of aligned packs */
} Teams;

/* A block has `across` neighbouring packs, a tile, and its other threads stand below those. The
 * rows are dealt out to `chunks` blocks, each of which leaves a partial result. */
typedef struct {
    int64_t rows, columns, tiles;
    int across, chunks;
    bool wide;
} Columns;

/* The second stage: merges the rows of partial results in a fixed order. */
typedef struct {
    Columns columns;
    const void *partials;
    void *results[2];
    int function; /* of a reduction */
} MergeParameters;
