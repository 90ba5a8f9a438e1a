/* Copies a graph onto slots of its own. */
#include "graph/twin.h"

#include "graph/rewrite.h"

/* It borrows the other's contents until it is written. */
static Slot *twin_slot(Store *store, const Slot *slot, Error *error)
{
    const Tensor *tensor = &slot->tensor;
    if (slot == slot->store->random_key)
        return store_random_key(store);
    Slot *twin =
        store_add(store, slot->name, slot->kind, tensor->dtype, tensor->rank, tensor->sizes);
    if (tensor->data)
        slot_fill(twin, tensor, error);
    return twin;
}

static Slot *twin_of(Map *twins, Store *store, Slot *const *slot, Error *error)
{
    if (!map_get_bytes(twins, slot, sizeof(Slot *)))
        map_put_bytes(twins, slot, sizeof(Slot *), twin_slot(store, *slot, error));
    return map_get_bytes(twins, slot, sizeof(Slot *));
}

Graph *graph_twin(const Graph *source, Store *store, Error *error)
{
    Arena *arena = store->arena;
    Map twins = {.arena = arena};
    Graph *g = graph_new(arena, error);
    LIST_EACH (input, &source->inputs)
        graph_inner_input(g, (*input)->name, (*input)->type);
    Graph redirected = *source;
    redirected.updates.items = NEW_ARRAY(arena, Update, source->updates.count);
    for (int i = 0; i < source->updates.count; i++) {
        const Update *update = &source->updates.items[i];
        redirected.updates.items[i] =
            (Update){twin_of(&twins, store, &update->slot, error), update->value};
    }
    Rewrite rewrite = rewrite_start(g, &redirected, g->inputs.items, NULL);
    LIST_EACH (value, &source->values)
        if ((*value)->slot)
            rewrite_replace(&rewrite, *value,
                            graph_slot_before(g, twin_of(&twins, store, &(*value)->slot, error)));
    Values outputs = rewrite_finish(&rewrite, rewrite_keep);
    for (int i = 0; i < outputs.count; i++)
        graph_output(g, source->outputs.items[i].name, outputs.items[i]);
    return g;
}
