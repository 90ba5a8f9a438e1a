/* Gathers the parameters of a fully sharded model, a few at a time.
 *
 * A view or a cast of a hollow slot is not kept from the forward pass for the backward one, but
 * made again from the latest gathering. Each gathering starts when the one before it is awaited. */
#include "graph/collectives.h"
#include "graph/control.h"
#include "graph/ops.h"
#include "graph/rewrite.h"
#include "passes/team.h"

/* A gathering serves until so many more have been needed: a layer may have a weight and a bias. */
enum { RECENT = 2 };

typedef struct {
    const Slot *slot;
    const Node *reader; /* the first */
    Value *started, *whole;
    Value **forms; /* in the target, by the position of a source value among the slot's */
} Gathering;

typedef struct {
    const Slot *slot; /* the hollow one that it is, or is a form of; else NULL */
    int position;
} Lineage;

typedef struct {
    Lineage *lineages; /* by value id */
    int most_forms;
    int64_t elements; /* of all the hollow slots */
    LIST(Gathering) gatherings;
    int awaited;
    const Node **barriers; /* by node id: the next control flow, or NULL */
} Gatherer;

static bool is_form(const Gatherer *gatherer, const Node *node)
{
    return (node->op->is_view || node->op == &op_cast) &&
           gatherer->lineages[node->inputs[0]->id].slot;
}

static void trace_lineages(Arena *arena, Gatherer *gatherer, const Graph *g)
{
    Map counts = {.arena = arena};
    LIST_EACH (each, &g->values) {
        const Value *value = *each;
        const Slot *slot = value->slot && value->slot->is_hollow ? value->slot : NULL;
        if (value->node && is_form(gatherer, value->node))
            slot = gatherer->lineages[value->node->inputs[0]->id].slot;
        if (!slot)
            continue;
        int *count = map_get_bytes(&counts, &slot, sizeof(Slot *));
        if (!count)
            map_put_bytes(&counts, &slot, sizeof(Slot *), count = NEW(arena, int));
        gatherer->elements += value->slot ? tensor_count(&slot->tensor) : 0;
        gatherer->lineages[value->id] = (Lineage){slot, (*count)++};
        gatherer->most_forms = (int)max_i64(gatherer->most_forms, *count);
    }
}

/* Among the latest of the first `count`; or NULL. */
static Gathering *find_recent(const Gatherer *gatherer, int count, const Slot *slot)
{
    for (int i = count - 1; i >= 0 && i >= count - RECENT; i--)
        if (gatherer->gatherings.items[i].slot == slot)
            return &gatherer->gatherings.items[i];
    return NULL;
}

static void plan_gatherings(Arena *arena, Gatherer *gatherer, const Graph *g)
{
    const int *uses = graph_count_uses(arena, g);
    LIST_EACH (each, &g->nodes) {
        const Node *node = *each;
        bool reads = node_is_live(node, uses) && !is_form(gatherer, node);
        for (int i = 0; reads && i < node->input_count; i++) {
            const Slot *slot =
                node->inputs[i] ? gatherer->lineages[node->inputs[i]->id].slot : NULL;
            if (slot && !find_recent(gatherer, gatherer->gatherings.count, slot))
                LIST_PUSH(arena, &gatherer->gatherings, (Gathering){slot, node});
        }
    }
    const Node *barrier = NULL;
    for (int n = g->nodes.count - 1; n >= 0; n--)
        gatherer->barriers[n] = barrier =
            op_is_control(g->nodes.items[n]->op) ? g->nodes.items[n] : barrier;
}

static void start(Graph *g, Gathering *gathering)
{
    const Slot *slot = gathering->slot;
    if (!gathering->started)
        gathering->started =
            graph_start(g, (CollectiveAttributes){COLLECTIVE_GATHER, tensor_count(&slot->tensor)},
                        graph_slot_before(g, slot->shard));
}

/* Nothing may be in flight across control flow. The next large gathering may lie behind a small
 * one, as a weight does behind a bias. */
static void start_ahead(Graph *g, Gatherer *gatherer, const Node *reader)
{
    int64_t room = overlap_budget(gatherer->elements);
    int end = (int)min_i64(gatherer->awaited + RECENT, gatherer->gatherings.count);
    for (int i = gatherer->awaited; i < end; i++) {
        Gathering *next = &gatherer->gatherings.items[i];
        room -= tensor_count(&next->slot->tensor);
        if (room >= 0 && gatherer->barriers[next->reader->id] == gatherer->barriers[reader->id])
            start(g, next);
    }
}

static Gathering *await_next(Graph *g, Gatherer *gatherer)
{
    Gathering *gathering = &gatherer->gatherings.items[gatherer->awaited++];
    start(g, gathering);
    gathering->whole = graph_reshape(g, graph_await(g, gathering->started),
                                     tensor_type(&gathering->slot->tensor).shape);
    gathering->forms = NEW_ARRAY(g->arena, Value *, gatherer->most_forms);
    start_ahead(g, gatherer, gathering->reader);
    return gathering;
}

static Value *make_form(Graph *g, const Gatherer *gatherer, Gathering *gathering,
                        const Value *value)
{
    if (!value->node)
        return gathering->whole;
    Value **form = &gathering->forms[gatherer->lineages[value->id].position];
    if (!*form)
        *form = graph_apply(g, value->node->op, value->node->attributes, 1,
                            (Value *[]){make_form(g, gatherer, gathering, value->node->inputs[0])});
    return *form;
}

static void visit(Rewrite *rewrite, const Node *node)
{
    Gatherer *gatherer = rewrite->state;
    Graph *g = rewrite->target;
    if (is_form(gatherer, node))
        return;
    Value **inputs = NEW_ARRAY(g->arena, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
        const Value *input = node->inputs[i];
        const Slot *slot = input ? gatherer->lineages[input->id].slot : NULL;
        Gathering *gathering = slot ? find_recent(gatherer, gatherer->awaited, slot) : NULL;
        if (slot && !gathering)
            gathering = await_next(g, gatherer);
        inputs[i] = slot ? make_form(g, gatherer, gathering, input) : rewrite_image(rewrite, input);
    }
    rewrite_apply(rewrite, node, inputs);
}

/* A result that is only a form of a hollow slot is given a node to read that. */
static void read_end(Graph *g, Value **end)
{
    const Value *base = *end;
    while (base->node && base->node->input_count == 1)
        base = base->node->inputs[0];
    if (base->slot && base->slot->is_hollow)
        *end = graph_scale(g, *end, 1);
}

Graph *pass_gather_shards(Arena *arena, const Graph *source, Error *error)
{
    Graph *g = graph_rewrite(arena, source, rewrite_keep, NULL, error);
    if (!g)
        return NULL;
    LIST_EACH (output, &g->outputs)
        read_end(g, &output->value);
    LIST_EACH (update, &g->updates) {
        if (update->slot->is_hollow)
            graph_fail(g,
                       "shard = full cannot have a forward change the parameter %s; use "
                       "shard = optimizer",
                       update->slot->name);
        read_end(g, &update->value);
    }
    Gatherer gatherer = {NEW_ARRAY(arena, Lineage, g->values.count),
                         .barriers = NEW_ARRAY(arena, const Node *, g->nodes.count)};
    trace_lineages(arena, &gatherer, g);
    plan_gatherings(arena, &gatherer, g);
    return graph_rewrite(arena, g, visit, &gatherer, error);
}
