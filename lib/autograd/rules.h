/* Derivative rules: how gradients flow back through each op and each scalar function. */
#pragma once

#include "graph/ops.h"

/* One node on the way back. */
typedef struct {
    Graph *g;
    const Node *node;
    Value *const *in;       /* the node's inputs */
    Value *dy[MAX_OUTPUTS]; /* the outputs' gradients; zeros for those that have none */
    Value **dx;             /* where the rule puts the inputs' gradients; NULL stands for none */
} Backward;

typedef struct {
    const Op *op;
    /* It may build gradients that nobody wants: they are dead, and passes drop them. */
    void (*apply)(const Backward *b);
    int outputs; /* how many, from the first, have gradients */
} Rule;

/* NULL for an op that is differentiated through its decomposition, or not at all. */
const Rule *rule_for(const Op *op);

/* The rule of op_elementwise. */
void backward_elementwise(const Backward *b);
