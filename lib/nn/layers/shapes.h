/* A test of shapes that several layers make. */
#pragma once

#include "nn/family.h"

/* Whether they are provably unequal. */
static inline bool shapes_differ(const Shape *a, const Shape *b)
{
    bool differ = a->rank != b->rank;
    for (int axis = 0; !differ && axis < a->rank; axis++)
        differ = dims_differ(a->dims[axis], b->dims[axis]);
    return differ;
}
