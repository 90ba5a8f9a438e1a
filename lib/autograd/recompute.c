/* Repeats stretches of the forward pass inside the backward pass. */
#include "autograd/recompute.h"

#include "graph/control.h"
#include "graph/rewrite.h"
#include "tensor/ops/rule.h"

/* (x) -> x. It costs nothing, but no pass sees through it, so what is computed from it is not
 * merged with what was computed from x. The passes keep the order of nodes, so that is enough. */
static const Op op_barrier = {
    "barrier", .version = NEVER_STORED, INPUTS(1, 1), .infer = like_first_input, .is_view = true,
};

typedef struct {
    int backward;
    const Span **spans; /* by node id; NULL for a node that runs once */
    bool *escapes;      /* by value id: the forward pass reads it outside its span */
    Value **repeats;    /* by value id, in the target */
} Repeater;

static const Span *span_of(const Repeater *repeater, const Value *value)
{
    return value && value->node ? repeater->spans[value->node->id] : NULL;
}

static Value *input_of_repeat(Rewrite *rewrite, const Span *span, const Value *input)
{
    const Repeater *repeater = rewrite->state;
    if (span_of(repeater, input) == span)
        return repeater->repeats[input->id];
    Value *image = rewrite_image(rewrite, input);
    return !image || image->kind == VALUE_CONSTANT
               ? image
               : graph_apply(rewrite->target, &op_barrier, NULL, VALUES(image));
}

/* Whatever the backward pass turns out not to need is dead, and falls away. */
static void repeat(Rewrite *rewrite, const Span *span)
{
    const Repeater *repeater = rewrite->state;
    Graph *g = rewrite->target;
    for (int n = span->first; n < span->end; n++) {
        const Node *node = rewrite->source->nodes.items[n];
        if (!repeater->spans[n] || !node_is_live(node, rewrite->uses))
            continue;
        g->place = node->place;
        Value **inputs = NEW_ARRAY(g->arena, Value *, node->input_count);
        for (int i = 0; i < node->input_count; i++)
            inputs[i] = input_of_repeat(rewrite, span, node->inputs[i]);
        const Node *copy = graph_node(g, node->op, node->attributes, node->input_count, inputs);
        for (int i = 0; i < node->output_count && !failed(g->error); i++)
            repeater->repeats[node->outputs[i]->id] = copy->outputs[i];
    }
}

static void visit(Rewrite *rewrite, const Node *node)
{
    const Repeater *repeater = rewrite->state;
    Graph *g = rewrite->target;
    Value **inputs = rewrite_inputs(rewrite, node);
    for (int i = 0; node->id >= repeater->backward && i < node->input_count; i++) {
        const Value *input = node->inputs[i];
        const Span *span = span_of(repeater, input);
        if (!span || repeater->escapes[input->id])
            continue;
        if (!repeater->repeats[input->id])
            repeat(rewrite, span);
        inputs[i] = repeater->repeats[input->id];
    }
    g->place = node->place;
    rewrite_apply(rewrite, node, inputs);
}

Graph *autograd_recompute(const Graph *g, const Spans *spans, int backward)
{
    Repeater repeater = {backward, NEW_ARRAY(g->arena, const Span *, g->nodes.count),
                         NEW_ARRAY(g->arena, bool, g->values.count),
                         NEW_ARRAY(g->arena, Value *, g->values.count)};
    /* A size is measured once. */
    LIST_EACH (span, spans)
        for (int n = span->first; n < span->end; n++)
            repeater.spans[n] = g->nodes.items[n]->op == &op_measure ? NULL : span;
    for (int n = 0; n < backward; n++) {
        const Node *node = g->nodes.items[n];
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] && span_of(&repeater, node->inputs[i]) != repeater.spans[n])
                repeater.escapes[node->inputs[i]->id] = true;
    }
    return graph_rewrite(g->arena, g, visit, &repeater, g->error);
}
