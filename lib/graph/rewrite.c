/* Walks the live nodes of one graph while a visitor builds another. */
#include "graph/rewrite.h"

#include "graph/control.h"
#include "graph/ops.h"

bool node_is_live(const Node *node, const int *uses)
{
    for (int i = 0; i < node->output_count; i++)
        if (uses[node->outputs[i]->id])
            return true;
    return node->op == &op_measure && !node->outlined;
}

int *graph_count_uses(Arena *arena, const Graph *g)
{
    int *uses = NEW_ARRAY(arena, int, g->values.count);
    LIST_EACH (output, &g->outputs)
        uses[output->value->id]++;
    LIST_EACH (update, &g->updates)
        uses[update->value->id]++;
    for (int n = g->nodes.count - 1; n >= 0; n--) {
        const Node *node = g->nodes.items[n];
        if (!node_is_live(node, uses))
            continue;
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i])
                uses[node->inputs[i]->id]++;
    }
    return uses;
}

Value *rewrite_image(Rewrite *rewrite, const Value *value)
{
    if (!value)
        return NULL;
    Value **image = &rewrite->images[value->id];
    if (!*image && value->kind == VALUE_SLOT)
        *image = graph_slot_before(rewrite->target, value->slot);
    if (!*image && value->kind == VALUE_CONSTANT)
        *image = graph_constant(rewrite->target, value->constant);
    return *image ? *image : graph_fail(rewrite->target, "a pass lost the result of a node");
}

Value **rewrite_inputs(Rewrite *rewrite, const Node *node)
{
    Value **images = NEW_ARRAY(rewrite->target->arena, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        images[i] = rewrite_image(rewrite, node->inputs[i]);
    return images;
}

void rewrite_replace(Rewrite *rewrite, const Value *value, Value *image)
{
    rewrite->images[value->id] = image;
}

void rewrite_replace_node(Rewrite *rewrite, const Node *node, const Node *image)
{
    /* After an error the image may have fewer outputs than a branch or a loop has. */
    for (int i = 0; i < node->output_count; i++)
        rewrite_replace(rewrite, node->outputs[i], image->outputs[i < image->output_count ? i : 0]);
}

const Node *rewrite_apply(Rewrite *rewrite, const Node *node, Value *const *inputs)
{
    const Node *copy =
        graph_node(rewrite->target, node->op, node->attributes, node->input_count, inputs);
    rewrite_replace_node(rewrite, node, copy);
    return copy;
}

void rewrite_apply_and_cast(Rewrite *rewrite, const Node *node, Value *const *inputs)
{
    rewrite_apply(rewrite, node, inputs);
    for (int i = 0; i < node->output_count; i++) {
        const Value *result = node->outputs[i];
        rewrite_replace(
            rewrite, result,
            graph_cast(rewrite->target, rewrite_image(rewrite, result), result->type.dtype));
    }
}

void rewrite_keep(Rewrite *rewrite, const Node *node)
{
    rewrite_apply(rewrite, node, rewrite_inputs(rewrite, node));
}

Rewrite rewrite_start(Graph *target, const Graph *source, Value *const *inputs, void *state)
{
    Rewrite rewrite = {source, target, NEW_ARRAY(target->arena, Value *, source->values.count),
                       graph_count_uses(target->arena, source), state};
    for (int i = 0; i < source->inputs.count; i++)
        rewrite_replace(&rewrite, source->inputs.items[i], inputs[i]);
    return rewrite;
}

Values rewrite_finish(Rewrite *rewrite, Visitor *visit)
{
    Graph *target = rewrite->target;
    Place place = target->place;
    LIST_EACH (node, &rewrite->source->nodes) {
        target->place = (*node)->place;
        if (rewrite->starts)
            rewrite->starts[(*node)->id] = target->nodes.count;
        if (!failed(target->error) && node_is_live(*node, rewrite->uses))
            visit(rewrite, *node);
    }
    Values outputs = {0};
    LIST_EACH (output, &rewrite->source->outputs)
        LIST_PUSH(target->arena, &outputs, rewrite_image(rewrite, output->value));
    LIST_EACH (update, &rewrite->source->updates)
        graph_update(target, update->slot, rewrite_image(rewrite, update->value));
    if (rewrite->starts)
        rewrite->starts[rewrite->source->nodes.count] = target->nodes.count;
    target->place = place;
    return outputs;
}

Graph *graph_rewrite(Arena *arena, const Graph *source, Visitor *visit, void *state, Error *error)
{
    return graph_rewrite_noting(arena, source, visit, state, NULL, error);
}

Graph *graph_rewrite_noting(Arena *arena, const Graph *source, Visitor *visit, void *state,
                            int *starts, Error *error)
{
    if (failed(error))
        return NULL;
    Graph *target = graph_new(arena, error);
    target->random_sites = source->random_sites;
    LIST_EACH (input, &source->inputs)
        graph_inner_input(target, (*input)->name, (*input)->type);
    Rewrite rewrite = rewrite_start(target, source, target->inputs.items, state);
    rewrite.starts = starts;
    Values outputs = rewrite_finish(&rewrite, visit);
    for (int i = 0; i < outputs.count; i++)
        graph_output(target, source->outputs.items[i].name, outputs.items[i]);
    return failed(error) ? NULL : target;
}

Graph graph_part(const Graph *g, Arena *arena, Nodes nodes, Values outputs)
{
    Graph part = {.values = g->values, .nodes = nodes};
    LIST_EACH (output, &outputs)
        LIST_PUSH(arena, &part.outputs, (NamedValue){"result", *output});
    return part;
}
