/* Vectors that offsets divide into segments, as sparse and nested tensors both are. */
#pragma once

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
