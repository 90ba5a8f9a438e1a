/* Finds the ranges of the layers' inputs, and the errors of their results, by running samples. */
#include "quantize/quantize.h"

#include "graph/control.h"
#include "graph/ops.h"
#include "model/report.h"
#include "passes/passes.h"
#include "quantize/samples.h"

enum { MOST_SAMPLES_COMPARED = 32 };

const char *const rounding_names[] = {"float", "dynamic", "static"};

/* Each output of the graphs below is two numbers. */
typedef double Pair[2];

static double add(double a, double b)
{
    return a + b;
}

static double larger_or_nan(double a, double b)
{
    return isnan(b) || b > a ? b : a;
}

/* Runs the graph on `count` draws, spread over them all, and combines its outputs from 0 on. */
static Pair *gather(Job *job, const Graph *g, const Draws *draws, int count,
                    double (*combine)(double, double))
{
    if (failed(job->error))
        return NULL;
    Pair *totals = NEW_ARRAY(job->arena, Pair, g->outputs.count);
    Tensor *outputs = NEW_ARRAY(job->arena, Tensor, g->outputs.count);
    Program *program = program_compile(job->arena, job->context, g, WEIGHTS_STEADY, job->error);
    for (int64_t turn = 0; program && turn < count; turn++) {
        const Tensor *inputs = draws->items[turn * draws->count / count];
        if (!program_run(program, job->context, inputs, outputs, job->error))
            break;
        for (int i = 0; i < 2 * g->outputs.count; i++)
            totals[i / 2][i % 2] =
                combine(totals[i / 2][i % 2], tensor_get(&outputs[i / 2], i % 2));
    }
    return failed(job->error) ? NULL : totals;
}

/* How far below zero and how far above it the input of each static layer reaches. */
static Graph *build_reaches(const Quantization *q)
{
    Arena *arena = q->job->arena;
    Values inputs = {0};
    LIST_EACH (layer, &q->layers)
        if (layer->rounding == ROUNDING_STATIC)
            LIST_PUSH(arena, &inputs, layer->node->inputs[0]);
    Graph part = graph_part(q->graph, arena, q->graph->nodes, inputs);
    part.inputs = q->graph->inputs;
    Graph *g = graph_rewrite(arena, &part, rewrite_keep, NULL, q->job->error);
    for (int i = 0; g && i < inputs.count; i++) {
        Value **x = &g->outputs.items[i].value;
        /* With a zero, since a mask may have picked no rows. */
        Value *all = graph_pad(g, graph_flatten(g, *x, 0, -1), 0, dim_of(0), dim_of(1), 0);
        Value *low = graph_reduce(g, SCALAR_MINIMUM, all, (Ints){0}, DROP_DIMS);
        Value *high = graph_reduce(g, SCALAR_MAXIMUM, all, (Ints){0}, DROP_DIMS);
        *x = graph_stack(g, 0, VALUES(graph_scale(g, low, -1), high));
    }
    return g;
}

static bool calibrate(Quantization *q, const Draws *draws, const char *data)
{
    Pair *reach = gather(q->job, build_reaches(q), draws, draws->count, larger_or_nan);
    LIST_EACH (layer, &q->layers) {
        if (!reach || layer->rounding != ROUNDING_STATIC)
            continue;
        layer->range = (Range){-(*reach)[0], (*reach)[1]};
        if (!isfinite(layer->range.high - layer->range.low))
            return fail(q->job->error,
                        "on %s, the input of '%s' is not finite; look for NaNs in "
                        "the data, or leave the layer in floats with --skip",
                        data, layer->parameter->name);
        /* The samples say nothing of a layer that they never reach, such as a rare expert. */
        if (layer->range.high == layer->range.low)
            layer_choose(layer, layer->scheme, ROUNDING_DYNAMIC);
        reach++;
    }
    return reach;
}

/* Leaves out what is not finite in `exact`, such as masked logits. */
static Value *finite_error(Graph *g, Value *near, Value *exact)
{
    exact = graph_cast(g, exact, DTYPE_FLOAT32);
    Value *counts = graph_less(g, graph_unary(g, SCALAR_ABS, exact), graph_scalar(g, INFINITY));
    Value *zero = graph_scalar(g, 0);
    return graph_squared_error(g, graph_where(g, counts, graph_cast(g, near, DTYPE_FLOAT32), zero),
                               graph_where(g, counts, exact, zero));
}

static Graph *build_comparison(const Quantization *q, const Graph *quantized)
{
    Graph *g = graph_new(q->job->arena, q->job->error);
    LIST_EACH (input, &quantized->inputs)
        graph_input(g, (*input)->name, (*input)->type);
    Value *near = graph_inline(g, quantized, g->inputs.items).items[0];
    Value *exact = graph_inline(g, q->source->graph, g->inputs.items).items[0];
    g->updates.count = 0;
    graph_output(g, "error",
                 shape_equal(&near->type.shape, &exact->type.shape)
                     ? finite_error(g, near, exact)
                     : graph_full(g, SHAPE(dim_of(2)), DTYPE_FLOAT32, NAN));
    return g;
}

static bool measure(const Quantization *q, const Draws *draws, Quantized *quantized)
{
    Job *job = q->job;
    int count = (int)min_i64(draws->count, MOST_SAMPLES_COMPARED);
    Pair *whole = gather(job, build_comparison(q, quantized->bundle.graph), draws, count, add);
    Pair *each = gather(job, pass_compare_layers(job->arena, q->graph, &q->layers, job->error),
                        draws, count, add);
    if (!whole || !each)
        return false;
    quantized->output_error = relative_error(whole[0][0], whole[0][1]);
    for (int i = 0; i < q->layers.count; i++)
        quantized->layers.items[i].output_error = relative_error(each[i][0], each[i][1]);
    return true;
}

static size_t state_bytes(const StateDict *state)
{
    size_t bytes = 0;
    LIST_EACH (entry, state)
        bytes +=
            text_equal(entry->name, entry->slot->name) ? tensor_bytes(&entry->slot->tensor) : 0;
    return bytes;
}

static void describe(const Quantization *q, Quantized *quantized)
{
    for (int i = 0; i < q->layers.count; i++) {
        const Layer *layer = &q->layers.items[i];
        LIST_PUSH(q->job->arena, &quantized->layers,
                  (LayerReport){layer->parameter->name,
                                shape_count(&layer->stored->type.shape).constant, layer->scheme,
                                layer->rounding, q->weight_errors[i], NAN});
    }
    quantized->bytes_before = state_bytes(&q->source->state);
    quantized->bytes_after = state_bytes(&quantized->bundle.state);
}

bool quantize_model(Job *job, const QuantizeRequest *request, Quantized *quantized)
{
    Given given = {0};
    if (request->data && !given_read(job, request->data, request->overrides, &given))
        return false;
    Model *model = model_open(job, request->path, request->weights, request->overrides);
    Draws draws = {0};
    Bundle *source = NEW(job->arena, Bundle);
    if (!model || !model_bundle(model, &(Words){0}, source))
        return false;
    model_mention_weights(model);
    Quantization q;
    Rounding rounding = request->data ? ROUNDING_STATIC : ROUNDING_DYNAMIC;
    if (!quantization_start(job, source, request->scheme, rounding, &request->skip, &q))
        return false;
    if (!q.layers.count)
        return fail(job->error,
                    "%s has no convolution, linear layer or embedding with float32 or "
                    "16-bit weights; if it is quantised already, start from the original",
                    model->name);
    if (request->data &&
        (!samples_draw(model, source->graph, &given, request->most_samples, &draws) ||
         !calibrate(&q, &draws, request->data)))
        return false;
    *quantized = (Quantized){.samples = draws.count, .output_error = NAN};
    if (!quantization_finish(&q, &quantized->bundle))
        return false;
    describe(&q, quantized);
    return !draws.count || measure(&q, &draws, quantized);
}

const char *quantized_json(Arena *arena, const Quantized *quantized)
{
    json_t *layers = json_array();
    LIST_EACH (layer, &quantized->layers)
        json_array_append_new(
            layers,
            json_pack("{so sI so so ss so so}", "name", report_text(layer->name), "count",
                      (json_int_t)layer->count, "bits",
                      layer->scheme.bits ? json_integer(layer->scheme.bits) : json_null(), "group",
                      layer->scheme.group ? json_integer(layer->scheme.group) : json_null(),
                      "input", rounding_names[layer->rounding], "weight_error",
                      report_real(layer->weight_error), "output_error",
                      report_real(layer->output_error)));
    return report_finish(arena, json_pack("{sI sI sI so so}", "bytes_before",
                                          (json_int_t)quantized->bytes_before, "bytes_after",
                                          (json_int_t)quantized->bytes_after, "samples",
                                          (json_int_t)quantized->samples, "output_error",
                                          report_real(quantized->output_error), "layers", layers));
}
