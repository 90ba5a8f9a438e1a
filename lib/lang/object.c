/* Makes objects, and keeps lists and dicts. */
#include "lang/machine.h"

#include <math.h>
#include <string.h>

Object object_bool(bool boolean)
{
    return (Object){OBJECT_BOOL, .boolean = boolean};
}

Object object_int(int64_t integer)
{
    return object_dim(dim_of(integer));
}

Object object_dim(Dim dim)
{
    return (Object){OBJECT_INT, .integer = dim};
}

Object object_float(double real)
{
    return (Object){OBJECT_FLOAT, .real = real};
}

Object object_string(const char *text)
{
    return (Object){OBJECT_STRING, .string = text};
}

Object object_text(Interpreter *in, const Text *text, const char *folder)
{
    if (text->length > LONGEST_STRING)
        interpreter_fail(in, "a string may have at most %d bytes", LONGEST_STRING);
    spend(in, (int64_t)text->length / BYTES_PER_STEP);
    return (Object){OBJECT_STRING, .string = text_string(text), .folder = folder};
}

Object object_dtype(DType dtype)
{
    return (Object){OBJECT_DTYPE, .dtype = dtype};
}

Object object_module(Module *module)
{
    return (Object){OBJECT_MODULE, .module = module};
}

Object object_opaque(const OpaqueClass *opaque_class, void *opaque)
{
    return (Object){OBJECT_OPAQUE, .opaque_class = opaque_class, .opaque = opaque};
}

Object object_function(Interpreter *in, Function function)
{
    spend(in, sizeof function / BYTES_PER_STEP);
    return (Object){OBJECT_FUNCTION, .function = arena_copy(in->arena, &function, sizeof function)};
}

bool object_is_number(Object object)
{
    return object.kind == OBJECT_BOOL || object.kind == OBJECT_INT || object.kind == OBJECT_FLOAT;
}

bool object_is_sequence(Object object)
{
    return object.kind == OBJECT_TUPLE || object.kind == OBJECT_LIST;
}

/* ---- Tuples and lists ---- */

static bool check_length(Interpreter *in, int count)
{
    if (count > MAX_ITEMS)
        interpreter_fail(in, "a list may have at most %d items; use a tensor", MAX_ITEMS);
    return count <= MAX_ITEMS;
}

Object object_sequence(Interpreter *in, ObjectKind kind, int count, const Object *items)
{
    count = check_length(in, count) ? count : 0;
    spend(in, 2 + count);
    Sequence *sequence = NEW(in->arena, Sequence);
    *sequence =
        (Sequence){NEW_ARRAY(in->arena, Object, count), count, count, .trace = in->stage.trace};
    if (items && count)
        memcpy(sequence->items, items, sizeof(Object) * (size_t)count);
    return (Object){kind, .sequence = sequence};
}

Object object_tuple(Interpreter *in, int count, const Object *items)
{
    return object_sequence(in, OBJECT_TUPLE, count, items);
}

Object object_list(Interpreter *in, int count, const Object *items)
{
    return object_sequence(in, OBJECT_LIST, count, items);
}

Object object_named_tuple(Interpreter *in, const char *const *fields, int count,
                          const Object *items)
{
    Object tuple = object_tuple(in, count, items);
    tuple.sequence->fields = fields;
    return tuple;
}

Object object_shape(Interpreter *in, const Shape *shape)
{
    Object tuple = object_tuple(in, shape->rank, NULL);
    for (int axis = 0; axis < shape->rank; axis++)
        tuple.sequence->items[axis] = object_dim(shape->dims[axis]);
    return tuple;
}

void sequence_push(Interpreter *in, Sequence *sequence, Object item)
{
    if (check_length(in, sequence->count + 1) && spend(in, sequence->count ? 2 : STEPS_PER_CALL))
        LIST_PUSH(in->arena, sequence, item);
}

bool sequence_may_change(Interpreter *in, const Sequence *sequence)
{
    if (sequence->trace != in->stage.trace)
        interpreter_fail(
            in, "this list or dict outlasts the call, so the call cannot change it; change a copy");
    return !failed(in->error);
}

/* ---- Dicts ---- */

Object object_dict(Interpreter *in)
{
    spend(in, STEPS_PER_CALL);
    Dict *dict = NEW(in->arena, Dict);
    dict->keys.trace = in->stage.trace;
    dict->positions.arena = in->arena;
    return (Object){OBJECT_DICT, .dict = dict};
}

/* Appends text that equal keys share: 1, 1.0 and True are one key. */
static void encode_key(Interpreter *in, Text *code, Object key)
{
    if (!descend(in))
        return;
    size_t start = code->length;
    if (key.kind == OBJECT_TUPLE) {
        text_append(code, "(");
        for (int i = 0; i < key.sequence->count; i++)
            encode_key(in, code, key.sequence->items[i]);
        text_append(code, ")");
    } else if (key.kind == OBJECT_STRING) {
        text_append(code, "%zu'%s", strlen(key.string), key.string);
    } else if (key.kind == OBJECT_FLOAT && key.real == floor(key.real)) {
        text_append(code, "%.0f,", key.real + 0.0);
    } else if (key.kind == OBJECT_BOOL || key.kind == OBJECT_INT) {
        text_append(code, "%lld,", (long long)object_as_int(in, key, "a key"));
    } else if (key.kind == OBJECT_FLOAT || key.kind == OBJECT_NONE || key.kind == OBJECT_DTYPE) {
        text_append(code, "%s,", object_repr(in, key));
    } else {
        object_refuse(in, key, "a key", "a string, a number or a tuple of them");
    }
    spend(in, 1 + (int64_t)(code->length - start) / BYTES_PER_STEP);
    ascend(in);
}

static const char *key_code(Interpreter *in, Object key)
{
    Text code = {.arena = in->arena};
    encode_key(in, &code, key);
    return text_string(&code);
}

const Object *dict_get(Interpreter *in, const Dict *dict, Object key)
{
    const int *position = map_get(&dict->positions, key_code(in, key));
    return position ? &dict->values.items[*position] : NULL;
}

void dict_put(Interpreter *in, Dict *dict, Object key, Object value)
{
    const char *code = key_code(in, key);
    const int *position = map_get(&dict->positions, code);
    if (position) {
        dict->values.items[*position] = value;
    } else if (check_length(in, dict->keys.count + 1) && spend(in, STEPS_PER_NODE)) {
        map_put(&dict->positions, code, arena_copy(in->arena, &dict->keys.count, sizeof(int)));
        LIST_PUSH(in->arena, &dict->keys, key);
        LIST_PUSH(in->arena, &dict->values, value);
    }
}
