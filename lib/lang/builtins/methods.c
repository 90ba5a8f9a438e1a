/* The methods of lists, tuples, dicts and strings. */
#include "lang/machine.h"

#include <string.h>

/* ---- Lists and tuples ---- */

static Object extend(Arguments *a)
{
    apply_augmented(a->in, OPERATOR_ADD, arg(a, "self"), arg(a, "iterable"));
    return NONE;
}

/* Without an index, it appends. */
static Object insert(Arguments *a)
{
    Sequence *list = arg(a, "self").sequence;
    int64_t index = arg_given(a, "index") ? arg_int(a, "index") : list->count;
    index = min_i64(max_i64(index < 0 ? index + list->count : index, 0), list->count);
    if (sequence_may_change(a->in, list))
        sequence_push(a->in, list, NONE);
    if (!spend(a->in, list->count - index))
        return NONE;
    for (int i = list->count - 1; i > index; i--)
        list->items[i] = list->items[i - 1];
    list->items[index] = arg(a, "item");
    return NONE;
}

static Object pop(Arguments *a)
{
    Sequence *list = arg(a, "self").sequence;
    int64_t index = arg_int(a, "index");
    Object item = item_get(a->in, arg(a, "self"), object_int(index));
    if (!sequence_may_change(a->in, list))
        return NONE;
    for (int64_t i = (index < 0 ? index + list->count : index) + 1;
         i < list->count && spend(a->in, 1); i++)
        list->items[i - 1] = list->items[i];
    list->count--;
    return item;
}

static Object index_of(Arguments *a)
{
    Sequence items = arg_items(a, "self");
    for (int i = 0; i < items.count; i++)
        if (objects_equal(a->in, items.items[i], arg(a, "item")))
            return object_int(i);
    return refuse(a, "%s is not among the items", object_describe(a->in, arg(a, "item")));
}

static Object numel(Arguments *a)
{
    return call_row(a->in, "math", "prod", 1, a->values);
}

/* ---- Dicts ---- */

Object pair_part(Interpreter *in, Object key, Object value, DictPart part)
{
    return part == DICT_KEYS     ? key
           : part == DICT_VALUES ? value
                                 : object_tuple(in, OBJECTS(key, value));
}

Object dict_part(Interpreter *in, const Dict *dict, DictPart part)
{
    Object list = object_list(in, 0, NULL);
    for (int i = 0; i < dict->keys.count && !failed(in->error); i++)
        sequence_push(in, list.sequence,
                      pair_part(in, dict->keys.items[i], dict->values.items[i], part));
    return list;
}

static Object listing(Arguments *a)
{
    return dict_part(a->in, arg(a, "self").dict, (DictPart)a->row->tag);
}

static Object get(Arguments *a)
{
    const Object *value = dict_get(a->in, arg(a, "self").dict, arg(a, "key"));
    return value ? *value : arg(a, "default");
}

/* ---- Strings ---- */

static Object starts_with(Arguments *a)
{
    return object_bool(text_starts_with(arg_string(a, "self"), arg_string(a, "prefix")));
}

static Object ends_with(Arguments *a)
{
    return object_bool(text_ends_with(arg_string(a, "self"), arg_string(a, "suffix")));
}

static Object split(Arguments *a)
{
    Object piece = arg(a, "self"), pieces = object_list(a->in, 0, NULL);
    bool at_blanks = !arg_given(a, "sep");
    const char *separator = at_blanks ? " \t\r\n" : arg_string(a, "sep");
    if (!*separator)
        return refuse(a, "the separator cannot be empty");
    for (const char *at = piece.string; at && !refused(a);) {
        const char *end = at_blanks ? strpbrk(at, separator) : strstr(at, separator);
        size_t length = end ? (size_t)(end - at) : strlen(at);
        piece.string = text_slice(a->arena, at, length);
        if (spend(a->in, 1 + (int64_t)length / BYTES_PER_STEP) && (length || !at_blanks))
            sequence_push(a->in, pieces.sequence, piece);
        at = end ? end + (at_blanks ? 1 : strlen(separator)) : NULL;
    }
    return pieces;
}

static const Native sequence_rows[] = {{"index(self, item)", index_of}, {0}};

/* A shape is a tuple. */
static const Native tuple_rows[] = {{"numel(self)", numel}, {0}};

static const Native list_rows[] = {
    {"append(self, item)", insert},
    {"insert(self, index, item)", insert},
    {"extend(self, iterable)", extend},
    {"pop(self, index=-1)", pop},
    {0},
};

static const Native dict_rows[] = {
    {"keys(self)", listing, DICT_KEYS},
    {"values(self)", listing, DICT_VALUES},
    {"items(self)", listing, DICT_ITEMS},
    {"get(self, key, default=None)", get},
    {0},
};

static const Native string_rows[] = {
    {"startswith(self, prefix)", starts_with},
    {"endswith(self, suffix)", ends_with},
    {"format(self, *args, **kwargs)", format_with_braces},
    {"split(self, sep=None)", split},
    {0},
};

/* The built-in functions of these names hide the namespaces, so a row is reached only through an
 * object of its kind. */
void register_methods(Interpreter *in)
{
    interpreter_register(in, "list tuple", sequence_rows, NULL);
    interpreter_register(in, "tuple", tuple_rows, NULL);
    interpreter_register(in, "list", list_rows, NULL);
    interpreter_register(in, "dict", dict_rows, NULL);
    interpreter_register(in, "str", string_rows, NULL);
}
