/* Spells a summary as JSON. */
#include "model/summary/summary.h"

#include "model/report.h"

/* Past 2^53 a count is no longer exact, and it may not fit an integer at all. */
static json_t *report_count(double count)
{
    return count < 0x1p53 ? json_integer((json_int_t)count) : report_real(count);
}

static json_t *report_dim(Arena *arena, Dim dim)
{
    if (dim_is_known(dim))
        return json_integer(dim.constant);
    Text text = {.arena = arena};
    dim_print(&text, dim);
    return report_text(text_string(&text));
}

static json_t *describe(Arena *arena, const char *name, const Type *type)
{
    json_t *shape = type ? json_array() : json_null();
    for (int axis = 0; type && axis < type->shape.rank; axis++)
        json_array_append_new(shape, report_dim(arena, type->shape.dims[axis]));
    return json_pack("{so ss? so}", "name", report_text(name), "dtype",
                     type ? dtype_names[type->dtype] : NULL, "shape", shape);
}

static json_t *add_array(json_t *object, const char *key)
{
    json_t *array = json_array();
    json_object_set_new(object, key, array);
    return array;
}

static void add_model(Arena *arena, json_t *object, const Summary *summary)
{
    json_t *inputs = add_array(object, "inputs"), *outputs = add_array(object, "outputs");
    json_t *classes = add_array(object, "classes"), *layers = add_array(object, "layers");
    LIST_EACH (input, &summary->model->inputs)
        json_array_append_new(inputs, describe(arena, input->name, &input->type));
    LIST_EACH (output, &summary->outputs)
        json_array_append_new(outputs, describe(arena, output->name, output->type));
    LIST_EACH (name, &summary->model->data.schema.classes)
        json_array_append_new(classes, report_text(*name));
    LIST_EACH (layer, &summary->layers) {
        json_t *entry = describe(arena, layer->name, layer->output);
        json_object_set_new(entry, "class", report_text(layer->class_name));
        json_object_set_new(entry, "depth", json_integer(layer->depth));
        json_object_set_new(entry, "parameters", json_integer(layer->parameters));
        json_object_set_new(entry, "flops", report_count(layer->flops));
        json_array_append_new(layers, entry);
    }
    json_t *sizes = json_object();
    for (int i = 0; summary->has_flops && i < summary->sizes.count; i++)
        json_object_set_new(sizes, dim_split(summary->sizes.symbols[i]).name,
                            json_integer(summary->sizes.sizes[i]));
    json_object_set_new(object, "parameters", json_integer(summary->parameters));
    json_object_set_new(object, "flops", report_count(summary->flops));
    json_object_set_new(object, "flops_at", sizes);
    const OnnxModel *onnx = summary->model->onnx;
    if (onnx) {
        json_object_set_new(object, "opset", json_integer(onnx->opset));
        json_object_set_new(object, "producer", report_text(onnx->producer));
    }
    if (summary->obstacle)
        json_object_set_new(object, "obstacle", report_text(summary->obstacle));
    if (summary->model->step)
        json_object_set_new(object, "step", json_integer(summary->model->step));
}

const char *summary_json(Arena *arena, const Summary *summary)
{
    json_t *object = json_pack("{ss}", "kind", summary->kind);
    if (summary->model)
        add_model(arena, object, summary);
    json_t *tensors = add_array(object, "tensors");
    LIST_EACH (named, &summary->tensors) {
        Type type = tensor_type(&named->tensor);
        json_array_append_new(tensors, describe(arena, named->name, &type));
    }
    return report_finish(arena, object);
}
