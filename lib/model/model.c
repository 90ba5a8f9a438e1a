/* Opens and traces models. */
#include "model/model.h"

#include "graph/rewrite.h"
#include "io/format.h"
#include "model/checkpoint.h"
#include "model/hub/hub.h"
#include "model/imported.h"
#include "model/load/load.h"
#include "model/properties.h"
#include "model/runs.h"
#include "model/state.h"
#include "model/units.h"

Model *model_new(Job *job, const Model *host)
{
    Model *model = NEW(job->arena, Model);
    *model = (Model){job, .store = host ? host->store : store_new(job->arena),
                     .depth = host ? host->depth + 1 : 0};
    model->data = (DataSettings){job->arena, job->error, job->listener, context_pool(job->context)};
    return model;
}

void model_start(Model *model, const char *name, const Config *config)
{
    Job *job = model->job;
    model->name = name;
    model->config = config;
    model->in = language_new(job, config, model->store);
    if (model->payer)
        interpreter_share_bounds(model->in, model->payer);
    load_register(model->in, model);
    data_settings(model->in, config, &model->data);
    model->has_transforms = transforms_touch_graph(&model->data.transforms);
}

bool model_build(Model *model, const Config *config)
{
    model_start(model, config->name, config);
    interpreter_seed(model->in, (uint64_t)model->data.batching.seed);
    model->root = interpreter_build(model->in);
    if (!interpreter_inputs(model->in, &model->inputs) || !model->root)
        return false;
    load_settle(model);
    model->state = module_state_dict(model->in, model->root);
    return !failed(model->job->error);
}

Model *model_of_config(Job *job, const Config *config)
{
    Model *model = model_new(job, NULL);
    return model_build(model, config) ? model : NULL;
}

/* ---- One opener for each kind of file ---- */

static bool open_model_file(Model *model, const File *file, Overrides *overrides)
{
    Job *job = model->job;
    Config *config = config_of_model(job->arena, file, model->fence, job->error);
    return config && overrides_apply(overrides, config, job->error) && model_build(model, config);
}

static bool open_checkpoint(Model *model, const File *file, Overrides *overrides)
{
    Job *job = model->job;
    Checkpoint checkpoint;
    if (!checkpoint_read(job->arena, file, &checkpoint, job->error))
        return false;
    checkpoint.config->fence = model->fence;
    if (!overrides_apply(overrides, checkpoint.config, job->error))
        return false;
    model->copies = checkpoint.loaded;
    model->step = checkpoint.step;
    return properties_read_schema(model, &checkpoint.properties, file->name) &&
           model_build(model, checkpoint.config) &&
           state_load(model, &checkpoint.weights, file->name);
}

static bool open_bytecode(Model *model, const File *file, Overrides *overrides)
{
    Job *job = model->job;
    model_start(model, file->name, NULL);
    Bundle bundle;
    if (!overrides_apply(overrides, NULL, job->error) ||
        !bytecode_read(job->arena, file, model->store, VERIFY_WEIGHTS, context_pool(job->context),
                       &bundle, job->error))
        return false;
    model->graph = bundle.graph;
    model->state = bundle.state;
    model->has_weights = true;
    LIST_EACH (input, &bundle.graph->inputs)
        LIST_PUSH(job->arena, &model->inputs, (Input){(*input)->name, (*input)->type});
    if (bundle.graph->outputs.count == 0)
        fail(job->error, "%s: a model needs an output", file->name);
    return properties_read_schema(model, &bundle.properties, file->name) &&
           properties_read_transforms(model, &bundle);
}

typedef bool Opener(Model *model, const File *file, Overrides *overrides);

static Opener *const openers[FORMAT_COUNT] = {
    [FORMAT_TEXT] = open_model_file,
    [FORMAT_TORCH] = open_checkpoint,
    [FORMAT_BYTECODE] = open_bytecode,
    [FORMAT_ONNX] = imported_open,
};

bool model_read(Model *model, const File *file, const char *weights, Overrides *overrides)
{
    if (hub_is_config(file->name))
        return hub_open(model, file, overrides) &&
               state_load_file(model, weights ? weights : file->name, NULL);
    FileFormat format = format_of(file);
    if (!openers[format]) {
        bool is_weights = format == FORMAT_SAFETENSORS || format == FORMAT_SAFETENSORS_INDEX;
        return fail(model->job->error, "%s is %s, which tch cannot run; give %s", file->name,
                    format_title(format),
                    is_weights ? "its model file, and these weights with -w"
                               : "a model file, a checkpoint, a run folder, bytecode or ONNX");
    }
    if (format == FORMAT_TEXT && text_ends_with(file->name, ".onnx"))
        return fail(model->job->error, "%s is %s, not ONNX; download it again%s", file->name,
                    file->size ? "text" : "empty",
                    file->size ? ", or run 'git lfs pull' if it is a Git LFS pointer" : "");
    if (weights && format == FORMAT_TEXT)
        state_take_schema(model, weights);
    return !failed(model->job->error) && openers[format](model, file, overrides) &&
           (!weights || state_load_file(model, weights, NULL));
}

Model *model_of_file(Job *job, const File *file, const char *weights, Overrides *overrides)
{
    Model *model = model_new(job, NULL);
    model->fence = job->trusts_models ? NULL : fence_new(job->arena, file->name, NULL);
    return model_read(model, file, weights, overrides) ? model : NULL;
}

Model *model_open(Job *job, const char *path, const char *weights, Overrides *overrides)
{
    File file;
    path = runs_resolve(job->arena, path, job->error);
    if (!path || !file_read(job->arena, path, &file, job->error))
        return NULL;
    return model_of_file(job, &file, weights, overrides);
}

void model_mention_weights(const Model *model)
{
    if (!model->has_weights && !load_brings_weights(model) && model->state.count)
        job_tell(model->job, MESSAGE_NOTICE,
                 "%s has only its untrained weights; give others with -w", model->name);
    if (model->trained_with && model->config && model->data.transforms.count == 0)
        job_tell(model->job, MESSAGE_NOTICE,
                 "the weights were trained with transform = %s, but %s has none",
                 model->trained_with, model->name);
}

/* ---- Tracing ---- */

void model_watch(Model *model, ModuleHook *hook, void *context)
{
    model->hook = hook;
    model->hook_context = context;
}

static void trace_root(Model *model, Graph *g, Value **inputs, Tracing tracing)
{
    Job *job = model->job;
    Interpreter *in = model->in;
    interpreter_begin_trace(in, g, tracing.mode);
    interpreter_watch(in, tracing.hook, tracing.context);
    model_watch(model, tracing.hook, tracing.context);
    Object *arguments = NEW_ARRAY(job->arena, Object, g->inputs.count);
    for (int i = 0; i < g->inputs.count; i++)
        arguments[i] = object_tensor(in, inputs[i]);
    Object result = interpreter_call(in, object_module(model->root), g->inputs.count, arguments);
    model_watch(model, NULL, NULL);
    interpreter_output(in, result);
    if (tracing.result)
        *tracing.result = result;
    if (interpreter_end_trace(in) && g->outputs.count == 0)
        fail_at(job->error, model->root->place,
                "the model gives no tensor; end its forward with the result");
    if (!failed(job->error) && !tracing.is_bare) {
        Value **first = &g->outputs.items[0].value;
        *first = units_restore(g, &model->data.schema, *first);
    }
}

Graph *model_trace(Model *model, Tracing tracing)
{
    Job *job = model->job;
    if (model->graph)
        return graph_rewrite(job->arena, model->graph, rewrite_keep, NULL, job->error);

    Graph *g = graph_new(job->arena, job->error);
    g->random_sites = tracing.first_site;
    g->shows_casts = tracing.shows_casts;
    g->presence = tracing.presence;
    if (tracing.graph)
        *tracing.graph = g;
    LIST_EACH (input, &model->inputs) {
        Type type = input->type;
        if (tracing.bindings)
            type.shape = shape_substitute(&type.shape, tracing.bindings);
        graph_input(g, input->name, type);
    }
    Value **inputs = transforms_apply(&model->data.transforms, g, g->inputs);
    (model->onnx ? imported_trace : trace_root)(model, g, inputs, tracing);
    return failed(job->error) ? NULL : g;
}
