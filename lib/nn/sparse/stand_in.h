/* The tables by which sparse and nested tensors stand in for the rows of dense ones. */
#pragma once

#include "lang/compound.h"
#include "nn/family.h"

/* What a compound does for the rows and layers of these names, which spaces separate and surround.
 */
typedef struct {
    const char *names;
    Object (*run)(Arguments *a);
} StandIn;

/* Runs the first that names the call, or else the call's own row. The table is ended by {0}. */
Object stand_in_by(Arguments *a, const StandIn *table);
/* Runs the row on a tensor of this shape and dtype, in place of its first argument. */
Object describe_as(Arguments *a, Shape shape, DType dtype);
