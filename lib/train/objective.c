/* Traces a model and its loss for one dataset. */
#include "train/objective.h"

#include "graph/ops.h"
#include "lang/setting.h"
#include "model/properties.h"
#include "nn/nn.h"
#include "train/target.h"

Loss loss_read(Interpreter *in, const Config *config, const Transforms *transforms)
{
    const Section *section = config ? config_section(config, "train") : NULL;
    const Entry *entry = section_entry(section, "loss");
    Loss loss = {in, setting(in, section, "loss"), .transforms = transforms};
    if (!entry)
        return loss;
    loss.is_body = entry->parameters.text != NULL;
    loss.place = entry->place;
    if (!loss.is_body && loss.callee.kind != OBJECT_MODULE)
        object_refuse(in, loss.callee, "loss",
                      "a module such as MSELoss(), or a body that begins loss(output, target) =");
    return loss;
}

static bool loss_takes(const Loss *loss, const char *name)
{
    return !loss->is_body || function_takes(loss->in, loss->callee, name);
}

/* What forward gave, for the loss's own trace. Its tensors are the graph's outputs, in order. */
static Object carry_result(Interpreter *in, Object result, const NamedValue **next)
{
    if (result.kind == OBJECT_TENSOR)
        return object_tensor(in, (*next)++->value);
    if (result.kind == OBJECT_DICT) {
        Object copy = object_dict(in);
        for (int i = 0; i < result.dict->keys.count; i++)
            dict_put(in, copy.dict, result.dict->keys.items[i],
                     carry_result(in, result.dict->values.items[i], next));
        return copy;
    }
    if (!object_is_sequence(result))
        return result;
    Object copy =
        (result.kind == OBJECT_LIST ? object_list : object_tuple)(in, result.sequence->count, NULL);
    for (int i = 0; i < copy.sequence->count; i++)
        copy.sequence->items[i] = carry_result(in, result.sequence->items[i], next);
    copy.sequence->fields = result.sequence->fields;
    return copy;
}

/* Bytecode has only the names of its outputs to tell a tensor, a tuple and a dict apart. */
static Object guess_result(Interpreter *in, const NamedValue *outputs, int count)
{
    if (count == 1 && text_equal(outputs->name, "output"))
        return object_tensor(in, outputs->value);
    bool is_tuple = text_starts_with(outputs->name, "output_");
    Object result = is_tuple ? object_tuple(in, count, NULL) : object_dict(in);
    for (int i = 0; i < count; i++) {
        Object tensor = object_tensor(in, outputs[i].value);
        if (result.kind == OBJECT_TUPLE)
            result.sequence->items[i] = tensor;
        else if (result.kind == OBJECT_DICT)
            dict_put(in, result.dict, object_string(outputs[i].name), tensor);
    }
    return result;
}

static Object call_body(const Model *model, const Loss *loss, Graph *g, Object result,
                        Value *target)
{
    Interpreter *in = loss->in;
    const NamedValue *outputs = g->outputs.items;
    Object output = model->root ? carry_result(in, result, &outputs)
                                : guess_result(in, outputs, g->outputs.count);
    LIST(Keyword) offers = {0};
    Value **inputs = transforms_apply(loss->transforms, g);
    for (int i = 0; i < model->inputs.count; i++)
        LIST_PUSH(g->arena, &offers,
                  (Keyword){model->inputs.items[i].name, object_tensor(in, inputs[i])});
    LIST_PUSH(g->arena, &offers, (Keyword){"output", output});
    LIST_PUSH(g->arena, &offers, (Keyword){TARGET, target ? object_tensor(in, target) : NONE});
    if (in == model->in && model->root)
        LIST_PUSH(g->arena, &offers, (Keyword){"model", object_module(model->root)});
    Value *key = graph_slot(g, store_random_key(model->store));
    LIST_PUSH(g->arena, &offers,
              (Keyword){"step", object_tensor(in, graph_select(g, key, 0, dim_of(1)))});
    return interpreter_call_by_name(in, loss->callee, offers.count, offers.items);
}

static Object call_loss(const Model *model, const Loss *loss, Graph *g, Object result,
                        const Target *target)
{
    if (loss->is_body)
        return call_body(model, loss, g, result, target->value);
    Interpreter *in = loss->in;
    Object callee = loss->callee;
    Value *output = g->outputs.items[0].value, *wanted = target->value;
    if (callee.kind == OBJECT_NONE && target->scores) {
        callee = interpreter_find(in, "F.cross_entropy");
        output = graph_flatten(g, target->scores, 0, -2);
        wanted = graph_flatten(g, wanted, 0, -1);
    } else if (callee.kind == OBJECT_NONE) {
        callee = interpreter_find(in, "F.mse_loss");
    }
    return interpreter_call(in, callee,
                            OBJECTS(object_tensor(in, output), object_tensor(in, wanted)));
}

static void add_term(Graph *g, const NamedValue *term)
{
    if (!dim_is(shape_count(&term->value->type.shape), 1))
        graph_fail(g, "'%s' must be one number but has the shape %s; end it with .mean()",
                   term->name, value_shape_text(g, term->value));
    graph_output(g, term->name,
                 graph_cast(g, graph_reshape(g, term->value, (Shape){0}), DTYPE_FLOAT32));
}

/* The names that a line of metrics has already. */
static bool is_reserved(const char *name)
{
    static const char *const names[] = {"step",     "epoch",   "lr", "best_step",
                                        "accuracy", "samples", NULL};
    return text_position(name, names) >= 0 || text_starts_with(name, "valid_");
}

/* Makes the terms the graph's only outputs, and returns the one to minimise. */
static Value *output_terms(Graph *g, const NamedValues *terms)
{
    const NamedValue *minimised = NULL;
    LIST_EACH (term, terms)
        minimised = text_equal(term->name, "loss") ? term : minimised;
    if (!minimised)
        return graph_fail(g, "the loss must give a tensor, or a dict with the key \"loss\"");
    g->outputs.count = 0;
    add_term(g, minimised);
    LIST_EACH (term, terms) {
        if (is_reserved(term->name))
            graph_fail(g, "the metrics use the name '%s' themselves; choose another", term->name);
        if (term != minimised)
            add_term(g, term);
    }
    return minimised->value;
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

/* The first output, if it is one logit a sample. A body is known for such by the class names. */
static Value *find_binary_logits(const Model *model, const Loss *loss, const Graph *g,
                                 const Value *target)
{
    Value *first = g->outputs.items[0].value;
    bool is_named = loss->is_body && (model->classes.count == 1 || model->classes.count == 2);
    bool is_binary = loss_kind(loss->callee) == LOSS_BINARY_LOGITS || is_named;
    return is_binary && scores_width(first) == 1 &&
                   dim_equal(shape_count(&target->type.shape), value_dim(first, 0))
               ? first
               : NULL;
}

bool objective_build(Model *model, const Loss *loss, const Dataset *dataset, Mode mode,
                     Objective *objective)
{
    Job *job = model->job;
    Feed *feeds = NEW_ARRAY(job->arena, Feed, model->inputs.count + 1);
    Bindings bindings = {0};
    if (!check_batch_first(model) ||
        !feed_inputs(job->arena, dataset, &model->inputs, &bindings, feeds, job->error))
        return false;
    /* A loss that runs the model itself must not find its running statistics moved already. */
    Mode forward_mode = loss_takes(loss, "output") ? mode : MODE_EVALUATION;
    Object result = NONE;
    Graph *g = model_trace(model, (Tracing){forward_mode, &bindings, .result = &result});
    if (!g)
        return false;

    Target target = {0};
    g->place = loss->place;
    if (loss_takes(loss, TARGET) && !target_add(g, loss, dataset, &bindings, &target))
        return false;
    Value *logits = target.value ? find_binary_logits(model, loss, g, target.value) : NULL;
    interpreter_begin_trace(loss->in, g, mode);
    NamedValues terms =
        interpreter_flatten(loss->in, call_loss(model, loss, g, result, &target), "loss");
    if (!interpreter_end_trace(loss->in))
        return false;
    g->place = loss->place;
    Value *minimised = output_terms(g, &terms);
    if (failed(job->error) || !target_check_labels(g, loss, dataset, &target))
        return false;
    feeds[model->inputs.count] = target.feed;
    *objective = (Objective){g, minimised, feeds, target.scores, logits, target.ignored};
    return true;
}
