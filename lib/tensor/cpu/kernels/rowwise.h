/* The frame of the matmuls that read a weight where it is stored, a row for each column of the
 * result. They need no packing, so a large model starts at once and has no second copy. */
#pragma once

#include "tensor/cpu/kernels/vector.h"
#include "tensor/cpu/nest.h"

enum { ROWWISE_COLUMNS = 4 };

/* For some rows and WIDTH columns, sums whose lanes have yet to be added up. */
typedef Vector RowSums[TILE_ROWS][WIDTH];

typedef struct Rowwise Rowwise;
typedef void RowwiseTile(RowSums sums, const Rowwise *product, int64_t row, Span columns);

/* The call's inputs begin as ProductInput has them. */
struct Rowwise {
    const Call *call;
    int64_t rows, columns, depth;
    uintptr_t ahead; /* the bytes from a weight to one in a later tile, which is to be prefetched */
    RowwiseTile *one, *tall; /* for one row, and for `height` */
    int height;
};

#define rowwise_of NAMED(rowwise_of)
#define rowwise_run NAMED(rowwise_run)

/* With no tiles. */
Rowwise rowwise_of(const Call *call);
void rowwise_run(const Rowwise *product);
