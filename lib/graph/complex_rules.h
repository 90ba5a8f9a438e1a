/* How the builder spells ops on complex values. Users of them need only complex.h. */
#pragma once

#include "graph/complex.h"
#include "graph/control.h"
#include "tensor/ops/complex.h"

/* Such an op takes complex values as they are. */
static inline bool op_only_moves(const Op *op)
{
    return op->is_view || op == &op_index_select || op == &op_view_as_real || op == &op_cond ||
           op == &op_scan;
}

/* The node's result, built of ops on the parts; or NULL if the node can stand as it is. */
Value *complex_spelling(Graph *g, const Node *node);
/* A scalar function of operands of one complex dtype. */
Value *complex_map(Graph *g, Scalar function, Value *const *operands);
/* Records that the function or op of this name has no complex form. */
Value *complex_refuse(Graph *g, const char *name);
