/* Moves slices back through the work that treats each position of their axis alone, so that what
 * nobody reads is not computed. A classifier that reads one token of its last layer gains most. */
#include "graph/axes.h"
#include "passes/passes.h"
#include "passes/patterns.h"

/* What all the readers of a value want of it. */
typedef struct {
    bool is_read;
    SliceAttributes part;
} Demand;

static const SliceAttributes whole = {.axis = WHOLE};

/* ---- Finding what is wanted, from the outputs back ---- */

/* What the node needs of an input, to make this part of its first result. */
static SliceAttributes part_needed(const Node *node, int input, SliceAttributes part)
{
    if (node->op == &op_slice)
        return *(const SliceAttributes *)node->attributes;
    if (part.axis != WHOLE)
        part.axis = node_input_axis(node, input, (int)part.axis);
    return part;
}

static bool can_narrow(const Node *node, SliceAttributes part, const Demand *demands)
{
    bool can = false;
    for (int i = 0; node->op != &op_slice && i < node->input_count; i++)
        can |= node->inputs[i] && part_needed(node, i, part).axis != WHOLE;
    for (int i = 1; i < node->output_count; i++)
        can &= !demands[node->outputs[i]->id].is_read;
    return can;
}

static void want(Demand *demand, SliceAttributes part)
{
    SliceAttributes other = demand->part;
    bool agrees = !demand->is_read ||
                  (part.axis == other.axis && part.step == other.step &&
                   dim_equal(part.start, other.start) && dim_equal(part.length, other.length));
    *demand = (Demand){true, agrees ? part : whole};
}

/* By value id, the part of it that will be made. NULL if that is the whole of each. */
static SliceAttributes *find_parts(Arena *arena, const Graph *g)
{
    const int *uses = graph_count_uses(arena, g);
    Demand *demands = NEW_ARRAY(arena, Demand, g->values.count);
    SliceAttributes *parts = NEW_ARRAY(arena, SliceAttributes, g->values.count);
    for (int i = 0; i < g->values.count; i++)
        parts[i] = whole;
    LIST_EACH (output, &g->outputs)
        want(&demands[output->value->id], whole);
    LIST_EACH (update, &g->updates)
        want(&demands[update->value->id], whole);
    bool narrows = false;
    for (int n = g->nodes.count - 1; n >= 0; n--) {
        const Node *node = g->nodes.items[n];
        if (!node_is_live(node, uses))
            continue;
        int id = node->outputs[0]->id;
        if (demands[id].is_read && can_narrow(node, demands[id].part, demands)) {
            parts[id] = demands[id].part;
            narrows = true;
        }
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i])
                want(&demands[node->inputs[i]->id], part_needed(node, i, parts[id]));
    }
    return narrows ? parts : NULL;
}

/* ---- Making only that ---- */

static void narrow_node(Rewrite *rewrite, const Node *node)
{
    const SliceAttributes *parts = rewrite->state;
    Graph *g = rewrite->target;
    const Value *result = node->outputs[0];
    SliceAttributes part = parts[result->id];
    Value **inputs = rewrite_inputs(rewrite, node);
    for (int i = 0; i < node->input_count; i++) {
        SliceAttributes needed = inputs[i] ? part_needed(node, i, part) : whole;
        if (needed.axis != WHOLE && parts[node->inputs[i]->id].axis == WHOLE)
            inputs[i] = graph_apply(g, &op_slice, &needed, VALUES(inputs[i]));
    }
    if (node->op == &op_slice) {
        rewrite_replace(rewrite, result, inputs[0]);
    } else if (part.axis != WHOLE) {
        rewrite_replace(rewrite, result,
                        graph_node_along(g, node, inputs, (int)part.axis, part.length)->outputs[0]);
    } else {
        rewrite_apply(rewrite, node, inputs);
    }
}

const Graph *pass_narrow(Arena *arena, const Graph *source, Error *error)
{
    bool slices = !failed(error) && graph_applies(source, &op_slice);
    SliceAttributes *parts = slices ? find_parts(arena, source) : NULL;
    return parts ? graph_rewrite(arena, source, narrow_node, parts, error) : source;
}
