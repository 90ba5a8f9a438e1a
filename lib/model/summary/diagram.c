/* Gathers a graph's nodes into the boxes of a diagram. */
#include "model/summary/diagram.h"

enum { NO_BOX = -1 };

/* What a value stands for in the diagram: a box's result, a parameter, or neither. */
typedef struct {
    bool is_needed;
    int box;
    const Slot *weight;
} Origin;

typedef struct {
    Arena *arena;
    Diagram diagram;
    Origin *origins; /* by value */
    Map links;       /* the pairs of a box and what it reads, so far */
} Drawing;

static bool is_needed(const Drawing *drawing, const Node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (drawing->origins[node->outputs[i]->id].is_needed)
            return true;
    return false;
}

static void find_origins(Drawing *drawing, const Graph *g)
{
    Origin *origins = drawing->origins = NEW_ARRAY(drawing->arena, Origin, g->values.count);
    for (int i = 0; i < g->values.count; i++) {
        const Value *value = g->values.items[i];
        bool is_weight = value->kind == VALUE_SLOT && value->slot->kind == SLOT_PARAMETER;
        origins[i] = (Origin){.box = NO_BOX, .weight = is_weight ? value->slot : NULL};
    }
    LIST_EACH (output, &g->outputs)
        origins[output->value->id].is_needed = true;
    for (int i = g->nodes.count - 1; i >= 0; i--) {
        const Node *node = g->nodes.items[i];
        for (int input = is_needed(drawing, node) ? node->input_count : 0; input-- > 0;)
            if (node->inputs[input])
                origins[node->inputs[input]->id].is_needed = true;
    }
}

static int add_box(Drawing *drawing, DiagramBox box)
{
    LIST_PUSH(drawing->arena, &drawing->diagram.boxes, box);
    return drawing->diagram.boxes.count - 1;
}

static void read_value(Drawing *drawing, int reader, const Value *value)
{
    DiagramBox *box = &drawing->diagram.boxes.items[reader];
    Origin origin = drawing->origins[value->id];
    intptr_t link[] = {reader, origin.box, (intptr_t)origin.weight};
    if (origin.box == reader || map_get_bytes(&drawing->links, link, sizeof link))
        return;
    map_put_bytes(&drawing->links, link, sizeof link, drawing);
    if (origin.box != NO_BOX)
        LIST_PUSH(drawing->arena, &box->sources, origin.box);
    if (origin.weight && box->kind != BOX_LAYER) {
        box->name = *box->name ? box->name : origin.weight->name;
        box->parameters += tensor_count(&origin.weight->tensor);
    }
}

static void put_in_box(Drawing *drawing, const Node *node, int box)
{
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            read_value(drawing, box, node->inputs[i]);
    for (int i = 0; i < node->output_count; i++)
        drawing->origins[node->outputs[i]->id].box = box;
}

/* If the node needs no box, hands what it reads on to its readers. */
static bool pass_through(Drawing *drawing, const Node *node)
{
    Origin passed = {true, NO_BOX};
    for (int i = 0; i < node->input_count; i++) {
        Origin origin = node->inputs[i] ? drawing->origins[node->inputs[i]->id] : passed;
        if ((origin.box != NO_BOX && !node->op->is_view) ||
            (origin.weight && passed.weight && origin.weight != passed.weight))
            return false;
        passed = origin.box != NO_BOX || origin.weight ? origin : passed;
    }
    for (int i = 0; i < node->output_count; i++)
        drawing->origins[node->outputs[i]->id] = passed;
    return true;
}

static const char *op_title(const Node *node)
{
    if (node->op == &op_elementwise)
        return scalar_names[((const ElementwiseAttributes *)node->attributes)->function];
    return node->op->name;
}

static void draw_ops(Drawing *drawing, const Graph *g, int first, int end)
{
    for (int i = first; i < end; i++) {
        const Node *node = g->nodes.items[i];
        if (is_needed(drawing, node) && !pass_through(drawing, node))
            put_in_box(drawing, node,
                       add_box(drawing,
                               (DiagramBox){BOX_OP, op_title(node), "", &node->outputs[0]->type}));
    }
}

static void draw_layer(Drawing *drawing, const Graph *g, const LayerSummary *layer)
{
    int box = NO_BOX;
    for (int i = layer->first_node; i < layer->end_node; i++) {
        if (!is_needed(drawing, g->nodes.items[i]))
            continue;
        if (box == NO_BOX)
            box = add_box(drawing, (DiagramBox){BOX_LAYER, layer->class_name, layer->name,
                                                layer->output, layer->parameters});
        put_in_box(drawing, g->nodes.items[i], box);
    }
}

/* Draws the nodes of one call, whose layers are those at `depth` from number `next` on. Gives the
 * number of the layer after them. */
static int draw_call(Drawing *drawing, const Summary *summary, int next, int depth, int first_node,
                     int end_node)
{
    const LayerSummary *layers = summary->layers.items;
    Diagram *diagram = &drawing->diagram;
    while (next < summary->layers.count && layers[next].depth == depth) {
        const LayerSummary *layer = &layers[next++];
        draw_ops(drawing, summary->graph, first_node, layer->first_node);
        first_node = layer->end_node;
        if (next == summary->layers.count || layers[next].depth <= depth) {
            draw_layer(drawing, summary->graph, layer);
            continue;
        }
        int group = diagram->groups.count;
        LIST_PUSH(drawing->arena, &diagram->groups, (DiagramGroup){layer, diagram->boxes.count});
        next = draw_call(drawing, summary, next, depth + 1, layer->first_node, layer->end_node);
        diagram->groups.items[group].end = diagram->boxes.count;
        if (diagram->groups.items[group].first == diagram->boxes.count)
            diagram->groups.count = group;
    }
    draw_ops(drawing, summary->graph, first_node, end_node);
    return next;
}

Diagram diagram_of(Arena *arena, const Summary *summary)
{
    const Graph *g = summary->graph;
    Drawing drawing = {arena, .links = {.arena = arena}};
    find_origins(&drawing, g);
    LIST_EACH (input, &g->inputs)
        drawing.origins[(*input)->id].box =
            add_box(&drawing, (DiagramBox){BOX_PORT, "input", (*input)->name, &(*input)->type});
    draw_call(&drawing, summary, 0, 0, 0, g->nodes.count);
    LIST_EACH (output, &g->outputs)
        read_value(
            &drawing,
            add_box(&drawing, (DiagramBox){BOX_PORT, "output", output->name, &output->value->type}),
            output->value);
    return drawing.diagram;
}
