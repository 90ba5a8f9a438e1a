/* Indexes, measures and iterates over containers. */
#include "lang/tensors/box.h"

#include "graph/ops.h"

#include <string.h>

/* Calls a container module's method, such as `__len__`. */
static Object call_special(Interpreter *in, Object module, const char *name, int count,
                           const Object *arguments)
{
    const Function *method = native_in_table(in, module.module->methods, name);
    if (!method)
        return interpreter_fail(in, "%s holds no items; a ModuleList or a Sequential does",
                                object_describe(in, module));
    return interpreter_call(in, native_bind(in, method, module), count, arguments);
}

static const Sequence *characters_of(Interpreter *in, Object string)
{
    Sequence *characters = object_list(in, 0, NULL).sequence;
    for (const char *at = string.string; *at && !failed(in->error);) {
        size_t length = 1;
        while ((at[length] & 0xC0) == 0x80)
            length++;
        sequence_push(in, characters, object_string(text_slice(in->arena, at, length)));
        at += length;
    }
    return characters;
}

static const Sequence *rows_of(Interpreter *in, Object tensor)
{
    Sequence *rows = object_list(in, 0, NULL).sequence;
    int64_t count = object_as_int(in, length_of(in, tensor), "the length of a loop");
    for (int64_t i = 0; i < count && !failed(in->error); i++)
        sequence_push(in, rows, item_get(in, tensor, object_int(i)));
    return rows;
}

const Sequence *items_of(Interpreter *in, Object iterable)
{
    static const Sequence nothing;
    if (iterable.kind == OBJECT_MODULE)
        iterable = call_special(in, iterable, "__iter__", 0, NULL);
    if (object_is_sequence(iterable))
        return iterable.sequence;
    if (iterable.kind == OBJECT_DICT)
        return object_list(in, iterable.dict->keys.count, iterable.dict->keys.items).sequence;
    if (iterable.kind == OBJECT_STRING)
        return characters_of(in, iterable);
    if (iterable.kind == OBJECT_TENSOR)
        return rows_of(in, iterable);
    interpreter_fail(in, "%s has no items; use a list, a tuple or a range",
                     object_describe(in, iterable));
    return &nothing;
}

Object length_of(Interpreter *in, Object object)
{
    if (object.kind == OBJECT_MODULE)
        return call_special(in, object, "__len__", 0, NULL);
    if (object.kind != OBJECT_TENSOR)
        return object_int(items_of(in, object)->count);
    Value *value = box_read(in, object.box);
    return value_rank(value) ? object_dim(value_dim(value, 0))
                             : interpreter_fail(in, "a tensor of no dimensions has no length");
}

/* ---- Getting ---- */

/* -1 on error. */
static int position_of(Interpreter *in, Object index, int count)
{
    int64_t position = object_as_int(in, index, "an index");
    if (position < -count || position >= count)
        interpreter_fail(in, "index %lld is out of range for %d item%s", (long long)position, count,
                         count == 1 ? "" : "s");
    return failed(in->error) ? -1 : (int)(position < 0 ? position + count : position);
}

/* A start or a stop, clamped to run from `least` to `least + count`. */
static int64_t bound_of(Interpreter *in, Object bound, int64_t fallback, int64_t least, int count)
{
    if (bound.kind == OBJECT_NONE)
        return fallback;
    int64_t position = object_as_int(in, bound, "the bound of a slice");
    return min_i64(max_i64(position < 0 ? position + count : position, least), least + count);
}

static Object slice_items(Interpreter *in, ObjectKind kind, const Sequence *items,
                          const Object bounds[3])
{
    int count = items->count;
    int64_t step = bounds[2].kind == OBJECT_NONE ? 1 : object_as_int(in, bounds[2], "a step");
    if (step == 0)
        return interpreter_fail(in, "a step cannot be 0");
    step = min_i64(max_i64(step, -MAX_ITEMS), MAX_ITEMS);
    int64_t start = bound_of(in, bounds[0], step > 0 ? 0 : count - 1, -(step < 0), count);
    int64_t stop = bound_of(in, bounds[1], step > 0 ? count : -1, -(step < 0), count);
    Object part = object_sequence(in, kind, 0, NULL);
    for (int64_t i = start; step > 0 ? i < stop : i > stop; i += step)
        sequence_push(in, part.sequence, items->items[i]);
    return part;
}

static Object sequence_item(Interpreter *in, ObjectKind kind, const Sequence *items, Object index)
{
    if (index.kind == OBJECT_SLICE)
        return slice_items(in, kind, items, index.sequence->items);
    int position = position_of(in, index, items->count);
    return position < 0 ? NONE : items->items[position];
}

static Object string_item(Interpreter *in, Object string, Object index)
{
    Object part = sequence_item(in, OBJECT_LIST, characters_of(in, string), index);
    if (part.kind != OBJECT_LIST)
        return part;
    Text text = {.arena = in->arena};
    LIST_EACH (character, part.sequence)
        text_append(&text, "%s", character->string);
    return object_text(in, &text, string.folder);
}

static Object dict_item(Interpreter *in, const Dict *dict, Object key)
{
    const Object *value = dict_get(in, dict, key);
    if (value)
        return *value;
    Suggestion nearest = {.word = key.kind == OBJECT_STRING ? key.string : ""};
    LIST_EACH (other, &dict->keys)
        if (other->kind == OBJECT_STRING)
            suggestion_offer(&nearest, other->string);
    return interpreter_fail(in, "there is no key %s%s", object_repr(in, key),
                            suggestion_hint(&nearest));
}

Object item_get(Interpreter *in, Object container, Object index)
{
    if (container.kind == OBJECT_TENSOR)
        return call_row(in, TENSOR_SPACE, "__getitem__", OBJECTS(container, index));
    if (container.kind == OBJECT_MODULE)
        return call_special(in, container, "__getitem__", 1, &index);
    if (container.kind == OBJECT_DICT)
        return dict_item(in, container.dict, index);
    if (container.kind == OBJECT_STRING)
        return string_item(in, container, index);
    if (object_is_sequence(container))
        return sequence_item(in, container.kind, container.sequence, index);
    return interpreter_fail(in, "%s cannot be indexed", object_describe(in, container));
}

/* ---- Setting ---- */

void item_set(Interpreter *in, Object container, Object index, Object value)
{
    if (container.kind == OBJECT_TENSOR) {
        call_row(in, TENSOR_SPACE, "__setitem__", OBJECTS(container, index, value));
    } else if (container.kind == OBJECT_MODULE) {
        call_special(in, container, "__setitem__", OBJECTS(index, value));
    } else if (container.kind == OBJECT_DICT) {
        if (sequence_may_change(in, &container.dict->keys))
            dict_put(in, container.dict, index, value);
    } else if (container.kind == OBJECT_LIST) {
        int position = position_of(in, index, container.sequence->count);
        if (sequence_may_change(in, container.sequence))
            container.sequence->items[position] = value;
    } else {
        interpreter_fail(in, "the items of %s cannot change", object_describe(in, container));
    }
}

bool item_is_masked(Interpreter *in, Object container, Object index)
{
    Sequence items = index.kind == OBJECT_TUPLE ? *index.sequence : (Sequence){&index, 1};
    for (int i = 0; container.kind == OBJECT_TENSOR && i < items.count && spend(in, 1); i++)
        if (items.items[i].kind == OBJECT_TENSOR &&
            box_read(in, items.items[i].box)->type.dtype == DTYPE_BOOL)
            return true;
    return false;
}

/* With one number on the right it is a `where`, so that no shape depends on the data. */
void item_update_masked(Interpreter *in, Object tensor, Object index, Operator operation,
                        Object right)
{
    if (value_rank(object_as_operand(in, right, "an operand"))) {
        Object left = item_get(in, tensor, index);
        item_set(in, tensor, index, apply_augmented(in, operation, left, right));
        return;
    }
    Graph *g = in->stage.g;
    Value *old = box_read(in, tensor.box);
    Object marks = object_tensor(in, graph_full(g, old->type.shape, DTYPE_BOOL, 0));
    item_set(in, marks, index, object_bool(true));
    Value *mask = box_read(in, marks.box);
    /* Ones stand in for the other elements, which could give a gradient of NaN. */
    Value *chosen = graph_where(g, mask, old, graph_full(g, (Shape){0}, old->type.dtype, 1));
    Object changed = apply_augmented(in, operation, object_tensor(in, chosen), right);
    tensor_assign(in, tensor,
                  graph_where(g, mask, object_as_tensor(in, changed, "the result"), old));
}
