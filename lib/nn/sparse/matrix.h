/* Sparse matrices. Whatever its layout, one is held as a row, a column and a value for each entry.
 */
#pragma once

#include "nn/sparse/segments.h"
#include "nn/sparse/sparse.h"
#include "nn/sparse/stand_in.h"

/* A matrix in the current graph. CSR has its entries in the order of rows, and CSC of columns. */
typedef struct {
    SparseLayout layout;
    bool is_coalesced; /* sorted by row and then by column, or for CSC the other way, with no
                          repeats */
    Dim sizes[2];
    Value *indices[2], *values;
} Entries;

bool is_sparse(Object object);
/* After an error, a harmless one. */
Entries sparse_of(Arguments *a, Object object);
Object give_sparse(Arguments *a, Entries matrix);

Entries sparse_transposed(Entries matrix);
/* Sorted for this layout, with repeats summed. */
Entries sparse_coalesced(Arguments *a, Entries matrix, SparseLayout layout);
Value *sparse_dense(Graph *g, const Entries *matrix);

/* The Compound's callback. */
Object sparse_stand_in(Arguments *a);
