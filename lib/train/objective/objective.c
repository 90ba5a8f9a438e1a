/* Traces a model and its loss for one dataset. */
#include "train/objective/objective.h"

#include "graph/ops.h"
#include "model/units.h"
#include "passes/autocast.h"
#include "passes/quantize.h"
#include "passes/team.h"
#include "train/metrics.h"
#include "train/objective/compare.h"

#include <inttypes.h>

static bool loss_takes(const Loss *loss, const char *name)
{
    return !loss->is_body || function_takes(loss->in, loss->callee, name);
}

static Object call_body(const Model *model, const Loss *loss, Graph *g, Object result,
                        Value *target)
{
    Interpreter *in = loss->in;
    const NamedValue *outputs = g->outputs.items;
    Object output = model->root ? result_carry(in, result, &outputs)
                                : result_guess(in, outputs, g->outputs.count);
    LIST(Keyword) offers = {0};
    Value **inputs =
        transforms_apply(loss->transforms, g, (Values){g->inputs.items, model->inputs.count});
    for (int i = 0; i < model->inputs.count; i++)
        LIST_PUSH(g->arena, &offers,
                  (Keyword){model->inputs.items[i].name, object_tensor(in, inputs[i])});
    LIST_PUSH(g->arena, &offers, (Keyword){"output", output});
    LIST_PUSH(g->arena, &offers, (Keyword){TARGET, target ? object_tensor(in, target) : NONE});
    if (in == model->in && model->root)
        LIST_PUSH(g->arena, &offers, (Keyword){"model", object_module(model->root)});
    if (loss->teacher.kind != OBJECT_NONE)
        LIST_PUSH(g->arena, &offers, (Keyword){"teacher", loss->teacher});
    Value *key = graph_slot(g, store_random_key(model->store));
    LIST_PUSH(g->arena, &offers,
              (Keyword){"step", object_tensor(in, graph_select(g, key, 0, dim_of(1)))});
    return interpreter_call_by_name(in, loss->callee, offers.count, offers.items);
}

/* Runs a loss or a metric in a trace of its own. A lone result is called `name`. */
static NamedValues trace_terms(const Model *model, const Loss *loss, Graph *g, const Aim *aim,
                               Object result, const Target *target, Value *wanted, const char *name)
{
    g->place = loss->place;
    interpreter_begin_trace(loss->in, g, aim->mode);
    if (loss->in == model->in && model->root && loss_takes(aim->loss, "output"))
        interpreter_restore_remains(loss->in);
    interpreter_watch(loss->in, model->hook, model->hook_context);
    Object given = loss->is_body
                       ? call_body(model, loss, g, result, wanted)
                       : compare_by_module(loss, g, target, g->outputs.items[0].value, wanted);
    NamedValues terms = interpreter_flatten(loss->in, given, name);
    interpreter_end_trace(loss->in);
    g->place = loss->place;
    return terms;
}

static void add_term(Graph *g, NamedValues *outputs, const char *name, Value *value)
{
    if (!dim_is(shape_count(&value->type.shape), 1))
        graph_fail(g, "'%s' must be one number but has the shape %s; end it with .mean()", name,
                   value_shape_text(g, value));
    if (dtype_is_complex(value->type.dtype))
        graph_fail(
            g, "'%s' must be real but is complex; take .abs() of a difference before squaring it",
            name);
    bool is_taken = metric_name_is_reserved(name);
    LIST_EACH (output, outputs)
        is_taken |= text_equal(output->name, name);
    if (is_taken)
        graph_fail(g, "the metrics use the name '%s' themselves; choose another", name);
    value = graph_cast(g, graph_reshape(g, value, (Shape){0}), DTYPE_FLOAT32);
    LIST_PUSH(g->arena, outputs, (NamedValue){name, value});
}

static const char *name_term(Arena *arena, const Loss *loss, const char *term)
{
    return loss->name ? text_format(arena, "%s_%s", loss->name, term) : term;
}

/* Returns the term to minimise, which goes first. */
static Value *add_loss(Graph *g, NamedValues *outputs, const Loss *loss, const NamedValues *terms)
{
    const NamedValue *minimised = NULL;
    LIST_EACH (term, terms)
        minimised = text_equal(term->name, "loss") ? term : minimised;
    if (!minimised)
        return graph_fail(g, "the loss must give a tensor, or a dict with the key \"loss\"");
    add_term(g, outputs, name_term(g->arena, loss, "loss"), minimised->value);
    LIST_EACH (term, terms) {
        const char *name = name_term(g->arena, loss, term->name);
        if (text_equal(name, "accuracy"))
            graph_fail(g, "the metrics use the name 'accuracy' themselves; choose another");
        if (term != minimised)
            add_term(g, outputs, name, term->value);
    }
    return minimised->value;
}

/* A metric may give the batch's mean, or the numbers to take it of. */
static void add_metric(Graph *g, NamedValues *outputs, const NamedValues *terms)
{
    if (terms->count == 0)
        graph_fail(g, "the metric gives no tensor; end it with its result");
    LIST_EACH (term, terms) {
        if (text_equal(term->name, "loss"))
            graph_fail(g, "the metrics use the name 'loss' themselves; choose another");
        Value *numbers = graph_cast(g, term->value, DTYPE_FLOAT32);
        add_term(g, outputs, term->name,
                 value_rank(numbers) ? graph_mean(g, numbers, (Ints){0}, DROP_DIMS) : numbers);
    }
}

static bool check_batch_first(const Model *model)
{
    LIST_EACH (input, &model->inputs) {
        const Shape *shape = &input->type.shape;
        bool sound = shape->rank > 0 && !dim_is_known(shape->dims[0]);
        for (int axis = 1; sound && axis < shape->rank; axis++)
            sound = !dim_equal(shape->dims[axis], shape->dims[0]) &&
                    !dim_equal(shape->dims[axis], dim_symbol("batch"));
        if (!sound)
            return fail_usage(model->job->error,
                              "%s: the input '%s' is %s, so it cannot take "
                              "batches of a dataset; make its first dimension `batch`",
                              model->name, input->name, type_text(model->job->arena, &input->type));
    }
    return true;
}

typedef struct {
    const Patterns *recompute;
    const Graph *graph;
    Objective *objective;
} CallNotes;

/* A module returns after those that it called, so its span takes the place of theirs. */
static void note_call(Interpreter *in, const ModuleCall *call, void *context)
{
    const CallNotes *notes = context;
    const char *path = call->module->path;
    Spans *spans = &notes->objective->recomputed;
    if (!path || !*path)
        return;
    LIST_PUSH(notes->graph->arena, &notes->objective->called, path);
    if (!patterns_match(notes->recompute, path))
        return;
    while (spans->count && spans->items[spans->count - 1].first >= call->first_node)
        spans->count--;
    LIST_PUSH(notes->graph->arena, spans, (Span){call->first_node, notes->graph->nodes.count});
}

/* The first of the loss and the metrics that takes the target, and so decides its form; or NULL. */
static const Loss *find_target_taker(const Aim *aim)
{
    if (loss_takes(aim->loss, TARGET))
        return aim->loss;
    LIST_EACH (metric, &aim->metrics)
        if (loss_takes(metric, TARGET))
            return metric;
    return NULL;
}

/* Rates and probabilities would mean nothing to their losses once standardised. */
static void settle_units(Schema *schema, const Loss *loss)
{
    if (!loss_suits_any_units(loss))
        schema->target_means.count = schema->target_deviations.count = 0;
}

/* Replaces the outputs of the model's graph with the terms and the metrics. */
static bool judge(Model *model, const Aim *aim, const Dataset *dataset, const Bindings *bindings,
                  Object result, Objective *objective)
{
    Graph *g = objective->graph;
    Schema *schema = &model->data.schema;
    const Loss *loss = aim->loss, *taker = find_target_taker(aim);
    Target *target = &objective->target;
    g->place = loss->place;
    if (taker && !target_add(g, taker, schema, dataset, bindings, target))
        return false;
    if (aim->mode == MODE_TRAINING)
        settle_units(schema, loss);

    NamedValues outputs = {0};
    Value **first = &g->outputs.items[0].value;
    Value *in_units = model->root ? units_restore(g, schema, *first) : *first;
    if (!model->root)
        *first = units_standardize(g, schema, in_units);
    Value *wanted = taker ? units_standardize(g, schema, target->value) : NULL;
    NamedValues terms = trace_terms(model, loss, g, aim, result, target, wanted, "loss");
    objective->loss = add_loss(g, &outputs, loss, &terms);
    objective->term_count = outputs.count;
    *first = in_units;
    LIST_EACH (metric, &aim->metrics) {
        if (metric->measure)
            continue;
        terms = trace_terms(model, metric, g, aim, result, target, target->value, metric->name);
        add_metric(g, &outputs, &terms);
    }
    if (failed(g->error) || (taker && !target_check_labels(g, taker, dataset, target)))
        return false;
    if (taker && schema->task == TASK_UNKNOWN)
        schema->task = target_task(target);
    if (aim->mode == MODE_EVALUATION && target->kind != TARGET_OPAQUE)
        objective->guess = compare_guess(taker, g, target, in_units);
    g->outputs.count = 0;
    LIST_EACH (output, &outputs)
        graph_output(g, output->name, output->value);
    objective->feeds[model->inputs.count] = target->feed;
    return true;
}

/* `starts` is as pass_autocast has it. */
typedef Graph *Recasting(const Model *model, const Aim *aim, const Graph *source, int *starts);

static Graph *adapt_weights(const Model *model, const Aim *aim, const Graph *source, int *starts)
{
    AdapterWay way = aim->arithmetic.scheme.bits ? ADAPT_WHOLE : ADAPT_BESIDE;
    return pass_adapters(source->arena, source, &model->adapters, way, starts, source->error);
}

/* A teacher's layers are not the model's. */
static Graph *round_layers(const Model *model, const Aim *aim, const Graph *source, int *starts)
{
    Layers layers = layers_find(source->arena, source);
    LIST_EACH (layer, &layers)
        LIST_EACH (entry, &model->state)
            if (entry->slot == layer->parameter)
                layer_choose(layer, aim->arithmetic.scheme, ROUNDING_DYNAMIC);
    return pass_quantize(source->arena, source, &layers, starts, source->error);
}

static Graph *mix_precision(const Model *model, const Aim *aim, const Graph *source, int *starts)
{
    DType half = aim->arithmetic.precision == PRECISION_BFLOAT16 ? DTYPE_BFLOAT16 : DTYPE_FLOAT16;
    return pass_autocast(source->arena, source, half, starts, source->error);
}

/* Puts the objective's graph through a pass, and keeps track of what points into it. */
static bool recast(const Model *model, const Aim *aim, Objective *objective, Recasting *pass)
{
    Graph *traced = objective->graph;
    Value **marks[] = {&objective->loss, &objective->target.input, &objective->target.value,
                       &objective->guess};
    int count = traced->outputs.count;
    for (int i = 0; i < COUNT_OF(marks); i++)
        if (*marks[i])
            LIST_PUSH(traced->arena, &traced->outputs, (NamedValue){"mark", *marks[i]});
    int *starts = NEW_ARRAY(traced->arena, int, traced->nodes.count + 1);
    Graph *g = objective->graph = pass(model, aim, traced, starts);
    if (!g)
        return false;
    for (int i = 0, next = count; i < COUNT_OF(marks); i++)
        if (*marks[i])
            *marks[i] = g->outputs.items[next++].value;
    g->outputs.count = count;
    LIST_EACH (span, &objective->recomputed)
        *span = (Span){starts[span->first], starts[span->end]};
    return true;
}

/* The longest batch would otherwise stop a run halfway. */
static bool check_longest(const Model *model, const Objective *objective)
{
    const Feed *feed = objective->feeds;
    Bindings longest = {0};
    Error fault = {0};
    if (!model->inputs.count || !feed->varies ||
        !feed_bind_sizes(&feed->form, &model->inputs.items[0].type.shape, 1, &longest) ||
        graph_check(objective->graph, &longest, &fault))
        return true;
    return fail_usage(model->job->error,
                      "%s; the longest line of %s has %" PRId64
                      " tokens, so give the dataset a lower max_length",
                      fault.message, feed->column->file, feed->form.sizes[1]);
}

bool objective_build(Model *model, const Aim *aim, const Dataset *dataset, Objective *objective)
{
    Job *job = model->job;
    *objective = (Objective){.feeds = NEW_ARRAY(job->arena, Feed, model->inputs.count + 1)};
    Bindings bindings = {0};
    if (!check_batch_first(model) ||
        !feed_inputs(job->arena, dataset, &model->inputs, &bindings, objective->feeds, job->error))
        return false;
    /* A loss that runs the model itself must not find its running statistics moved already. */
    Mode mode = loss_takes(aim->loss, "output") ? aim->mode : MODE_EVALUATION;
    Object result = NONE;
    CallNotes notes = {&aim->recompute, .objective = objective};
    ModuleHook *hook = aim->recompute.globs.count ? note_call : NULL;
    bool is_mixed = aim->arithmetic.precision == PRECISION_BFLOAT16 ||
                    aim->arithmetic.precision == PRECISION_FLOAT16;
    objective->graph =
        model_trace(model, (Tracing){mode, &bindings, hook, &notes, &result, &notes.graph,
                                     aim->first_site, is_mixed, .is_bare = true,
                                     .presence = job->team ? store_presence(model->store) : NULL});
    model_watch(model, hook, &notes);
    bool done = objective->graph && judge(model, aim, dataset, &bindings, result, objective) &&
                check_longest(model, objective);
    model_watch(model, NULL, NULL);
    done = done && (!model->adapters.count || recast(model, aim, objective, adapt_weights)) &&
           (!aim->arithmetic.scheme.bits || recast(model, aim, objective, round_layers)) &&
           (!is_mixed || recast(model, aim, objective, mix_precision));
    if (done && job->team)
        pass_align_buffers(objective->graph);
    return done;
}
