/* Opens and traces ONNX models. */
#include "model/imported.h"

#include "graph/ops.h"
#include "model/load/splice.h"
#include "model/properties.h"

static const Entry *data_entry(const Model *model, const char *key)
{
    return section_entry(config_section(model->config, "data"), key);
}

static bool is_ours(const Model *model)
{
    return text_equal(model->onnx->producer, "tch");
}

/* ---- Images ---- */

static bool may_be_channels(Dim size)
{
    return dim_is(size, 1) || dim_is(size, 3) || dim_is(size, 4);
}

bool imported_has_channels_last(const Model *model)
{
    if (!model->onnx || model->inputs.count != 1 || is_ours(model))
        return false;
    const Shape *shape = &model->inputs.items[0].type.shape;
    return shape->rank == 4 && may_be_channels(shape->dims[3]) && !may_be_channels(shape->dims[1]);
}

/* Transforms work on channels-first images, so the model now takes those. */
static void turn_images(Model *model)
{
    Dim *dims = model->inputs.items[0].type.shape.dims, channels = dims[3];
    dims[3] = dims[2];
    dims[2] = dims[1];
    dims[1] = channels;
    model->turns_images = true;
}

bool imported_lacks_preprocessing(const Model *model)
{
    return model->onnx && !is_ours(model) && !data_entry(model, "transform");
}

void imported_mention_preprocessing(const Model *model)
{
    if (imported_lacks_preprocessing(model))
        job_tell(model->job, MESSAGE_NOTICE,
                 "%s does not say how to prepare a sample, so nothing is resized or normalised; "
                 "give --transform",
                 model->name);
}

/* ---- Opening ---- */

static Config *config_of_overrides(Job *job, const char *name, Overrides *overrides)
{
    Config *config = config_parse(job->arena, name, "", job->error);
    LIST_EACH (override, overrides) {
        const char *text = override->text;
        if (!override->applied && !text_starts_with(text, "data.") &&
            !text_starts_with(text, "train.") && !text_starts_with(text, "metrics."))
            fail_usage(job->error,
                       "%.200s: an ONNX model has no such line; load() it in a model file", text);
    }
    return config && !failed(job->error) && overrides_apply(overrides, config, job->error) ? config
                                                                                           : NULL;
}

/* A transform that is given replaces the file's, but for the part that is in its graph. */
static bool read_transforms(Model *model)
{
    Bundle holder = {.properties = model->onnx->properties};
    const Entry *given = data_entry(model, "transform");
    if (!given)
        return properties_read_transforms(model, &holder);
    bool normalizes = bundle_property(&holder, "inputs") != NULL;
    if (normalizes && model->has_transforms)
        return fail_at(model->job->error, given->place,
                       "%s normalises its input already; leave Normalize out", model->name);
    model->has_transforms |= normalizes;
    if (imported_has_channels_last(model))
        turn_images(model);
    return true;
}

static bool adopt(Model *model, const OnnxModel *onnx, Overrides *overrides)
{
    Job *job = model->job;
    Config *config = onnx ? config_of_overrides(job, onnx->name, overrides) : NULL;
    if (!config)
        return false;
    config->fence = model->fence;
    model->onnx = onnx;
    LIST_EACH (input, &onnx->inputs)
        LIST_PUSH(job->arena, &model->inputs, *input);
    model->state = onnx->state;
    model->has_weights = true;
    model->frozen = (Map){.arena = job->arena};
    if (is_ours(model) && !properties_read_schema(model, &onnx->properties, onnx->name))
        return false;
    model_start(model, onnx->name, config);
    return !failed(job->error) && read_transforms(model);
}

bool imported_open(Model *model, const File *file, Overrides *overrides)
{
    Job *job = model->job;
    return adopt(model, onnx_open(job->arena, file, model->store, job->error), overrides);
}

bool imported_open_outline(Model *model, const File *file)
{
    Job *job = model->job;
    return adopt(model, onnx_open_outline(job->arena, file, model->store, job->error),
                 &(Overrides){0});
}

/* ---- Tracing ---- */

bool imported_is_first_output(const Model *model, const char *name)
{
    return model->onnx->outputs.count && text_equal(model->onnx->outputs.items[0].name, name);
}

/* A classifier that ends in a convolution may give [batch, classes, 1, 1]. */
static Value *as_scores(const Model *model, Graph *g, Value *output)
{
    bool is_padded = value_rank(output) > 2 && data_entry(model, "classes");
    for (int axis = 2; is_padded && axis < value_rank(output); axis++)
        is_padded = dim_is(value_dim(output, axis), 1);
    return is_padded ? graph_flatten(g, output, 1, value_rank(output) - 1) : output;
}

void imported_trace(Model *model, Graph *g, Value **inputs, Tracing tracing)
{
    if (failed(g->error) || !onnx_check(model->onnx, tracing.ends, g->error))
        return;
    if (!model->onnx->has_ranks && !model->arrays)
        fail(g->error,
             "%s: an input has no shape, so only tch infer can run it, on one set of arrays",
             model->name);
    Value *turned = model->turns_images ? graph_permute(g, *inputs, INTS(0, 2, 3, 1)) : NULL;
    OnnxBuild how = {tracing.mode, model->arrays, tracing.tap, tracing.context, tracing.ends};
    Values given = {turned ? &turned : inputs, model->inputs.count};
    NamedValues outputs = model->frees_batch ? splice_onnx(g, model, given, how)
                                             : onnx_build(model->onnx, g, given.items, how);
    if (g->error->kind == ERROR_FAILED)
        model->unsettled = text_copy(model->job->arena, g->error->message);
    LIST_EACH (output, &outputs)
        graph_output(g, output->name,
                     imported_is_first_output(model, output->name)
                         ? as_scores(model, g, output->value)
                         : output->value);
}

void imported_settle(Model *model, const Tensor *arrays)
{
    for (int i = 0; i < model->inputs.count; i++)
        model->inputs.items[i].type = tensor_type(&arrays[i]);
    model->unsettled = NULL;
    model->arrays = arrays;
}

void imported_free_batch(Model *model)
{
    if (!model->onnx)
        return;
    LIST_EACH (input, &model->inputs) {
        Shape *shape = &input->type.shape;
        if (shape->rank > 0 && dim_is(shape->dims[0], 1)) {
            shape->dims[0] = dim_symbol("batch");
            model->frees_batch = true;
        }
    }
}

void imported_freeze(Model *model, const Slot *parameter)
{
    if (model->onnx)
        map_put_bytes(&model->frozen, &parameter, sizeof(Slot *), model);
}
