/* Compounds: tensors that are made of several dense ones. The language gives them the methods and
 * operators of any tensor, and lets the compound stand in for each row that is called with it. */
#pragma once

#include "lang/native.h"

/* The first member of what such an object points to. */
typedef struct {
    /* Does the work of `a->row`; or calls that, which refuses the compound if it wants a tensor. */
    Object (*stand_in)(Arguments *a);
} Compound;

extern const OpaqueClass sparse_class, nested_class;

/* NULL for any other object. */
static inline const Compound *compound_of(Object object)
{
    bool is_one = object.kind == OBJECT_OPAQUE &&
                  (object.opaque_class == &sparse_class || object.opaque_class == &nested_class);
    return is_one ? object.opaque : NULL;
}
