/* The pass that applies decompositions. */
#include "graph/decompose.h"

#include "graph/traits.h"

Decomposition *decomposition_of(const Op *op)
{
    return traits_of(op)->decomposition;
}

typedef struct {
    bool (*wanted)(const Node *node, const void *context);
    const void *context;
    bool changed;
} Decomposer;

static void decompose_node(Rewrite *rewrite, const Node *node)
{
    Decomposer *decomposer = rewrite->state;
    Decomposition *build = decomposition_of(node->op);
    if (!build || decomposer->wanted(node, decomposer->context)) {
        rewrite_keep(rewrite, node);
        return;
    }
    Value *outputs[MAX_OUTPUTS] = {0};
    build(rewrite->target, node, rewrite_inputs(rewrite, node), outputs);
    for (int i = 0; i < node->output_count; i++)
        rewrite_replace(rewrite, node->outputs[i], outputs[i]);
    decomposer->changed = true;
}

Graph *graph_decompose(Arena *arena, const Graph *source,
                       bool (*wanted)(const Node *node, const void *context), const void *context,
                       Error *error)
{
    Decomposer decomposer = {wanted, context};
    Graph *result = graph_rewrite(arena, source, decompose_node, &decomposer, error);
    return result && decomposer.changed ? graph_decompose(arena, result, wanted, context, error)
                                        : result;
}
