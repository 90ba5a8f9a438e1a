/* Puts side by side the chains that could run at any time, so that they share launches: the casts
 * of the weights go first, and the casts of their gradients last. What then lives longer is about
 * the size of the slots that it comes from or goes to. */
#include "passes/passes.h"
#include "tensor/ops/lowered.h"

typedef enum { TURN_FIRST = -1, TURN_USUAL, TURN_LAST } Turn;

/* The chains whose results only go to slots, and the views on the way there. */
static void find_last(Arena *arena, const Graph *g, Turn *turns)
{
    const int *uses = graph_count_uses(arena, g);
    bool *is_awaited = NEW_ARRAY(arena, bool, g->values.count);
    LIST_EACH (output, &g->outputs)
        is_awaited[output->value->id] = true;
    for (int n = g->nodes.count - 1; n >= 0; n--) {
        const Node *node = g->nodes.items[n];
        bool can_wait = node->op == &op_chain || node->op->is_view;
        for (int i = 0; i < node->output_count; i++)
            can_wait = can_wait && !is_awaited[node->outputs[i]->id];
        turns[n] = can_wait || !node_is_live(node, uses) ? TURN_LAST : TURN_USUAL;
        if (!node_is_live(node, uses) || (can_wait && node->op->is_view))
            continue;
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i])
                is_awaited[node->inputs[i]->id] = true;
    }
}

/* Whether it is a chain of slots and constants, whose result is smaller than one of the slots. */
static bool narrows_slots(const Node *node)
{
    if (node->op != &op_chain || node->output_count > 1)
        return false;
    const Type *result = &node->outputs[0]->type;
    bool narrows = false;
    for (int i = 0; i < node->input_count; i++) {
        const Value *input = node->inputs[i];
        if (!input)
            continue;
        if (!input->slot && !input->constant)
            return false;
        narrows |= input->slot && shape_equal(&input->type.shape, &result->shape) &&
                   dtype_size(result->dtype) < dtype_size(input->type.dtype);
    }
    return narrows;
}

Graph *pass_gather_chains(Arena *arena, const Graph *source, Error *error)
{
    if (failed(error))
        return NULL;
    Turn *turns = NEW_ARRAY(arena, Turn, source->nodes.count);
    find_last(arena, source, turns);
    LIST_EACH (node, &source->nodes)
        if (turns[(*node)->id] == TURN_USUAL && narrows_slots(*node))
            turns[(*node)->id] = TURN_FIRST;
    Graph sorted = *source;
    sorted.nodes = (Nodes){0};
    for (Turn turn = TURN_FIRST; turn <= TURN_LAST; turn++)
        LIST_EACH (node, &source->nodes)
            if (turns[(*node)->id] == turn)
                LIST_PUSH(arena, &sorted.nodes, *node);
    return graph_rewrite(arena, &sorted, rewrite_keep, NULL, error);
}
