/* Names a draft's wires, and makes protobuf messages of what its outputs need. */
#include "onnx/export/draft.h"

#include "base/path.h"

/* MESSAGE(arena, NodeProto, node_proto) is a new message with its defaults. */
#define MESSAGE(arena, type, name) ((Onnx__##type *)new_message(arena, &onnx__##name##__descriptor))
/* Appends to a repeated field that has room. */
#define APPEND(message, field, item) ((message)->field[(message)->n_##field++] = (item))

static void *new_message(Arena *arena, const ProtobufCMessageDescriptor *descriptor)
{
    void *message = arena_alloc(arena, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

/* ---- Names ---- */

static const char *const UNNAMED = "";

static bool is_needed(const Operator *source)
{
    LIST_EACH (output, &source->outputs) {
        if ((*output)->label)
            return true;
    }
    return false;
}

/* Drops the operators that no output needs, and labels the wires that stay as UNNAMED. */
static void prune(Draft *d)
{
    LIST_EACH (output, &d->outputs)
        (*output)->label = UNNAMED;
    int first_kept = d->operators.count;
    for (int i = d->operators.count - 1; i >= 0; i--) {
        Operator *source = d->operators.items[i];
        if (!is_needed(source))
            continue;
        /* An operator with subgraphs has just as many outputs as they do. */
        while (!source->subgraphs.count && !source->outputs.items[source->outputs.count - 1]->label)
            source->outputs.count--;
        LIST_EACH (subgraph, &source->subgraphs)
            prune(subgraph->draft);
        LIST_EACH (input, &source->inputs) {
            if (*input)
                (*input)->label = UNNAMED;
        }
        d->operators.items[--first_kept] = source;
    }
    d->operators.items += first_kept;
    d->operators.count -= first_kept;
}

/* The stem itself if it is free, else the stem with the next free number. */
static const char *claim_name(Map *taken, const char *stem)
{
    const char *name = stem;
    for (int *last = map_get(taken, stem); map_get(taken, name);)
        name = text_format(taken->arena, "%s_%d", stem, ++*last);
    map_put(taken, name, NEW(taken->arena, int));
    return name;
}

/* Those that users see come first, so that they get the names they want. */
static void name_wires(Draft *d, Map *taken)
{
    LIST_EACH (input, &d->inputs)
        (*input)->label = claim_name(taken, (*input)->name);
    LIST_EACH (output, &d->outputs)
        (*output)->label = claim_name(taken, (*output)->name);
    LIST_EACH (weight, &d->initializers) {
        if ((*weight)->label && (*weight)->name)
            (*weight)->label = claim_name(taken, (*weight)->name);
    }
    LIST_EACH (literal, &d->initializers) {
        if ((*literal)->label == UNNAMED)
            (*literal)->label = claim_name(taken, "constant");
    }
    LIST_EACH (source, &d->operators) {
        LIST_EACH (output, &(*source)->outputs) {
            if (!(*output)->label || (*output)->label == UNNAMED)
                (*output)->label = claim_name(taken, (*source)->type);
        }
        LIST_EACH (subgraph, &(*source)->subgraphs)
            name_wires(subgraph->draft, taken);
    }
}

/* ---- Messages ---- */

static Onnx__TensorShapeProto__Dimension *dimension_message(Arena *arena, Dim dim)
{
    Onnx__TensorShapeProto__Dimension *message =
        MESSAGE(arena, TensorShapeProto__Dimension, tensor_shape_proto__dimension);
    if (dim_is_known(dim)) {
        message->has_dim_value = true;
        message->dim_value = dim.constant;
    } else {
        Text formula = {.arena = arena};
        dim_print(&formula, dim);
        message->dim_param = formula.data;
    }
    return message;
}

static Onnx__ValueInfoProto *value_info_message(Arena *arena, const Wire *wire)
{
    Onnx__TypeProto__Tensor *type = MESSAGE(arena, TypeProto__Tensor, type_proto__tensor);
    type->has_elem_type = true;
    type->elem_type = onnx_data_type(wire->type->dtype);
    type->shape = MESSAGE(arena, TensorShapeProto, tensor_shape_proto);
    type->shape->dim = NEW_ARRAY(arena, Onnx__TensorShapeProto__Dimension *, MAX_RANK);
    for (int axis = 0; axis < wire->type->shape.rank; axis++)
        APPEND(type->shape, dim, dimension_message(arena, wire->type->shape.dims[axis]));

    Onnx__ValueInfoProto *info = MESSAGE(arena, ValueInfoProto, value_info_proto);
    info->name = (char *)wire->label;
    info->type = MESSAGE(arena, TypeProto, type_proto);
    info->type->tensor_type = type;
    return info;
}

enum { INT4_TYPE = 22 };

static Onnx__TensorProto *tensor_message(Arena *arena, const Wire *wire)
{
    const Tensor *tensor = wire->contents;
    Onnx__TensorProto *message = MESSAGE(arena, TensorProto, tensor_proto);
    message->name = (char *)wire->label;
    message->n_dims = (size_t)tensor->rank;
    message->dims = arena_copy(arena, tensor->sizes, sizeof tensor->sizes);
    if (wire->has_nibbles)
        message->dims[tensor->rank - 1] *= 2;
    message->has_data_type = true;
    message->data_type = wire->has_nibbles ? INT4_TYPE : onnx_data_type(tensor->dtype);
    message->has_raw_data = tensor_count(tensor) > 0;
    message->raw_data = (ProtobufCBinaryData){tensor_bytes(tensor), tensor->data};
    return message;
}

static Onnx__GraphProto *graph_message(Arena *arena, const Draft *d, const char *name);

static Onnx__NodeProto *node_message(Arena *arena, const Operator *source)
{
    Onnx__NodeProto *node = MESSAGE(arena, NodeProto, node_proto);
    node->name = (char *)source->outputs.items[0]->label;
    node->op_type = (char *)source->type;
    node->input = NEW_ARRAY(arena, char *, source->inputs.count);
    LIST_EACH (input, &source->inputs)
        APPEND(node, input, (char *)(*input ? (*input)->label : UNNAMED));
    node->output = NEW_ARRAY(arena, char *, source->outputs.count);
    LIST_EACH (output, &source->outputs)
        APPEND(node, output, (char *)(*output)->label);
    LIST_EACH (subgraph, &source->subgraphs)
        subgraph->attribute->g = graph_message(arena, subgraph->draft, subgraph->attribute->name);
    node->n_attribute = (size_t)source->attributes.count;
    node->attribute = source->attributes.items;
    if (source->place.file && source->place.line)
        node->doc_string =
            text_format(arena, "%s:%d", path_name(source->place.file), source->place.line);
    return node;
}

static Onnx__GraphProto *graph_message(Arena *arena, const Draft *d, const char *name)
{
    Onnx__GraphProto *graph = MESSAGE(arena, GraphProto, graph_proto);
    graph->name = (char *)name;
    graph->input = NEW_ARRAY(arena, Onnx__ValueInfoProto *, d->inputs.count);
    LIST_EACH (input, &d->inputs)
        APPEND(graph, input, value_info_message(arena, *input));
    graph->output = NEW_ARRAY(arena, Onnx__ValueInfoProto *, d->outputs.count);
    LIST_EACH (output, &d->outputs)
        APPEND(graph, output, value_info_message(arena, *output));
    graph->initializer = NEW_ARRAY(arena, Onnx__TensorProto *, d->initializers.count);
    LIST_EACH (initializer, &d->initializers) {
        if ((*initializer)->label)
            APPEND(graph, initializer, tensor_message(arena, *initializer));
    }
    graph->node = NEW_ARRAY(arena, Onnx__NodeProto *, d->operators.count);
    graph->value_info = NEW_ARRAY(arena, Onnx__ValueInfoProto *, d->operators.count);
    LIST_EACH (source, &d->operators) {
        APPEND(graph, node, node_message(arena, *source));
        const Wire *result = (*source)->outputs.items[0];
        if (result->type && !result->name)
            APPEND(graph, value_info, value_info_message(arena, result));
    }
    return graph;
}

Onnx__StringStringEntryProto *entry_message(Arena *arena, const char *key, const char *value)
{
    Onnx__StringStringEntryProto *entry =
        MESSAGE(arena, StringStringEntryProto, string_string_entry_proto);
    entry->key = (char *)key;
    entry->value = (char *)value;
    return entry;
}

/* The lowest that has the opset, so that old runtimes open the file. */
static int ir_version(int opset)
{
    static const int first_opsets[] = {[7] = 12, 15, 19, 21, 23, 24, 25};
    int version = COUNT_OF(first_opsets) - 1;
    while (first_opsets[version] > opset)
        version--;
    return version;
}

static Onnx__ModelProto *model_message(Arena *arena, const Draft *d, const Bundle *bundle)
{
    Onnx__OperatorSetIdProto *opset = MESSAGE(arena, OperatorSetIdProto, operator_set_id_proto);
    opset->domain = "";
    opset->has_version = true;
    opset->version = d->opset;

    Onnx__ModelProto *model = MESSAGE(arena, ModelProto, model_proto);
    model->has_ir_version = true;
    model->ir_version = ir_version(d->opset);
    model->producer_name = "tch";
    model->graph = graph_message(arena, d, "model");
    model->opset_import = NEW(arena, Onnx__OperatorSetIdProto *);
    APPEND(model, opset_import, opset);
    model->metadata_props =
        NEW_ARRAY(arena, Onnx__StringStringEntryProto *, bundle->properties.count);
    LIST_EACH (property, &bundle->properties)
        APPEND(model, metadata_props, entry_message(arena, property->key, property->value));
    return model;
}

Onnx__ModelProto *draft_message(Draft *d, const Bundle *bundle)
{
    prune(d);
    Map taken = {.arena = d->arena};
    claim_name(&taken, UNNAMED);
    name_wires(d, &taken);
    return model_message(d->arena, d, bundle);
}
