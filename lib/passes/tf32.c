/* Gives a CPU's products the operands that a GPU's tensor cores would see. */
#include "graph/decompose.h"
#include "graph/ops.h"
#include "passes/passes.h"

static bool hides_no_product(const Node *node, const void *context)
{
    return kernel_dtype(node) != DTYPE_FLOAT32 ||
           (node->op != &op_recurrence && node->op != &op_recurrence_steps &&
            node->op != &op_recurrence_steps_gradient);
}

static void round_factors(Rewrite *rewrite, const Node *node)
{
    bool is_product = node->op == &op_matmul || node->op == &op_conv ||
                      node->op == &op_conv_input_gradient || node->op == &op_conv_weight_gradient;
    if (!is_product || kernel_dtype(node) != DTYPE_FLOAT32) {
        rewrite_keep(rewrite, node);
        return;
    }
    Graph *g = rewrite->target;
    Value **inputs = rewrite_inputs(rewrite, node);
    for (int i = 0; i < 2; i++)
        inputs[i] = graph_unary(g, SCALAR_ROUND_TF32, inputs[i]);
    rewrite_apply(rewrite, node, inputs);
}

Graph *pass_round_tf32(Arena *arena, const Graph *source, Error *error)
{
    const Graph *g = graph_decompose(arena, source, hides_no_product, NULL, error);
    return graph_rewrite(arena, g, round_factors, NULL, error);
}
