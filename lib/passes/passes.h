/* The passes that ready a graph for a device, in the order that they run. Each gives a new graph in
 * `arena`, or NULL on error; after an error they do nothing. One whose result is const gives its
 * source back when it finds nothing to do. */
#pragma once

#include "graph/rewrite.h"
#include "tensor/device.h"

#include <math.h>

/* The dtype that a node's kernel is found by: that of its first input which is no statistic. */
static inline DType kernel_dtype(const Node *node)
{
    bool by_output = !node->input_count || node->op == &op_cross_entropy_gradient;
    return (by_output ? node->outputs[0] : node->inputs[0])->type.dtype;
}

/* The device's kernel for a node; NULL when it has none. */
static inline const Kernel *kernel_for(const Device *device, const Node *node)
{
    return device->kernel(device, node->op, kernel_dtype(node));
}

/* The kernel that will run a product once pass_lower_products has lowered it; else NULL. */
const Kernel *lowered_kernel_for(const Device *device, const Node *node);

/* The one number in a constant; NaN for any other value. */
static inline double number_in(const Value *value)
{
    bool is_one = value->kind == VALUE_CONSTANT && !value_rank(value);
    return is_one ? tensor_get(value->constant, 0) : NAN;
}

static inline bool node_is_fusible(const Node *node)
{
    return node->op == &op_elementwise || node->op == &op_cast;
}

/* Rounds the float32 factors of matmuls, convolutions and recurrences to TensorFloat-32. */
Graph *pass_round_tf32(Arena *arena, const Graph *source, Error *error);

/* Leaves a graph complex only at its ends. */
const Graph *pass_dissolve_complex(Arena *arena, const Graph *source, Error *error);

/* Has the ops that lack a kernel for their dtype work in another: halves in float32, and an integer
 * matmul as a sum of products. */
Graph *pass_widen(Arena *arena, const Graph *source, const Device *device, Error *error);

/* Merges nodes that repeat one another, and drops arithmetic that changes nothing. */
Graph *pass_simplify(Arena *arena, const Graph *source, Error *error);

/* Has each max pool that has a gradient remember its winners, and take in the batch norm and the
 * ReLU before it in both directions, if the device has the kernels of tensor/ops/winners.h. */
const Graph *pass_keep_winners(Arena *arena, const Graph *source, const Device *device,
                               Error *error);

/* Computes only a slice of each result whose readers all want no more than that. */
const Graph *pass_narrow(Arena *arena, const Graph *source, Error *error);

typedef enum { FOLD_IF_IT_PAYS_SOON, FOLD_ALWAYS } Eagerness;

/* Scales a product's weights in place of its result, where all but its input are steady. */
Graph *pass_fold_scales(Arena *arena, const Graph *source, Eagerness eagerness, Error *error);

/* Adds a residual to a matmul before the views between them, and averages the input of a pointwise
 * convolution in place of its output. */
Graph *pass_reorder(Arena *arena, const Graph *source, Error *error);

/* Respells concatenations that extend one another so that pass_lay_out finds them to be in place,
 * if the device's kernel can skip a part that is already where it belongs. */
const Graph *pass_grow_in_place(Arena *arena, const Graph *source, const Device *device,
                                Error *error);

/* Quantises before max pools and reshapes, dequantises after an embedding, and makes activations
 * uint8, which is what the integer kernels take. */
const Graph *pass_stay_in_bytes(Arena *arena, const Graph *source, const Device *device,
                                Error *error);

typedef struct {
    bool absorbs; /* a following bias and residual, and whatever else the kernel has a talent for */
    bool packs;   /* a matmul's steady weight, by a node for pass_hoist to take away */
    bool streams; /* or else reads it where it is stored, if it can */
} ProductOptions;

/* Turns products into the device's own; into integer ones, if it packs and the factors are
 * quantised. */
Graph *pass_lower_products(Arena *arena, const Graph *source, const Device *device,
                           ProductOptions options, Error *error);

/* By value id, whether it is the same at every run until a slot is written from outside. */
bool *find_steady_values(Arena *arena, const Graph *g);
/* Moves the work on steady values to a prologue, which leaves its results in slots of `store`. */
Graph *pass_hoist(Arena *arena, const Graph *source, Store *store, Graph **prologue, Error *error);

/* Repeats a cast to wider floats for each elementwise op that reads it. */
Graph *pass_repeat_widenings(Arena *arena, const Graph *source, Error *error);
/* Gathers every elementwise op and cast into an op_chain, after pass_repeat_widenings. */
Graph *pass_fuse_elementwise(Arena *arena, const Graph *source, Error *error);
/* Makes each of them a chain of its own instead, which is the least that kernels need. */
Graph *pass_chain_each(Arena *arena, const Graph *source, Error *error);
/* Moves to the front the chains that only narrow slots, and to the back those that only update
 * slots, for a device that can run neighbouring chains together. */
Graph *pass_gather_chains(Arena *arena, const Graph *source, Error *error);
