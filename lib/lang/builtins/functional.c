/* Python's functions over functions and iterators, and copy.deepcopy. */
#include "lang/machine.h"

/* It holds the list of what is left. Loops refuse it, since they would not use its items up. */
static const OpaqueClass iterator = {"an iterator for next()"};

static Object iter(Arguments *a)
{
    const Sequence *items = items_of(a->in, arg(a, "iterable"));
    return object_opaque(&iterator, object_list(a->in, items->count, items->items).sequence);
}

/* A generator is a list here, so a list too loses its first item. */
static Object next(Arguments *a)
{
    Object rest = arg(a, "iterator");
    Sequence fallback = arg_items(a, "default");
    if (rest.kind == OBJECT_OPAQUE && rest.opaque_class == &iterator)
        rest = (Object){OBJECT_LIST, .sequence = rest.opaque};
    if (rest.kind != OBJECT_LIST)
        return refuse(a, "next needs iter(...) or a generator, not %s",
                      object_describe(a->in, rest));
    if (rest.sequence->count)
        return call_row(a->in, "list", "pop", OBJECTS(rest, object_int(0)));
    return fallback.count ? fallback.items[0] : refuse(a, "next finds no item; give it a default");
}

static Object map(Arguments *a)
{
    Sequence iterables = arg_items(a, "iterables");
    if (!iterables.count)
        return refuse(a, "map needs something to go over, after the function");
    const Sequence *rows =
        items_of(a->in, call_row(a->in, NULL, "zip", iterables.count, iterables.items));
    Object results = object_list(a->in, 0, NULL);
    for (int i = 0; i < rows->count && !refused(a); i++) {
        const Sequence *row = rows->items[i].sequence;
        sequence_push(a->in, results.sequence,
                      interpreter_call(a->in, arg(a, "function"), row->count, row->items));
    }
    return results;
}

/* By insertion, which keeps equal items in their order. */
static Object sorted(Arguments *a)
{
    const Sequence *given = items_of(a->in, arg(a, "iterable"));
    Object result = object_list(a->in, given->count, given->items);
    Object *items = result.sequence->items;
    Object *keys = NEW_ARRAY(a->arena, Object, result.sequence->count);
    Operator precedes = arg_bool(a, "reverse") ? OPERATOR_GREATER : OPERATOR_LESS;
    for (int i = 0; i < result.sequence->count && !refused(a); i++) {
        Object item = items[i];
        Object key = arg_given(a, "key") ? interpreter_call(a->in, arg(a, "key"), 1, &item) : item;
        int at = i;
        for (; at && spend(a->in, 1) &&
               is_true(a->in, apply_comparison(a->in, precedes, key, keys[at - 1]));
             at--) {
            items[at] = items[at - 1];
            keys[at] = keys[at - 1];
        }
        items[at] = item;
        keys[at] = key;
    }
    return result;
}

static Object call_partial(Arguments *a)
{
    Object given = apply_binary(a->in, OPERATOR_ADD, arg(a, "args"), arg(a, "later_args"));
    Object named = call_row(a->in, NULL, "dict", OBJECTS(arg(a, "keywords")));
    if (refused(a))
        return NONE;
    const Dict *later = arg(a, "later_keywords").dict;
    for (int i = 0; i < later->keys.count; i++)
        dict_put(a->in, named.dict, later->keys.items[i], later->values.items[i]);
    int count = named.dict->keys.count;
    Keyword *keywords = NEW_ARRAY(a->arena, Keyword, count);
    for (int i = 0; i < count; i++)
        keywords[i] = (Keyword){named.dict->keys.items[i].string, named.dict->values.items[i]};
    return interpreter_call_with(a->in, arg(a, "func"), given.sequence->count,
                                 given.sequence->items, count, keywords);
}

static Object partial(Arguments *a)
{
    static const Native row = {"partial(*later_args, **later_keywords)", call_partial};
    return give_closure(a, &row);
}

static Object deepcopy(Arguments *a)
{
    return interpreter_deep_copy(a->in, arg(a, "x"));
}

static const Native rows[] = {
    {"iter(iterable)", iter},
    {"next(iterator, *default)", next},
    {"map(function, *iterables)", map},
    {"sorted(iterable, *, key=None, reverse=False)", sorted},
    {0},
};

static const Native functools_rows[] = {{"partial(func, *args, **keywords)", partial}, {0}};
static const Native copy_rows[] = {{"deepcopy(x)", deepcopy}, {0}};

void register_functional(Interpreter *in)
{
    interpreter_register(in, "builtins", rows, NULL);
    interpreter_register(in, "builtins functools", functools_rows, NULL);
    interpreter_register(in, "builtins copy", copy_rows, NULL);
}
