/* Composites that more than one family uses. */
#pragma once

#include "graph/ops.h"
#include "lang/native.h"

/* Random numbers: PyTorch's own while modules are being built, and fresh ones at each step in a
 * trace. */
Value *draw(Arguments *a, DrawAttributes numbers);
/* Zeros with probability p, and otherwise 1 / (1 - p). */
Value *dropout_mask(Arguments *a, Shape shape, DType dtype, double p);
/* A number, or nested lists of numbers, as torch.tensor reads them. DTYPE_COUNT infers the dtype.
 */
Value *tensor_of_object(Arguments *a, Object data, DType dtype);

/* Integers as float32. Floats stay as they are. */
Value *floated(Graph *g, Value *x);
Value *flattened(Graph *g, Value *x);
/* The axis without its first `head` and its last `tail` positions. It may be left with none. */
Value *trimmed(Graph *g, Value *x, int axis, int64_t head, int64_t tail);
/* x[1:] - x[:-1] along the axis; for bools, whether they differ. */
Value *differences(Graph *g, Value *x, int axis);
/* Whether each of a vector of indices differs from the one before it. */
Value *starts_run(Graph *g, Value *indices);

Value *test_nan(Graph *g, Value *x);
/* Compares with a plain number, by SCALAR_LESS, SCALAR_LESS_EQUAL, SCALAR_EQUAL and the like. */
Value *compare(Graph *g, Value *x, Scalar test, double number);
/* x, with a plain number wherever `mask` holds. */
Value *fill_where(Graph *g, Value *x, Value *mask, double number);
/* x, with a plain number wherever `mask` does not hold. */
Value *fill_unless(Graph *g, Value *x, Value *mask, double number);
/* torch.clamp. Each bound is optional. */
Value *clamp(Graph *g, Value *x, Value *least, Value *most);
Value *log_sigmoid(Graph *g, Value *x);
/* x ** (1 / degree) for x >= 0, with a gradient of 0 at 0, as PyTorch's norms have. */
Value *root(Graph *g, Value *x, double degree);
/* torch.linalg.vector_norm */
Value *vector_norm(Graph *g, Value *x, double p, Ints axes, KeepDims keep);

/* 0, 1, ... along one axis of `x`, shaped to broadcast against it. */
Value *positions_along(Graph *g, const Value *x, int axis);
/* torch.gather */
Value *gather(Graph *g, Value *x, int axis, Value *indices);
/* How many of the indices, or how much of their weights (optional), each bin gets. */
Value *tally(Graph *g, Value *indices, Value *weights, Dim bins);
/* The whole axis, `times` times over. */
Value *repeat_axis(Graph *g, Value *x, int axis, Dim times);
/* Each position along the axis, `times` times in a row. */
Value *repeat_interleave(Graph *g, Value *x, int axis, Dim times);

/* A list for graph_scan: value_list(g, VALUES(a, b)) */
Values value_list(Graph *g, int count, Value *const *items);
