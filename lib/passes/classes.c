/* Pads a classifier's weight with zeros and its bias with minus infinity. */
#include "passes/classes.h"

#include "graph/ops.h"

#include <math.h>

enum { FEWEST_CLASSES = 1024, HALVES_ALIGNED = 8, HALVES_IN_A_LINE = 64 };

typedef struct {
    const Value *product, *bias; /* the bias may be NULL */
} Classifier;

/* It has no product unless the logits are one, seen as rows, that nothing else reads. */
static Classifier find_classifier(const Value *logits, const int *uses)
{
    Dim classes = value_dim(logits, 1);
    const Value *x = logits, *bias = NULL;
    while (uses[x->id] == 1 && value_made_by(x, &op_reshape))
        x = x->node->inputs[0];
    if (uses[x->id] == 1 && value_mapped_by(x, SCALAR_ADD) &&
        shape_equal(&x->node->inputs[1]->type.shape, &SHAPE(classes))) {
        bias = x->node->inputs[1];
        x = x->node->inputs[0];
    }
    bool fits = uses[x->id] == 1 && value_made_by(x, &op_matmul) &&
                value_rank(x->node->inputs[1]) == 2 && dim_equal(value_dim(x, -1), classes);
    return (Classifier){fits ? x : NULL, bias};
}

/* As the weight is stored, so that its gradient is a slice of rows. */
static Value *pad_weight(Graph *g, Value *weight, Dim added)
{
    if (!value_made_by(weight, &op_permute))
        return graph_pad(g, weight, 1, dim_of(0), added, 0);
    return graph_transpose(
        g, graph_pad(g, graph_transpose(g, weight, 0, 1), 0, dim_of(0), added, 0), 0, 1);
}

/* The same target, by a way that fails for one of the added classes. */
static Value *check_target(Graph *g, Value *target, Dim classes, int64_t ignore_index)
{
    Value *is_ignored = graph_binary(g, SCALAR_EQUAL, target, graph_integer(g, ignore_index));
    Value *labels = graph_where(g, is_ignored, graph_integer(g, 0), target);
    return graph_where(g, is_ignored, target, graph_checked_indices(g, labels, classes));
}

void pad_classes(Rewrite *rewrite, const Node *cross_entropy, Value **inputs)
{
    Graph *g = rewrite->target;
    Dim classes = value_dim(inputs[0], 1);
    DType half = inputs[0]->type.dtype;
    Classifier found = find_classifier(cross_entropy->inputs[0], rewrite->uses);
    if (!found.product || !dtype_is_half(half) || !dim_is_known(classes) ||
        classes.constant < FEWEST_CLASSES || classes.constant % HALVES_ALIGNED == 0)
        return;
    Dim added = dim_of(HALVES_IN_A_LINE - classes.constant % HALVES_IN_A_LINE);
    Value *const *factors = rewrite_image(rewrite, found.product)->node->inputs;
    Value *bias = found.bias ? graph_cast(g, rewrite_image(rewrite, found.bias), half)
                             : graph_full(g, SHAPE(classes), half, 0);
    Value *logits = graph_add(g, graph_matmul(g, factors[0], pad_weight(g, factors[1], added)),
                              graph_pad(g, bias, 0, dim_of(0), added, -INFINITY));
    inputs[0] = graph_reshape(g, logits, SHAPE(value_dim(inputs[0], 0), dim_add(classes, added)));
    const CrossEntropyAttributes *attributes = cross_entropy->attributes;
    inputs[1] = check_target(g, inputs[1], classes, attributes->ignore_index);
}
