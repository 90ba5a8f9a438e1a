/* Sequential and the lists and dicts of modules or parameters, whose attributes are their items. */
#include "lang/tensors/box.h"

#include <stdlib.h>
#include <string.h>

static bool holds_parameters(const Module *container)
{
    return text_starts_with(container->class_name, "Parameter");
}

/* As a list. */
static Object contents(Arguments *a, DictPart part)
{
    Object list = object_list(a->in, 0, NULL);
    ObjectKind kind = holds_parameters(a->self) ? OBJECT_TENSOR : OBJECT_MODULE;
    LIST_EACH (attribute, &a->self->attributes)
        if (attribute->value.kind == kind)
            sequence_push(a->in, list.sequence,
                          pair_part(a->in, object_string(attribute->name), attribute->value, part));
    return list;
}

static void put(Interpreter *in, Module *container, const char *name, Object item)
{
    if (container->trace != in->stage.trace)
        interpreter_fail(in, "a %s cannot change while the model runs", container->class_name);
    bool is_tensor = item.kind == OBJECT_TENSOR;
    if (holds_parameters(container) && !(is_tensor && item.box->kind == SLOT_PARAMETER))
        item = call_row(in, "torch.nn", "Parameter", 1, &item);
    else if (!holds_parameters(container) && item.kind != OBJECT_MODULE)
        object_refuse(in, item, text_format(in->arena, "each item of a %s", container->class_name),
                      "a module");
    if (!failed(in->error))
        module_set(in, container, name, item);
}

static void append_all(Interpreter *in, Module *container, Object iterable)
{
    const Sequence *items = items_of(in, iterable);
    for (int i = 0; i < items->count && !failed(in->error); i++)
        put(in, container, text_format(in->arena, "%d", container->attributes.count),
            items->items[i]);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const Attribute *)a)->name, ((const Attribute *)b)->name);
}

/* Takes a dict or pairs. As in PyTorch, a ParameterDict sorts a plain dict. */
static void put_all(Interpreter *in, Module *container, Object source)
{
    Object items = call_row(in, NULL, "dict", 1, &source);
    if (failed(in->error))
        return;
    const char *what = text_format(in->arena, "each key of a %s", container->class_name);
    int count = items.dict->keys.count;
    Attribute *pairs = NEW_ARRAY(in->arena, Attribute, count);
    for (int i = 0; i < count; i++)
        pairs[i] = (Attribute){object_as_string(in, items.dict->keys.items[i], what),
                               items.dict->values.items[i]};
    if (count && holds_parameters(container) && source.kind == OBJECT_DICT &&
        !source.dict->is_ordered)
        qsort(pairs, (size_t)count, sizeof *pairs, compare_names);
    for (int i = 0; i < count; i++)
        put(in, container, pairs[i].name, pairs[i].value);
}

/* ---- Methods ---- */

static Object length(Arguments *a)
{
    return length_of(a->in, contents(a, DICT_VALUES));
}

static Object listing(Arguments *a)
{
    return contents(a, (DictPart)a->row->tag);
}

static Object append(Arguments *a)
{
    append_all(a->in, a->self, object_tuple(a->in, 1, a->values));
    return object_module(a->self);
}

static Object extend(Arguments *a)
{
    append_all(a->in, a->self, a->values[0]);
    return object_module(a->self);
}

/* The names stay where they are, and the later items move along them. */
static Object insert(Arguments *a)
{
    Object items = contents(a, DICT_VALUES), names = contents(a, DICT_KEYS);
    sequence_push(a->in, names.sequence,
                  object_string(text_format(a->arena, "%d", names.sequence->count)));
    call_row(a->in, "list", "insert", OBJECTS(items, arg(a, "index"), arg(a, "module")));
    for (int i = 0; i < items.sequence->count && !refused(a); i++)
        put(a->in, a->self, names.sequence->items[i].string, items.sequence->items[i]);
    return object_module(a->self);
}

/* A slice of a Sequential keeps its layers' names; the others number their items afresh. */
static Object get_numbered(Arguments *a)
{
    Object index = arg(a, "index");
    Object found = item_get(a->in, contents(a, DICT_VALUES), index);
    if (index.kind != OBJECT_SLICE || refused(a))
        return found;
    Module *part = module_new(&a->self->made_with, a->self->methods);
    if (!text_equal(part->class_name, "Sequential")) {
        append_all(a->in, part, found);
        return object_module(part);
    }
    const Sequence *names = items_of(a->in, item_get(a->in, contents(a, DICT_KEYS), index));
    for (int i = 0; i < names->count; i++)
        put(a->in, part, names->items[i].string, found.sequence->items[i]);
    return object_module(part);
}

static Object set_numbered(Arguments *a)
{
    Object name = item_get(a->in, contents(a, DICT_KEYS), object_int(arg_int(a, "index")));
    if (!refused(a))
        put(a->in, a->self, name.string, arg(a, "item"));
    return NONE;
}

static Object get_named(Arguments *a)
{
    return item_get(a->in, call_row(a->in, NULL, "dict", OBJECTS(contents(a, DICT_ITEMS))),
                    arg(a, "key"));
}

static Object set_named(Arguments *a)
{
    put(a->in, a->self, arg_string(a, "key"), arg(a, "item"));
    return NONE;
}

static Object update(Arguments *a)
{
    put_all(a->in, a->self, arg(a, "items"));
    return NONE;
}

static Object forward(Arguments *a)
{
    return module_run_in_order(a->in, a->self, arg(a, "input"));
}

/* A list has all but the first. */
static const Native sequential_methods[] = {
    {"forward(input)", forward},
    {"__len__()", length},
    {"__iter__()", listing, DICT_VALUES},
    {"__getitem__(index)", get_numbered},
    {"__setitem__(index, item)", set_numbered},
    {"append(module)", append},
    {"extend(modules)", extend},
    {"insert(index, module)", insert},
    {0},
};

static const Native dict_methods[] = {
    {"__len__()", length},
    {"__iter__()", listing, DICT_KEYS},
    {"__getitem__(key)", get_named},
    {"__setitem__(key, item)", set_named},
    {"update(items)", update},
    {"keys()", listing, DICT_KEYS},
    {"values()", listing, DICT_VALUES},
    {"items()", listing, DICT_ITEMS},
    {0},
};

/* ---- Classes ---- */

static Object numbered(Arguments *a)
{
    Module *container = module_new(a, a->row->data);
    if (a->values[0].kind != OBJECT_NONE)
        append_all(a->in, container, a->values[0]);
    return object_module(container);
}

static Object named(Arguments *a)
{
    Module *container = module_new(a, dict_methods);
    if (a->values[0].kind != OBJECT_NONE)
        put_all(a->in, container, a->values[0]);
    return object_module(container);
}

static Object sequential(Arguments *a)
{
    Sequence layers = arg_items(a, "layers");
    if (layers.count != 1 || layers.items[0].kind != OBJECT_DICT)
        return numbered(a);
    Module *container = module_new(a, sequential_methods);
    put_all(a->in, container, layers.items[0]);
    return object_module(container);
}

static Object ordered_dict(Arguments *a)
{
    const Dict *keywords = arg(a, "items").dict;
    Object result = call_row(a->in, NULL, "dict", 1, a->values);
    if (refused(a))
        return NONE;
    for (int i = 0; i < keywords->keys.count; i++)
        dict_put(a->in, result.dict, keywords->keys.items[i], keywords->values.items[i]);
    result.dict->is_ordered = true;
    return result;
}

static const Native collections[] = {{"OrderedDict(iterable=(), **items)", ordered_dict}, {0}};

static const Native rows[] = {
    {"Sequential(*layers)", sequential, 0, sequential_methods},
    {"ModuleList(modules=None)", numbered, 0, sequential_methods + 1},
    {"ParameterList(values=None)", numbered, 0, sequential_methods + 1},
    {"ModuleDict(modules=None)", named},
    {"ParameterDict(parameters=None)", named},
    {0},
};

void register_containers(Interpreter *in)
{
    interpreter_register(in, "torch.nn", rows, NULL);
    interpreter_register(in, "collections", collections, NULL);
}
