/* Derivative rules: how gradients flow back through each op. Each file in rules/ has those of one
 * family, as a `const Rule NAME_rules[]` that ends with {0}, which the build finds by its name. */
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

/* For a rule: applies an op whose outputs are the gradients of the node's first inputs. */
void backward_delegate(const Backward *b, const Op *op, int count, Value *const *inputs);
