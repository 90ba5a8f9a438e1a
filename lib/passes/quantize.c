/* Rounds the weights and the inputs of layers. The graph still multiplies floats, as ONNX's do. */
#include "passes/quantize.h"

#include "graph/ops.h"
#include "passes/passes.h"

/* A convolution's bias, residual and activation, and a pool, lie within this many nodes of it. */
enum { LONGEST_TAIL = 6 };

typedef struct {
    const Layers *layers;
    int next;                /* the first layer whose node is yet to be visited */
    Value **rounded[2];      /* by value id: as a convolution's input, and as a matmul's */
    const Layer **narrowers; /* by value id: the layer whose rounding of it serves sums too */
    Values errors;
} Quantizer;

static Value *rounded_input(Rewrite *rewrite, const Layer *layer)
{
    Quantizer *quantizer = rewrite->state;
    Graph *g = rewrite->target;
    const Value *input = layer->node->inputs[0];
    bool by_row = layer->node->op == &op_matmul && layer->rounding == ROUNDING_DYNAMIC;
    Value **rounded = &quantizer->rounded[by_row][input->id];
    if (*rounded)
        return *rounded;
    Value *x = graph_widen(g, rewrite_image(rewrite, input));
    Value *y = layer->rounding == ROUNDING_STATIC ? round_across(g, x, layer->range)
               : by_row                           ? round_each_row(g, x)
                                                  : round_each_sample(g, x);
    return *rounded = layer->bytes ? y : graph_with_gradient_of(g, y, x);
}

static Value *rounded_weight(Rewrite *rewrite, const Layer *layer)
{
    Graph *g = rewrite->target;
    Value *rows = layer_rows(g, layer, rewrite_image(rewrite, layer->stored));
    RoundedWeight weight =
        layer->bytes ? (RoundedWeight){graph_slot(g, layer->bytes), graph_slot(g, layer->scale)}
                     : weight_round(g, rows, layer->scheme);
    Value *restored = weight_restore(g, weight, layer->scheme, rows->type.shape);
    restored = layer->bytes ? restored : graph_with_gradient_of(g, restored, rows);
    return layer->node->op == &op_matmul ? graph_transpose(g, restored, 0, 1) : restored;
}

static void round_operands(Rewrite *rewrite, const Layer *layer, Value **inputs)
{
    if (!layer->scheme.bits)
        return;
    Graph *g = rewrite->target;
    for (int i = 0; i < layer->node->input_count; i++)
        inputs[i] = graph_widen(g, inputs[i]);
    inputs[layer->position] = rounded_weight(rewrite, layer);
    if (layer->rounding != ROUNDING_NONE)
        inputs[0] = rounded_input(rewrite, layer);
    if (layer->bias)
        inputs[2] = graph_widen(g, graph_slot(g, layer->bias));
}

/* NULL once the node has no more. */
static const Layer *next_layer(Quantizer *quantizer, const Node *node)
{
    const Layers *layers = quantizer->layers;
    bool has_one = quantizer->next < layers->count && layers->items[quantizer->next].node == node;
    return has_one ? &layers->items[quantizer->next++] : NULL;
}

static Quantizer start(Arena *arena, const Graph *source, const Layers *layers)
{
    int count = source->values.count;
    return (Quantizer){layers,
                       0,
                       {NEW_ARRAY(arena, Value *, count), NEW_ARRAY(arena, Value *, count)},
                       NEW_ARRAY(arena, const Layer *, count)};
}

/* ---- Quantising ---- */

static bool follows_conv(const Value *x, int reach)
{
    const Node *node = x->node;
    bool follows = value_made_by(x, &op_conv);
    if (reach && node && (node->op == &op_elementwise || node->op == &op_max_pool))
        for (int i = 0; i < node->input_count && !follows; i++)
            follows = follows_conv(node->inputs[i], reach - 1);
    return follows;
}

static void quantize_node(Rewrite *rewrite, const Node *node)
{
    Quantizer *quantizer = rewrite->state;
    Value **inputs = rewrite_inputs(rewrite, node);
    for (int i = 0; i < 2 && value_mapped_by(node->outputs[0], SCALAR_ADD); i++)
        if (quantizer->narrowers[node->inputs[i]->id])
            inputs[i] = rounded_input(rewrite, quantizer->narrowers[node->inputs[i]->id]);
    for (const Layer *layer; (layer = next_layer(quantizer, node));)
        round_operands(rewrite, layer, inputs);
    rewrite_apply_and_cast(rewrite, node, inputs);
}

Graph *pass_quantize(Arena *arena, const Graph *source, const Layers *layers, int *starts,
                     Error *error)
{
    Quantizer quantizer = start(arena, source, layers);
    /* If a residual is read as bytes too, the convolution that makes it need write no floats. */
    LIST_EACH (layer, layers) {
        const Value *x = layer->node->inputs[0];
        if (layer->rounding == ROUNDING_STATIC && x->type.dtype == DTYPE_FLOAT32 &&
            follows_conv(x, LONGEST_TAIL))
            quantizer.narrowers[x->id] = layer;
    }
    return graph_rewrite_noting(arena, source, quantize_node, &quantizer, starts, error);
}

/* ---- Comparing ---- */

Value *graph_squared_error(Graph *g, Value *near, Value *exact)
{
    exact = graph_cast(g, exact, DTYPE_FLOAT32);
    Value *terms[] = {graph_sub(g, graph_cast(g, near, DTYPE_FLOAT32), exact), exact};
    for (int i = 0; i < COUNT_OF(terms); i++)
        terms[i] = graph_sum(g, graph_mul(g, terms[i], terms[i]), (Ints){0}, DROP_DIMS);
    return graph_stack(g, 0, COUNT_OF(terms), terms);
}

static void compare_node(Rewrite *rewrite, const Node *node)
{
    Quantizer *quantizer = rewrite->state;
    Graph *g = rewrite->target;
    rewrite_keep(rewrite, node);
    for (const Layer *layer; (layer = next_layer(quantizer, node));) {
        Value **inputs = rewrite_inputs(rewrite, node);
        round_operands(rewrite, layer, inputs);
        Value *near = graph_apply(g, node->op, node->attributes, node->input_count, inputs);
        LIST_PUSH(g->arena, &quantizer->errors,
                  graph_squared_error(g, near, rewrite_image(rewrite, node->outputs[0])));
    }
}

Graph *pass_compare_layers(Arena *arena, const Graph *source, const Layers *layers, Error *error)
{
    Quantizer quantizer = start(arena, source, layers);
    Graph *g = graph_rewrite(arena, source, compare_node, &quantizer, error);
    if (!g)
        return NULL;
    g->outputs.count = g->updates.count = 0;
    LIST_EACH (value, &quantizer.errors)
        LIST_PUSH(arena, &g->outputs, (NamedValue){"error", *value});
    return g;
}
