/* Drafts operators, their attributes and initialisers. */
#include "onnx/export/draft.h"

#include <string.h>

Draft *draft_new(Arena *arena, int opset, Error *error)
{
    Draft *d = NEW(arena, Draft);
    *d = (Draft){arena, error, opset};
    d->literals = d->weights = d->sizes = d->draws = (Map){.arena = arena};
    return d;
}

Draft *draft_inside(Draft *outer)
{
    Draft *d = draft_new(outer->arena, outer->opset, outer->error);
    d->outer = outer;
    d->place = outer->place;
    return d;
}

Draft *draft_outermost(Draft *d)
{
    return d->outer ? draft_outermost(d->outer) : d;
}

void draft_require(Draft *d, int opset, const char *what)
{
    if (d->opset >= opset)
        return;
    Text text = {.arena = d->arena};
    if (d->place.file && d->place.line)
        text_append(&text, "%s:%d:%d: ", d->place.file, d->place.line, d->place.column);
    else if (d->place.file)
        text_append(&text, "%s: ", d->place.file);
    if (d->place.callee)
        text_append(&text, "%s%s: ", d->place.callee->is_gradient ? "the gradient of " : "",
                    d->place.callee->name);
    text_append(&text, "%s", what);
    d = draft_outermost(d);
    LIST_EACH (known, &d->refusals) {
        if (text_equal(known->text, text.data))
            return;
    }
    LIST_PUSH(d->arena, &d->refusals, (Refusal){text.data, opset});
}

void draft_refuse(Draft *d, const char *what)
{
    draft_require(d, NO_OPSET, what);
}

Wire *draft_input(Draft *d, const char *name, const Type *type)
{
    Wire *wire = NEW(d->arena, Wire);
    *wire = (Wire){name, type};
    LIST_PUSH(d->arena, &d->inputs, wire);
    return wire;
}

Wire *draft_initializer(Draft *d, const char *name, const Tensor *tensor)
{
    d = draft_outermost(d);
    Type type = tensor_type(tensor);
    const char *key = text_format(d->arena, "%s%p", type_text(d->arena, &type), tensor->data);
    Wire *wire = map_get(&d->weights, key);
    if (!wire) {
        wire = NEW(d->arena, Wire);
        wire->contents = tensor;
        map_put(&d->weights, key, wire);
        LIST_PUSH(d->arena, &d->initializers, wire);
    }
    wire->name = wire->name ? wire->name : name;
    return wire;
}

Wire *draft_nibbles(Draft *d, const Wire *bytes)
{
    d = draft_outermost(d);
    const char *key = text_format(d->arena, "int4%p", (const void *)bytes);
    if (!map_get(&d->weights, key)) {
        Wire *wire = arena_copy(d->arena, bytes, sizeof *bytes);
        wire->has_nibbles = true;
        map_put(&d->weights, key, wire);
        LIST_PUSH(d->arena, &d->initializers, wire);
    }
    return map_get(&d->weights, key);
}

void draft_output(Draft *d, const char *name, const Type *type, Wire *wire)
{
    /* A wire has but one name, which an input, a weight or another output may have chosen.
     * And a subgraph must make its outputs itself. */
    if (d->outer || !wire->source || wire->name)
        wire = draft_apply(d, "Identity", WIRES(wire));
    wire->name = name;
    wire->type = type;
    LIST_PUSH(d->arena, &d->outputs, wire);
}

static Wire *add_output(Draft *d, Operator *source)
{
    Wire *wire = NEW(d->arena, Wire);
    wire->source = source;
    LIST_PUSH(d->arena, &source->outputs, wire);
    return wire;
}

Wire *draft_apply(Draft *d, const char *type, int count, Wire *const *inputs)
{
    Operator *source = NEW(d->arena, Operator);
    *source = (Operator){type, .place = d->place};
    while (count && !inputs[count - 1])
        count--;
    for (int i = 0; i < count; i++)
        LIST_PUSH(d->arena, &source->inputs, inputs[i]);
    LIST_PUSH(d->arena, &d->operators, source);
    return add_output(d, source);
}

Wire *draft_next_output(Draft *d, Wire *first)
{
    return add_output(d, first->source);
}

static Onnx__AttributeProto *add_attribute(Draft *d, Wire *wire, const char *name,
                                           Onnx__AttributeProto__AttributeType type)
{
    Onnx__AttributeProto *attribute = NEW(d->arena, Onnx__AttributeProto);
    onnx__attribute_proto__init(attribute);
    attribute->name = (char *)name;
    attribute->has_type = true;
    attribute->type = type;
    LIST_PUSH(d->arena, &wire->source->attributes, attribute);
    return attribute;
}

#define ATTRIBUTE(type) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##type

Wire *with_int(Draft *d, Wire *wire, const char *name, int64_t number)
{
    Onnx__AttributeProto *attribute = add_attribute(d, wire, name, ATTRIBUTE(INT));
    attribute->has_i = true;
    attribute->i = number;
    return wire;
}

Wire *with_ints(Draft *d, Wire *wire, const char *name, Ints numbers)
{
    Onnx__AttributeProto *attribute = add_attribute(d, wire, name, ATTRIBUTE(INTS));
    attribute->n_ints = (size_t)numbers.count;
    attribute->ints = arena_copy(d->arena, numbers.items, sizeof numbers.items);
    return wire;
}

Wire *with_float(Draft *d, Wire *wire, const char *name, double number)
{
    Onnx__AttributeProto *attribute = add_attribute(d, wire, name, ATTRIBUTE(FLOAT));
    attribute->has_f = true;
    attribute->f = (float)number;
    return wire;
}

Wire *with_string(Draft *d, Wire *wire, const char *name, const char *string)
{
    Onnx__AttributeProto *attribute = add_attribute(d, wire, name, ATTRIBUTE(STRING));
    attribute->has_s = true;
    attribute->s = (ProtobufCBinaryData){strlen(string), (uint8_t *)string};
    return wire;
}

Wire *with_string_list(Draft *d, Wire *wire, const char *name, const char *string)
{
    Onnx__AttributeProto *attribute = add_attribute(d, wire, name, ATTRIBUTE(STRINGS));
    attribute->n_strings = 1;
    attribute->strings = NEW(d->arena, ProtobufCBinaryData);
    *attribute->strings = (ProtobufCBinaryData){strlen(string), (uint8_t *)string};
    return wire;
}

Wire *with_graph(Draft *d, Wire *wire, const char *name, Draft *subgraph)
{
    Onnx__AttributeProto *attribute = add_attribute(d, wire, name, ATTRIBUTE(GRAPH));
    LIST_PUSH(d->arena, &wire->source->subgraphs, (Subgraph){subgraph, attribute});
    return wire;
}

Wire *draft_literal(Draft *d, const Tensor *tensor)
{
    d = draft_outermost(d);
    Type type = tensor_type(tensor);
    Text key = {.arena = d->arena};
    text_append(&key, "%s", type_text(d->arena, &type));
    size_t size = tensor_bytes(tensor);
    if (size)
        text_append_bytes(&key, tensor->data, size);
    Wire *wire = map_get_bytes(&d->literals, key.data, key.length);
    if (!wire) {
        Tensor *copy = arena_copy(d->arena, tensor, sizeof *tensor);
        copy->data = arena_copy(d->arena, key.data + key.length - size, size);
        wire = draft_initializer(d, NULL, copy);
        map_put_bytes(&d->literals, key.data, key.length, wire);
    }
    return wire;
}

Wire *draft_number(Draft *d, DType dtype, double number)
{
    double room;
    Tensor tensor = tensor_wrap(dtype, 0, NULL, &room);
    tensor_set(&tensor, 0, number);
    return draft_literal(d, &tensor);
}

Wire *draft_integers(Draft *d, int count, const int64_t *numbers)
{
    Tensor tensor = tensor_wrap(DTYPE_INT64, 1, (int64_t[]){count}, (void *)numbers);
    return draft_literal(d, &tensor);
}

Wire *draft_ints(Draft *d, Ints numbers)
{
    return draft_integers(d, numbers.count, numbers.items);
}

Wire *draft_reduce(Draft *d, const char *type, Wire *x, Ints axes)
{
    if (d->opset >= 18 || text_equal(type, "ReduceSum"))
        return draft_apply(d, type, WIRES(x, draft_ints(d, axes)));
    return with_ints(d, draft_apply(d, type, WIRES(x)), "axes", axes);
}

int onnx_data_type(DType dtype)
{
    static const int numbers[DTYPE_COUNT] = {
        [DTYPE_FLOAT32] = 1,   [DTYPE_UINT8] = 2,      [DTYPE_INT8] = 3,
        [DTYPE_INT16] = 5,     [DTYPE_INT32] = 6,      [DTYPE_INT64] = 7,
        [DTYPE_BOOL] = 9,      [DTYPE_FLOAT16] = 10,   [DTYPE_FLOAT64] = 11,
        [DTYPE_BFLOAT16] = 16, [DTYPE_COMPLEX64] = 14, [DTYPE_COMPLEX128] = 15,
    };
    return numbers[dtype];
}

Wire *draft_cast(Draft *d, Wire *x, DType from, DType to)
{
    return from == to ? x : with_int(d, draft_apply(d, "Cast", WIRES(x)), "to", onnx_data_type(to));
}
