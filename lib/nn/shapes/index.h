/* What the families of indexing and of shapes share. */
#pragma once

#include "nn/family.h"
#include "nn/formulas.h"

/* ---- shape.c ---- */

/* The "input", which must have at least this many dimensions. */
Value *arg_with_rank(Arguments *a, int least);
/* The items of a `*name`, given either as f(x, y) or as f([x, y]). */
Sequence arg_spread(Arguments *a, const char *name);
/* The name of the parameter that holds a row's list of ints. That is its last one, unless the row
 * is `name(input, *items, keyword=None)` and the keyword is not given. */
const char *list_parameter(Arguments *a);
/* torch.atleast_1d, atleast_2d and atleast_3d */
Value *with_rank_at_least(Graph *g, Value *x, int rank);

/* ---- index.c ---- */

/* x[start:stop:step] along an axis. Each of the three may be None. */
Value *slice_like_python(Arguments *a, Value *x, int axis, const Object parts[3]);
Value *wrap_negative_indices(Graph *g, Value *indices, Dim size);

/* The data of a row that reads or replaces one view of its input. */
typedef struct {
    Value *(*view)(Arguments *a, Value *x);
} Viewer;

#define VIEWER(function) .data = (&(const Viewer){function})

Object give_view(Arguments *a);
/* The input with "src" in place of the view. */
Object give_overwritten(Arguments *a);

/* ---- scatter.c ---- */

typedef enum {
    COMBINE_SUM,
    COMBINE_PRODUCT,
    COMBINE_MAXIMUM,
    COMBINE_MINIMUM,
    COMBINE_MEAN,
    COMBINE_REPLACE,
} Combination;

/* graph_overwrite_view, but `rows` are combined with what was there, and with one another where an
 * index repeats. Unless they replace it, the view must end in an index_select. */
Value *combine_into(Graph *g, const Value *base, Value *view, Value *rows, Combination how);
/* A tensor that must have the dtype of the "input". */
Value *arg_like_input(Arguments *a, const char *name);
/* Refuses the argument `name` if its shape cannot be that of `expected`. */
void expect_shape_of(Arguments *a, const char *name, const Value *given, const Value *expected);

/* ---- repeat.c ---- */

/* Expands the values to their common shape. */
void broadcast_values(Graph *g, int count, Value **values);

/* ---- mask.c ---- */

/* torch.nonzero with as_tuple=True */
Object nonzero_as_tuple(Arguments *a, Value *x);
/* Coordinates in `shape`, along a new last axis, for offsets into its row-major order. */
Value *coordinates_of(Graph *g, Value *offsets, const Shape *shape);
/* The offsets of the first `count` elements that are not zero, and then -1 if they are too few. */
Value *first_nonzero_offsets(Graph *g, Value *x, Dim count);
