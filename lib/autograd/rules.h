/* Derivative rules: how gradients flow back through each op and each scalar function. */
#pragma once

#include "graph/ops.h"

/* One node on the way back. */
typedef struct {
    Graph *g;
    const Node *node;
    Value *const *in;   /* the node's inputs */
    Value **dy;         /* the outputs' gradients; zeros for those that have none */
    Value **dx;         /* where the rule puts the inputs' gradients; NULL stands for none */
    const bool *wanted; /* by input: whether anything needs its gradient */
} Backward;

typedef struct {
    const Op *op;
    /* It may build gradients that nobody wants: they are dead, and passes drop them. */
    void (*apply)(const Backward *b);
    /* How many outputs, from the first, it takes gradients of. If one reaches another, as it does
     * in a higher derivative, the decomposition serves instead. */
    int outputs;
} Rule;

/* NULL for an op that is differentiated through its decomposition, or not at all. */
const Rule *rule_for(const Op *op);
/* The same among the ops of tensor/linalg.h. */
const Rule *linalg_rule_for(const Op *op);

/* The rule of op_elementwise. */
void backward_elementwise(const Backward *b);
/* The rule of op_fft. */
void backward_fft(const Backward *b);
/* The rules of op_cond and op_scan. */
void backward_cond(const Backward *b);
void backward_scan(const Backward *b);

/* The rules of the ops that pick and place elements. */
void backward_slice(const Backward *b);
void backward_index_select(const Backward *b);
void backward_index_add(const Backward *b);
void backward_index_put(const Backward *b);
void backward_index_reduce(const Backward *b);
void backward_sparse_matmul(const Backward *b);
void backward_max_pool_gradient(const Backward *b);
