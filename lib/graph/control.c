/* Builds control flow. A body is traced in the graph itself, like any other formula, and its nodes
 * are then moved out into a subgraph. So it can use whatever is in scope. */
#include "graph/control.h"

#include "graph/ops.h"
#include "graph/rewrite.h"

Value *graph_placeholder(Graph *g, Type type)
{
    return graph_apply(g, &op_placeholder, &type, 0, NULL);
}

Type item_type(const Value *sequence)
{
    Type type = {sequence->type.dtype};
    for (int axis = 1; axis < value_rank(sequence); axis++)
        type.shape.dims[type.shape.rank++] = value_dim(sequence, axis);
    return type;
}

Values graph_call_pure(Graph *g, Body *body, Value *const *arguments, void *context)
{
    int first = g->values.count;
    Values results = body(g, arguments, context);
    LIST_EACH (update, &g->updates)
        if (update->value->id >= first)
            graph_fail(g, "a branch or a mapped function cannot change %s; return the new value",
                       update->slot->name ? update->slot->name : "a tensor in place");
    return results;
}

/* The nodes from `first` on that belong in a body: all, or those that depend on an argument. */
static Nodes gather_nodes(Graph *g, int first, const Values *arguments)
{
    bool *inside = NEW_ARRAY(g->arena, bool, g->values.count), measured = false;
    for (int i = 0; arguments && i < arguments->count; i++)
        inside[arguments->items[i]->id] = true;
    Nodes nodes = {0};
    for (int n = first; n < g->nodes.count; n++) {
        Node *node = g->nodes.items[n];
        bool belongs = !arguments || measured; /* Any later node may use a measured size. */
        for (int i = 0; i < node->input_count; i++)
            belongs = belongs || (node->inputs[i] && inside[node->inputs[i]->id]);
        for (int i = 0; i < node->output_count; i++)
            inside[node->outputs[i]->id] = belongs;
        measured = measured || (belongs && node->op == &op_measure);
        if (belongs)
            LIST_PUSH(g->arena, &nodes, node);
    }
    return nodes;
}

/* Adds to `operands` the values from outside that a part reads, but for constants. */
static void capture(Graph *g, const Graph *part, Values *operands)
{
    int *uses = graph_count_uses(g->arena, part);
    LIST_EACH (operand, operands)
        uses[(*operand)->id] = 0;
    LIST_EACH (node, &part->nodes)
        for (int i = 0; i < (*node)->output_count; i++)
            uses[(*node)->outputs[i]->id] = 0;
    LIST_EACH (value, &part->values)
        if (uses[(*value)->id] && (*value)->kind != VALUE_CONSTANT)
            LIST_PUSH(g->arena, operands, *value);
}

static const Graph *outline(Graph *g, Graph part, Values inputs)
{
    part.inputs = inputs;
    const Graph *body = graph_rewrite(g->arena, &part, rewrite_keep, NULL, g->error);
    LIST_EACH (node, &part.nodes)
        (*node)->outlined = true;
    return body;
}

/* The node's outputs; or, after an error, as many stand-ins as there would have been. */
static Values apply_control(Graph *g, const Op *op, const void *attributes, Values inputs,
                            int count)
{
    const Node *node = graph_node(g, op, attributes, inputs.count, inputs.items);
    Values results = {0};
    for (int i = 0; i < count; i++)
        LIST_PUSH(g->arena, &results, node->outputs[failed(g->error) ? 0 : i]);
    return results;
}

Values graph_cond(Graph *g, Value *condition, Body *branch, void *if_true, void *if_false)
{
    Values inputs = {0}, operands = {0};
    LIST_PUSH(g->arena, &inputs,
              graph_cast(g, graph_reshape(g, condition, (Shape){0}), DTYPE_BOOL));
    Graph parts[2];
    for (int i = 0; i < 2; i++) {
        int first = g->nodes.count;
        Values results = graph_call_pure(g, branch, NULL, i ? if_false : if_true);
        parts[i] = graph_part(g, g->arena, gather_nodes(g, first, NULL), results);
    }
    parts[0].values = parts[1].values;
    capture(g, &parts[0], &operands);
    capture(g, &parts[1], &operands);
    CondAttributes cond = {outline(g, parts[0], operands), outline(g, parts[1], operands)};
    LIST_EACH (operand, &operands)
        LIST_PUSH(g->arena, &inputs, *operand);
    return apply_control(g, &op_cond, &cond, inputs, parts[0].outputs.count);
}

Values graph_scan(Graph *g, Scan scan, Body *body, void *context)
{
    Values inputs = {0}, arguments = {0};
    LIST_EACH (carry, &scan.carries) {
        LIST_PUSH(g->arena, &inputs, *carry);
        LIST_PUSH(g->arena, &arguments, graph_placeholder(g, (*carry)->type));
    }
    LIST_EACH (sequence, &scan.sequences) {
        LIST_PUSH(g->arena, &inputs, *sequence);
        LIST_PUSH(g->arena, &arguments, graph_placeholder(g, item_type(*sequence)));
    }
    int first = g->nodes.count;
    Values results = graph_call_pure(g, body, arguments.items, context);
    Graph part = graph_part(g, g->arena, gather_nodes(g, first, &arguments), results);
    capture(g, &part, &arguments);
    for (int i = inputs.count; i < arguments.count; i++)
        LIST_PUSH(g->arena, &inputs, arguments.items[i]);
    ScanAttributes attributes = {outline(g, part, arguments), scan.carries.count,
                                 scan.sequences.count, scan.length, scan.reverse};
    return apply_control(g, &op_scan, &attributes, inputs, results.count);
}

Dim graph_measure(Graph *g, Value *count)
{
    Dim symbol = dim_fresh_symbol("count");
    graph_apply(g, &op_measure, &(MeasureAttributes){symbol},
                VALUES(graph_cast(g, count, DTYPE_INT64)));
    return dim_sub(symbol, dim_of(1));
}
