/* What sparse and nested tensors share: vectors that offsets divide into segments, sizes that
 * depend on data, and the tables by which each stands in for dense rows. */
#pragma once

#include "lang/compound.h"
#include "nn/family.h"
#include "nn/formulas.h"

/* The size that an integer scalar holds: a number while constructing, and else a new free size. */
Dim size_held(Arguments *a, Value *count);
/* The positions at which a vector of bools holds. */
Value *true_positions(Arguments *a, Value *mask);

/* 0, and then the running sum. */
Value *offsets_of(Graph *g, Value *lengths);
/* A vector of offsets, once the run has checked that they rise from 0 to `total`. */
Value *arg_offsets(Arguments *a, const char *name, Dim total);
/* The segment that each of the `total` positions lies in. */
Value *segment_owners(Graph *g, Value *offsets, Dim total);

/* What a compound does for the rows and layers of these names, which spaces separate and surround.
 */
typedef struct {
    const char *names;
    Object (*run)(Arguments *a);
} StandIn;

/* Runs the first that names the call, or else the call's own row. The table is ended by {0}. */
Object stand_in_by(Arguments *a, const StandIn *table);
/* The same call with a copy of its arguments, which may be replaced. */
Arguments call_copy(const Arguments *a);
/* Runs the row on a tensor of this shape and dtype, in place of its first argument. */
Object describe_as(Arguments *a, Shape shape, DType dtype);
