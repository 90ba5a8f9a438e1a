/* What the functions that work along an axis share: reductions, sorts, scans and contractions. */
#pragma once

#include "graph/control.h"
#include "nn/family.h"
#include "nn/formulas.h"

/* ---- Formulas ---- */

/* The first position of the maximum or the minimum, or of a NaN. The axis stays. */
Value *extreme_position(Graph *g, Scalar extreme, Value *x, int axis);

/* The elements whose positions along two equally long axes agree, along a new last axis. */
Value *diagonal_of_square(Graph *g, Value *x, int first, int second);

/* torch.searchsorted */
Value *search_sorted(Graph *g, Value *sorted, Value *values, bool right);

/* ---- Arguments and results ---- */

static inline KeepDims arg_keep(Arguments *a)
{
    return arg_bool(a, "keepdim") ? KEEP_DIMS : DROP_DIMS;
}

/* An input with the axis to work along. A scalar has become a vector, and so has any input of a
 * call without a "dim". */
typedef struct {
    Value *x;
    int axis;
    Dim length;
} Along;

static inline Along arg_along(Arguments *a, Value *x)
{
    int axis = arg_given(a, "dim") ? arg_axis(a, "dim", x) : 0;
    if (!arg_given(a, "dim") || !value_rank(x))
        x = flattened(a->g, x);
    return (Along){x, axis, value_dim(x, axis)};
}

/* Undoes arg_along for a result that still has the axis. */
static inline Object give_along(Arguments *a, Value *y)
{
    if (!arg_given(a, "dim"))
        return refuse(a, "dim must be an int, not None");
    bool was_scalar = !value_rank(arg_tensor(a, "input"));
    return give(a, was_scalar ? graph_reshape(a->g, y, (Shape){0}) : y);
}

/* The shape that reducing the "input" along "dim" leaves, by "keepdim". */
static inline Shape reduced_shape(Arguments *a)
{
    const Value *x = arg_tensor(a, "input");
    Shape shape = {0};
    for (int axis = 0; axis < value_rank(x); axis++) {
        if (arg_given(a, "dim") && axis != arg_axis(a, "dim", x))
            shape.dims[shape.rank++] = value_dim(x, axis);
        else if (arg_keep(a) == KEEP_DIMS)
            shape.dims[shape.rank++] = dim_of(1);
    }
    return shape;
}

/* Undoes arg_along for a result that has one position along the axis. */
static inline Object give_reduced(Arguments *a, Value *y)
{
    return give(a, graph_reshape(a->g, y, reduced_shape(a)));
}

/* The values at these indices, and the indices, each passed through `finish`. */
static inline Object give_picked(Arguments *a, Along along, Value *indices,
                                 Object (*finish)(Arguments *, Value *))
{
    static const char *const fields[] = {"values", "indices", NULL};
    Object values = finish(a, gather(a->g, along.x, along.axis, indices));
    return object_named_tuple(a->in, fields, OBJECTS(values, finish(a, indices)));
}
