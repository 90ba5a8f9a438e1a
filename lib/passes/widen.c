/* Runs ops in a dtype that the device has a kernel for. */
#include "graph/control.h"
#include "graph/ops.h"
#include "passes/passes.h"

/* Exact, and wrapping as PyTorch's does. */
static Value *integer_matmul(Graph *g, Value *a, Value *b)
{
    Value *products = graph_mul(g, graph_unsqueeze(g, a, -1), graph_unsqueeze(g, b, -3));
    return graph_cast(g, graph_sum(g, products, INTS(-2), DROP_DIMS), a->type.dtype);
}

/* A product takes its bias before it is rounded, as it does where halves have kernels. NULL if the
 * node is no such sum. */
static Value *add_bias(const Rewrite *rewrite, const Node *node, Value *const *inputs)
{
    const Value *product = node->inputs[0];
    const Node *rounding = value_made_by(inputs[0], &op_cast);
    if (!value_mapped_by(node->outputs[0], SCALAR_ADD) || !value_made_by(product, &op_matmul) ||
        !rounding || rewrite->uses[product->id] > 1 || value_rank(inputs[1]) != 1)
        return NULL;
    Graph *g = rewrite->target;
    return graph_cast(g, graph_add(g, rounding->inputs[0], inputs[1]), product->type.dtype);
}

static void widen_node(Rewrite *rewrite, const Node *node)
{
    Graph *g = rewrite->target;
    Value **inputs = rewrite_inputs(rewrite, node);
    if (node->op == &op_matmul && !dtype_is_float(inputs[0]->type.dtype)) {
        rewrite_replace(rewrite, node->outputs[0], integer_matmul(g, inputs[0], inputs[1]));
        return;
    }
    Value *biased = node->op == &op_elementwise ? add_bias(rewrite, node, inputs) : NULL;
    if (biased) {
        rewrite_replace(rewrite, node->outputs[0], biased);
        return;
    }
    /* A chain takes any dtype. */
    if (node->op == &op_elementwise || node->op->is_view || op_is_control(node->op) ||
        !node->input_count || !dtype_is_half(kernel_dtype(node)) ||
        kernel_for(rewrite->state, node) || lowered_kernel_for(rewrite->state, node)) {
        rewrite_keep(rewrite, node);
        return;
    }
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = graph_widen(g, inputs[i]);
    rewrite_apply_and_cast(rewrite, node, inputs);
}

Graph *pass_widen(Arena *arena, const Graph *source, const Device *device, Error *error)
{
    return graph_rewrite(arena, source, widen_node, (void *)device, error);
}
