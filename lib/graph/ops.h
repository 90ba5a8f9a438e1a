/* The builder's vocabulary: PyTorch's semantics, spelt in primitive ops.
 *
 * Operands are promoted and broadcast as PyTorch does it. An axis counts from the end when it is
 * negative. An argument marked "optional" may be NULL. */
#pragma once

#include "graph/graph.h"

/* ---- ops/create.c ---- */

/* Python numbers: weak scalars. */
Value *graph_scalar(Graph *g, double number);
Value *graph_integer(Graph *g, int64_t number);
Value *graph_size(Graph *g, Dim size);

Value *graph_full(Graph *g, Shape shape, DType dtype, double number);
Value *graph_full_like(Graph *g, const Value *like, double number);
/* 0, 1, ..., count - 1 as int64. */
Value *graph_arange(Graph *g, Dim count);
/* past, past + 1, ..., `count` of them. */
Value *graph_positions(Graph *g, Value *past, Dim count);

/* Fresh numbers at each step, keyed by the store's random key: in [0, 1), or standard normal. */
Value *graph_random(Graph *g, Store *store, Shape shape, DType dtype, Distribution distribution);
/* The state of PyTorch's generator after torch.manual_seed(seed). */
Value *graph_generator(Graph *g, uint64_t seed);
/* The numbers that PyTorch would draw next; it advances `*generator`. Any float dtype will do. */
Value *graph_draw(Graph *g, Value **generator, DrawAttributes draw);

/* ---- ops/elementwise.c ---- */

Value *graph_cast(Graph *g, Value *x, DType dtype);
/* A half as float32, and anything else, NULL included, as it is. Sixteen bits would overflow, or
 * lose the small terms, between the steps of a formula. */
Value *graph_widen(Graph *g, Value *x);
Value *graph_detach(Graph *g, Value *x);
/* `value`, whose gradient goes to `x` instead, wherever `x` is finite or equal to it. */
Value *graph_with_gradient_of(Graph *g, Value *value, Value *x);
/* torch.result_type */
DType graph_result_dtype(int count, Value *const *operands);
/* Any scalar function: graph_map(g, SCALAR_POW, VALUES(x, y)) */
Value *graph_map(Graph *g, Scalar function, int count, Value *const *operands);
Value *graph_unary(Graph *g, Scalar function, Value *x);
Value *graph_binary(Graph *g, Scalar function, Value *a, Value *b);

Value *graph_add(Graph *g, Value *a, Value *b);
Value *graph_sub(Graph *g, Value *a, Value *b);
Value *graph_mul(Graph *g, Value *a, Value *b);
Value *graph_div(Graph *g, Value *a, Value *b);
/* a * b + c */
Value *graph_multiply_add(Graph *g, Value *a, Value *b, Value *c);
Value *graph_where(Graph *g, Value *condition, Value *a, Value *b);
Value *graph_less(Graph *g, Value *a, Value *b);
Value *graph_is_finite(Graph *g, Value *x);
/* x * factor and x + term, for a plain number. */
Value *graph_scale(Graph *g, Value *x, double factor);
Value *graph_shift(Graph *g, Value *x, double term);

/* ---- ops/shape.c ---- */

/* The axis counted from 0, for a tensor of `rank` dimensions. Out of range, it fails and gives 0.
 */
int graph_axis(Graph *g, int64_t axis, int rank);

/* One dimension may be -1. */
Value *graph_reshape(Graph *g, Value *x, Shape shape);
/* Merges the axes from `first` to `last`, both included. */
Value *graph_flatten(Graph *g, Value *x, int64_t first, int64_t last);
/* Splits an axis; one of the sizes may be -1. */
Value *graph_unflatten(Graph *g, Value *x, int64_t axis, Shape sizes);
Value *graph_unsqueeze(Graph *g, Value *x, int64_t axis);
/* Removes an axis of size 1. */
Value *graph_squeeze(Graph *g, Value *x, int64_t axis);
/* Tensor.expand: it may add leading axes, and -1 keeps a size. */
Value *graph_expand(Graph *g, Value *x, Shape shape);
Value *graph_permute(Graph *g, Value *x, Ints order);
/* Undoes the permutation that a node with this order makes. */
Value *graph_unpermute(Graph *g, Value *x, Ints order);
Value *graph_transpose(Graph *g, Value *x, int64_t a, int64_t b);
Value *graph_move_axis(Graph *g, Value *x, int64_t from, int64_t to);
/* A vector [c] as [c, 1, ...], to broadcast along axis 1 of a tensor of `rank` dimensions. */
Value *graph_along_channels(Graph *g, Value *vector, int rank);

/* The positions must be in range: Python's clamping is the caller's job. */
Value *graph_slice(Graph *g, Value *x, SliceAttributes slice);
/* The indices that pick the same. */
Value *graph_slice_positions(Graph *g, SliceAttributes slice);
Value *graph_narrow(Graph *g, Value *x, int64_t axis, Dim start, Dim length);
/* Drops the axis. The index counts from 0. */
Value *graph_select(Graph *g, Value *x, int64_t axis, Dim index);
Value *graph_flip(Graph *g, Value *x, int64_t axis);
Value *graph_concat(Graph *g, int64_t axis, int count, Value *const *parts);
Value *graph_stack(Graph *g, int64_t axis, int count, Value *const *parts);
/* Adds `before` and `after` copies of a number along an axis. */
Value *graph_pad(Graph *g, Value *x, int64_t axis, Dim before, Dim after, double number);
/* Integer indices of any shape take the place of the axis. */
Value *graph_index_select(Graph *g, Value *x, int64_t axis, Value *indices);
/* x, with `rows` added to, or put in place of, what graph_index_select would pick from it. The
 * indices are int64. */
Value *graph_index_add(Graph *g, Value *x, int64_t axis, Value *indices, Value *rows);
Value *graph_index_put(Graph *g, Value *x, int64_t axis, Value *indices, Value *rows);

/* ---- ops/check.c ---- */

/* x, once the run has found that the condition holds for each element. If it does not, the error is
 * "`requirement`, but is not at index [1, 0]". */
Value *graph_checked(Graph *g, Value *x, Value *condition, const char *requirement);
/* Indices for arithmetic to work on, once the run has checked them as graph_index_select would
 * along an axis of this size. */
Value *graph_checked_indices(Graph *g, Value *indices, Dim size);

/* ---- ops/order.c ---- */

/* torch.argsort with stable=True */
Value *graph_argsort(Graph *g, Value *x, int64_t axis, bool descending);
/* torch.cumsum; integers are summed as int64. */
Value *graph_cumsum(Graph *g, Value *x, int64_t axis);
/* The positions at which a vector is not zero. How many there are is a new free size. */
Value *graph_nonzero(Graph *g, Value *vector);

/* ---- ops/reduce.c. An empty list of axes means all of them. ---- */

typedef enum { DROP_DIMS, KEEP_DIMS } KeepDims;

/* By SCALAR_ADD, SCALAR_MUL, SCALAR_MAXIMUM or SCALAR_MINIMUM. */
Value *graph_reduce(Graph *g, Scalar function, Value *x, Ints axes, KeepDims keep);
Value *graph_sum(Graph *g, Value *x, Ints axes, KeepDims keep);
Value *graph_mean(Graph *g, Value *x, Ints axes, KeepDims keep);
Value *graph_variance(Graph *g, Value *x, Ints axes, double correction, KeepDims keep);
Value *graph_log_sum_exp(Graph *g, Value *x, Ints axes, KeepDims keep);
/* Every axis of `x` but axis 1. */
Ints axes_but_channels(const Value *x);
/* The elements along those. */
Dim count_a_channel(const Value *x);
/* Undoes broadcasting: sums `x` down to `shape`. */
Value *graph_sum_to(Graph *g, Value *x, const Shape *shape);

/* ---- ops/network.c ---- */

/* torch.matmul */
Value *graph_matmul(Graph *g, Value *a, Value *b);
/* F.linear; `bias` is optional. */
Value *graph_linear(Graph *g, Value *x, Value *weight, Value *bias);
/* For batched x; `bias` is optional, and the window's size is taken from the weight. */
Value *graph_conv(Graph *g, Value *x, Value *weight, Value *bias, Window window, int64_t groups);
/* Where the adaptive pools look when they take `from` positions to `to`: [to, widest]. A narrower
 * window repeats its last position. */
Value *graph_adaptive_windows(Graph *g, Dim from, Dim to);
/* Whether an adaptive pool of batched x has equal windows of a fixed size; if so, `*pool` is it. */
bool adaptive_pool_is_plain(const Value *x, Shape sizes, PoolAttributes *pool);
/* Averages batched x down to these spatial sizes, as the adaptive pools do. */
Value *graph_adaptive_avg_pool(Graph *g, Value *x, Shape sizes);
/* If the last axis may be empty, it gains a minus infinity, so that each row has a maximum. */
Value *graph_nonempty_rows(Graph *g, Value *x);
Value *graph_softmax(Graph *g, Value *x, int64_t axis);
Value *graph_log_softmax(Graph *g, Value *x, int64_t axis);
/* Normalises over the last `axes` axes; `weight` and `bias` are optional, and have their shape. */
Value *graph_layer_norm(Graph *g, Value *x, int axes, Value *weight, Value *bias, double eps);
/* The same by the root of the mean square, in float32 at least. */
Value *graph_rms_norm(Graph *g, Value *x, int axes, Value *weight, double eps);
/* q k^T * scale + mask, and minus infinity where a causal query may not look. `mask` is optional.
 */
Value *graph_attention_scores(Graph *g, Value *q, Value *k, Value *mask,
                              AttentionAttributes attention);
/* The softmax of those, but zeros for a query whose keys are all masked. */
Value *graph_attention_weights(Graph *g, Value *q, Value *k, Value *mask,
                               AttentionAttributes attention);
/* softmax(q k^T * scale + mask) v, spelt out, with `dropout` (optional) multiplying the weights.
 * The other arguments are op_attention's, of any rank. */
Value *graph_attention_spelt_out(Graph *g, Value *const qkv[3], Value *mask, Value *dropout,
                                 AttentionAttributes attention);
