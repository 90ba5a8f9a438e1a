/* Cuts a graph before each node of control flow. */
#include "passes/split.h"

#include "graph/control.h"
#include "graph/rewrite.h"

/* `remaining` counts each value's readers from these nodes on; theirs are taken off. */
static Stretch cut(Arena *arena, const Graph *source, Nodes nodes, int *remaining,
                   const Node *control, Error *error)
{
    Stretch stretch = {.control = control};
    LIST_EACH (node, &nodes)
        for (int i = 0; i < (*node)->input_count; i++)
            if ((*node)->inputs[i])
                remaining[(*node)->inputs[i]->id]--;
    LIST_EACH (node, &nodes)
        for (int i = 0; control && i < (*node)->output_count; i++)
            if (remaining[(*node)->outputs[i]->id])
                LIST_PUSH(arena, &stretch.outputs, (*node)->outputs[i]);
    Graph part = graph_part(source, arena, nodes, stretch.outputs);
    if (!control) {
        part.outputs = source->outputs;
        part.updates = source->updates;
    }
    const int *uses = graph_count_uses(arena, &part);
    int first = nodes.count ? nodes.items[0]->id : source->nodes.count;
    LIST_EACH (item, &source->values) {
        Value *value = *item;
        if (uses[value->id] &&
            (value->kind == VALUE_INPUT || (value->node && value->node->id < first)))
            LIST_PUSH(arena, &stretch.inputs, value);
    }
    part.inputs = stretch.inputs;
    stretch.graph = graph_rewrite(arena, &part, rewrite_keep, NULL, error);
    return stretch;
}

Stretches pass_split(Arena *arena, const Graph *source, Error *error)
{
    Stretches stretches = {0};
    if (failed(error))
        return stretches;
    const int *uses = graph_count_uses(arena, source);
    int *remaining = arena_copy(arena, uses, (size_t)source->values.count * sizeof *uses);
    Nodes nodes = {0};
    LIST_EACH (item, &source->nodes) {
        Node *node = *item;
        if (!node_is_live(node, uses))
            continue;
        if (!op_is_control(node->op)) {
            LIST_PUSH(arena, &nodes, node);
            continue;
        }
        LIST_PUSH(arena, &stretches, cut(arena, source, nodes, remaining, node, error));
        nodes = (Nodes){0};
    }
    LIST_PUSH(arena, &stretches,
              stretches.count ? cut(arena, source, nodes, remaining, NULL, error)
                              : (Stretch){source});
    return stretches;
}
