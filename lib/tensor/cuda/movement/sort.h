/* What sort.c and sort.cu share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { SORT_TILE = 512 }; /* the entries that one block sorts, and its threads */

typedef struct {
    uint64_t *keys; /* these compare as the elements should */
    int64_t *positions;
} SortEntries;

typedef struct {
    const void *x;
    SortEntries sorted;
    int64_t rows, length;
    int64_t pitch; /* threads to a row: a power of two, or a multiple of the tile */
    bool descending;
} SortTiles;

typedef struct {
    SortEntries from, to;
    int64_t count, length;
    int64_t width; /* of the runs that are sorted already; a power of two */
} SortMerge;
