/* Finds a graph's layers, and what each can be rounded to. */
#include "graph/ops.h"
#include "passes/fusion.h"
#include "passes/quantize.h"

typedef struct {
    const Op *op;
    int position;
    bool is_matrix, is_transposed;
} Use;

static const Use uses_of_weights[] = {
    {&op_matmul, 1, true, true},  {&op_conv, 1},
    {&op_conv_input_gradient, 1}, {&op_index_select, 0, true},
    {&op_recurrence, 1, true},    {&op_recurrence, 2, true},
};

static int64_t size_of(const Slot *slot)
{
    return slot ? tensor_count(&slot->tensor) : 0;
}

/* By value id, the largest parameter that it comes from. What is quantised already has none. */
static const Slot **find_parameters(Arena *arena, const Graph *g)
{
    const Slot **parameters = NEW_ARRAY(arena, const Slot *, g->values.count);
    LIST_EACH (item, &g->values) {
        const Value *value = *item;
        const Node *node = value_made_by(value, &op_dequantize) ? NULL : value->node;
        const Slot **largest = &parameters[value->id];
        if (value->kind == VALUE_SLOT && value->slot->kind == SLOT_PARAMETER)
            *largest = value->slot;
        for (int i = 0; node && i < node->input_count; i++)
            if (node->inputs[i] && size_of(parameters[node->inputs[i]->id]) > size_of(*largest))
                *largest = parameters[node->inputs[i]->id];
    }
    return parameters;
}

static bool is_layer(const Node *node, const Use *use, const bool *steady, const Slot *parameter)
{
    const Value *weight = node->inputs[use->position];
    if (!steady[weight->id] || steady[node->outputs[0]->id] ||
        dtype_widened(weight->type.dtype) != DTYPE_FLOAT32 ||
        (use->is_matrix && value_rank(weight) != 2))
        return false;
    int64_t size = shape_count(&weight->type.shape).constant;
    return size > 0 && size <= size_of(parameter) &&
           (node->op != &op_index_select || ((const AxisAttributes *)node->attributes)->axis == 0);
}

/* So that a weight which is tied to another, as an embedding's is to the last layer's, stays so. */
static void look_behind(Layer *layer)
{
    for (const Node *node; (node = layer->stored->node); layer->stored = node->inputs[0]) {
        if (node->op == &op_permute && value_rank(layer->stored) == 2)
            layer->is_transposed ^=
                ((const PermuteAttributes *)node->attributes)->order.items[0] == 1;
        else if (node->op != &op_cast || !dtype_is_float(node->inputs[0]->type.dtype))
            return;
    }
}

Layers layers_find(Arena *arena, const Graph *g)
{
    const bool *steady = find_steady_values(arena, g);
    const int *uses = graph_count_uses(arena, g);
    const Slot **parameters = find_parameters(arena, g);
    Layers layers = {0};
    LIST_EACH (node, &g->nodes) {
        for (const Use *use = uses_of_weights; use < uses_of_weights + COUNT_OF(uses_of_weights);
             use++) {
            if (use->op != (*node)->op || !node_is_live(*node, uses))
                continue;
            const Value *weight = (*node)->inputs[use->position];
            Layer layer = {*node, use->position, parameters[weight->id], weight,
                           use->is_transposed};
            look_behind(&layer);
            if (is_layer(*node, use, steady, layer.parameter))
                LIST_PUSH(arena, &layers, layer);
        }
    }
    return layers;
}

void layer_choose(Layer *layer, Scheme scheme, Rounding rounding)
{
    const Node *node = layer->node;
    int64_t depth = shape_count(&layer->stored->type.shape).constant /
                    value_dim(layer->stored, layer->is_transposed).constant;
    bool takes_groups = depth % GROUPED_DEPTH_UNIT == 0;
    layer->scheme = takes_groups ? scheme : (Scheme){8};
    /* A depthwise convolution costs less than finding its input's range does. */
    bool pays = node->op == &op_matmul ||
                (node->op == &op_conv && (rounding == ROUNDING_STATIC || !conv_is_depthwise(node)));
    layer->rounding = pays && !scheme.group ? rounding : ROUNDING_NONE;
}

Value *layer_rows(Graph *g, const Layer *layer, Value *stored)
{
    return graph_cast(g, layer->is_transposed ? graph_transpose(g, stored, 0, 1) : stored,
                      DTYPE_FLOAT32);
}
