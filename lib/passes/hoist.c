/* Splits off the work that depends on weights alone, so that it need not be done at each run. */
#include "passes/passes.h"

static bool has_free_sizes(const Node *node)
{
    for (const Field *field = node->op->fields; field && field->name; field++)
        if (field->kind == FIELD_DIM &&
            !dim_is_known(*(const Dim *)((const char *)node->attributes + field->offset)))
            return true;
    for (int i = 0; i < node->output_count; i++)
        if (!shape_is_known(&node->outputs[i]->type.shape))
            return true;
    return false;
}

bool *find_steady_values(Arena *arena, const Graph *g)
{
    bool *steady = NEW_ARRAY(arena, bool, g->values.count);
    Map updated = {.arena = arena};
    LIST_EACH (update, &g->updates)
        map_put_bytes(&updated, &update->slot, sizeof(Slot *), update->value);
    LIST_EACH (item, &g->values) {
        const Value *value = *item;
        bool holds = value->kind != VALUE_INPUT;
        if (value->kind == VALUE_SLOT)
            holds = value->slot->kind != SLOT_STATE &&
                    !map_get_bytes(&updated, &value->slot, sizeof(Slot *));
        for (int i = 0; holds && value->node && i < value->node->input_count; i++)
            holds = !value->node->inputs[i] || steady[value->node->inputs[i]->id];
        steady[value->id] = holds && !(value->node && has_free_sizes(value->node));
    }
    return steady;
}

typedef struct {
    const bool *steady;
    Store *store;
    Slot **slots; /* by value id: where the prologue leaves it */
} Hoist;

/* A view costs nothing, and an expanded one would cost memory if it were kept. */
static bool is_hoisted(const Hoist *hoist, const Node *node)
{
    return hoist->steady[node->outputs[0]->id] && !node->op->is_view;
}

static void skip_hoisted(Rewrite *rewrite, const Node *node)
{
    Hoist *hoist = rewrite->state;
    if (!is_hoisted(hoist, node)) {
        rewrite_keep(rewrite, node);
        return;
    }
    for (int i = 0; i < node->output_count; i++) {
        const Value *value = node->outputs[i];
        int64_t sizes[MAX_RANK];
        for (int axis = 0; axis < value_rank(value); axis++)
            sizes[axis] = value_dim(value, axis).constant;
        Slot *slot = store_add(hoist->store, node->op->name, SLOT_CONSTANT, value->type.dtype,
                               value_rank(value), sizes);
        hoist->slots[value->id] = slot;
        rewrite_replace(rewrite, value, graph_slot(rewrite->target, slot));
    }
}

Graph *pass_hoist(Arena *arena, const Graph *source, Store *store, Graph **prologue, Error *error)
{
    if (failed(error))
        return NULL;
    Hoist hoist = {find_steady_values(arena, source), store,
                   NEW_ARRAY(arena, Slot *, source->values.count)};
    Graph *rest = graph_rewrite(arena, source, skip_hoisted, &hoist, error);
    if (!rest)
        return NULL;
    /* The prologue is the source graph with other ends: the slots that the rest still reads. */
    Graph ends = graph_part(source, arena, source->nodes, (Values){0});
    const int *uses = graph_count_uses(arena, rest);
    LIST_EACH (value, &source->values) {
        Slot *slot = hoist.slots[(*value)->id];
        if (slot && uses[graph_slot(rest, slot)->id])
            LIST_PUSH(arena, &ends.updates, (Update){slot, *value});
    }
    *prologue = graph_rewrite(arena, &ends, rewrite_keep, NULL, error);
    return rest;
}
