/* Works each rounded weight out, by running the part of the graph that leads to it. */
#include "model/quantization.h"

#include "graph/decompose.h"
#include "passes/passes.h"

#include <string.h>

double relative_error(double squared_error, double squared_size)
{
    return squared_error == 0 ? 0 : sqrt(squared_error / squared_size);
}

static bool is_no_norm_of_conv(const Node *node, const void *context)
{
    return node->op != &op_batch_norm || !value_made_by(node->inputs[0], &op_conv);
}

static const Graph *fold_norms(Job *job, const Graph *source)
{
    const Graph *g = graph_decompose(job->arena, source, is_no_norm_of_conv, NULL, job->error);
    return pass_fold_scales(job->arena, g, FOLD_ALWAYS, job->error);
}

static bool check_skips(const Quantization *q, const Patterns *skip)
{
    Words names = {0};
    LIST_EACH (entry, &q->source->state)
        LIST_EACH (layer, &q->layers)
            if (layer->parameter == entry->slot)
                LIST_PUSH(q->job->arena, &names, entry->name);
    return patterns_check(skip, &names, "layer's weight", q->job->error);
}

static Slot *new_slot(const Quantization *q, const Layer *layer, const Tensor *tensor)
{
    Slot *slot = store_add(layer->parameter->store, NULL, SLOT_BUFFER, tensor->dtype, tensor->rank,
                           tensor->sizes);
    slot_fill(slot, tensor, q->job->error);
    return slot;
}

enum { BYTES, SCALE, ERROR, BIAS, RESULT_COUNT };

static Graph *build_rounding(Arena *arena, const Quantization *q, const Layer *layer,
                             const bool *steady)
{
    Nodes nodes = {0};
    LIST_EACH (node, &q->graph->nodes)
        if (steady[(*node)->outputs[0]->id])
            LIST_PUSH(arena, &nodes, *node);
    Value *bias = layer->node->op == &op_conv ? layer->node->inputs[2] : NULL;
    Value *ends[] = {(Value *)layer->stored, bias};
    bool is_folded = bias && bias->node && steady[bias->id];
    Graph part = graph_part(q->graph, arena, nodes, (Values){ends, 1 + is_folded});
    Graph *g = graph_rewrite(arena, &part, rewrite_keep, NULL, q->job->error);
    if (!g)
        return NULL;
    Value *rows = layer_rows(g, layer, g->outputs.items[0].value);
    RoundedWeight weight = weight_round(g, rows, layer->scheme);
    Value *restored = weight_restore(g, weight, layer->scheme, rows->type.shape);
    Value *results[RESULT_COUNT] = {weight.bytes, weight.scale,
                                    graph_squared_error(g, restored, rows),
                                    is_folded ? g->outputs.items[1].value : NULL};
    g->outputs.count = 0;
    for (int i = 0; i < RESULT_COUNT && results[i]; i++)
        LIST_PUSH(arena, &g->outputs, (NamedValue){"result", results[i]});
    return g;
}

/* An earlier layer that has the same bytes; or NULL. */
static const Layer *find_twin(const Quantization *q, const Layer *layer)
{
    for (const Layer *other = q->layers.items; other < layer; other++)
        if (other->bytes && other->stored == layer->stored &&
            other->is_transposed == layer->is_transposed)
            return other;
    return NULL;
}

static bool round_weight(Quantization *q, Layer *layer, const bool *steady)
{
    Job *job = q->job;
    double *error = &q->weight_errors[layer - q->layers.items];
    const Layer *twin = find_twin(q, layer);
    if (twin) {
        layer->bytes = twin->bytes;
        layer->scale = twin->scale;
        *error = q->weight_errors[twin - q->layers.items];
        return true;
    }
    Arena *arena = arena_new();
    Context *context = context_on_host(job->context, job->error);
    const Graph *g = build_rounding(arena, q, layer, steady);
    Tensor results[RESULT_COUNT];
    if (g && graph_run(job->arena, context, g, NULL, results, job->error)) {
        layer->bytes = new_slot(q, layer, &results[BYTES]);
        layer->scale = new_slot(q, layer, &results[SCALE]);
        layer->bias = g->outputs.count > BIAS ? new_slot(q, layer, &results[BIAS]) : NULL;
        *error = relative_error(tensor_get(&results[ERROR], 0), tensor_get(&results[ERROR], 1));
        if (isnan(*error))
            fail(job->error,
                 "'%s' has numbers that are not finite, so it cannot be quantised; "
                 "leave it in floats with --skip",
                 layer->parameter->name);
    }
    arena_free(arena);
    return !failed(job->error);
}

bool quantization_start(Job *job, const Bundle *source, Scheme scheme, Rounding rounding,
                        const Patterns *skip, Quantization *q)
{
    *q = (Quantization){job, source, fold_norms(job, source->graph)};
    if (!q->graph)
        return false;
    q->layers = layers_find(job->arena, q->graph);
    q->weight_errors = NEW_ARRAY(job->arena, double, q->layers.count);
    const bool *steady = find_steady_values(job->arena, q->graph);
    check_skips(q, skip);
    LIST_EACH (layer, &q->layers) {
        if (failed(job->error) || patterns_match_slot(skip, &source->state, layer->parameter))
            continue;
        layer_choose(layer, scheme, rounding);
        round_weight(q, layer, steady);
    }
    return !failed(job->error);
}

/* ---- The state_dict ---- */

static bool has_name(const StateDict *state, const char *name)
{
    LIST_EACH (entry, state)
        if (text_equal(entry->name, name))
            return true;
    return false;
}

/* One parameter may hold several weights, as attention's does. */
static void enter(Arena *arena, StateDict *state, Slot *slot, const char *name)
{
    if (!slot || slot->name)
        return;
    slot->name = name;
    for (int i = 2; has_name(state, slot->name); i++)
        slot->name = text_format(arena, "%s_%d", name, i);
    LIST_PUSH(arena, state, (StateEntry){slot->name, slot});
}

static void enter_layer(Arena *arena, StateDict *state, const Layer *layer)
{
    const char *name = layer->parameter->name;
    enter(arena, state, layer->bytes, name);
    enter(arena, state, layer->scale, text_format(arena, "%s_scale", layer->bytes->name));
    int stem = (int)(strlen(name) - strlen("weight"));
    enter(arena, state, layer->bias,
          text_ends_with(name, "weight") ? text_format(arena, "%.*sbias", stem, name)
                                         : text_format(arena, "%s_bias", name));
}

bool quantization_finish(const Quantization *q, Bundle *bundle)
{
    Arena *arena = q->job->arena;
    Graph *g = pass_quantize(arena, q->graph, &q->layers, NULL, q->job->error);
    if (!g)
        return false;
    *bundle = (Bundle){g, .properties = q->source->properties};
    LIST_EACH (entry, &q->source->state)
        graph_slot_before(g, entry->slot);
    const int *uses = graph_count_uses(arena, g);
    LIST_EACH (entry, &q->source->state)
        if (uses[graph_slot_before(g, entry->slot)->id])
            LIST_PUSH(arena, &bundle->state, *entry);
    LIST_EACH (layer, &q->layers)
        if (layer->bytes)
            enter_layer(arena, &bundle->state, layer);
    return true;
}
