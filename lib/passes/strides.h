/* Symbolic strides: where a value's elements lie, before its sizes are known. */
#pragma once

#include "graph/graph.h"
#include "tensor/device.h"

/* In elements. The stride of an axis of size 1 means nothing. */
typedef struct {
    const Value *base; /* the value that owns the memory: itself, unless it is a view */
    Dim offset;
    Dim strides[MAX_RANK];
} Placement;

/* The axes of a tensor of `rank` dimensions, outermost first, as `layout` orders them. Where the
 * layout leaves that open they follow `model`, a value of that rank, if it is not NULL. */
Ints layout_order(Layout layout, int rank, const Value *model, const Placement *model_placement);

/* A value in memory of its own, with no gaps. */
Placement place_densely(const Value *value, Ints order);

/* The result of a view whose input lies at `input`. Fails if no strides can express it. */
bool place_view(const Node *view, const Placement *input, Placement *result);

bool placement_suits(const Value *value, const Placement *placement, Layout layout);
/* Whether two values of one shape have their elements at the same offsets from their bases. */
bool placements_match(const Value *a, const Placement *at_a, const Value *b, const Placement *at_b);
