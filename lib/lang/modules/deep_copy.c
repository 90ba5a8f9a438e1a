/* Python's copy.deepcopy. What the original shares within itself, the copy shares too. */
#include "lang/tensors/box.h"

typedef struct {
    Interpreter *in;
    Map copies; /* by the address of the original */
} Copier;

static void *find_copy(Copier *c, const void *original)
{
    uintptr_t key = (uintptr_t)original;
    return map_get_bytes(&c->copies, &key, sizeof key);
}

/* A copy is noted before it is filled, since its contents may lead back to it. */
static void note_copy(Copier *c, const void *original, void *copy)
{
    uintptr_t key = (uintptr_t)original;
    map_put_bytes(&c->copies, &key, sizeof key, copy);
}

static Object copy_object(Copier *c, Object object);

static Box *copy_tensor(Copier *c, Box *box)
{
    Box *copy = find_copy(c, box);
    if (copy)
        return copy;
    copy = object_tensor(c->in, box_read(c->in, box)).box;
    copy->kind = box->kind;
    copy->is_state = box->is_state;
    copy->requires_grad = box->requires_grad;
    note_copy(c, box, copy);
    return copy;
}

static Sequence *copy_sequence(Copier *c, ObjectKind kind, const Sequence *sequence)
{
    Sequence *copy = find_copy(c, sequence);
    if (copy)
        return copy;
    copy = object_sequence(c->in, kind, sequence->count, NULL).sequence;
    copy->fields = sequence->fields;
    note_copy(c, sequence, copy);
    for (int i = 0; i < copy->count; i++)
        copy->items[i] = copy_object(c, sequence->items[i]);
    return copy;
}

static Dict *copy_dict(Copier *c, const Dict *dict)
{
    Dict *copy = find_copy(c, dict);
    if (copy)
        return copy;
    copy = object_dict(c->in).dict;
    note_copy(c, dict, copy);
    for (int i = 0; i < dict->keys.count; i++)
        dict_put(c->in, copy, dict->keys.items[i], copy_object(c, dict->values.items[i]));
    return copy;
}

static Module *copy_module(Copier *c, const Module *module)
{
    Module *copy = find_copy(c, module);
    if (copy)
        return copy;
    copy = module_blank(c->in, module->class_name);
    copy->place = module->place;
    copy->frozen = module->frozen;
    copy->state = module->state;
    copy->made_with = module->made_with;
    copy->methods = module->methods;
    copy->section = module->section;
    copy->lazy = module->lazy;
    note_copy(c, module, copy);
    LIST_EACH (attribute, &module->attributes)
        module_set(c->in, copy, attribute->name, copy_object(c, attribute->value));
    LIST_EACH (derived, &module->derived) {
        Derived own = {derived->name, derived->call};
        own.call.self = copy;
        own.call.values = NEW_ARRAY(c->in->arena, Object, own.call.count);
        for (int i = 0; i < own.call.count; i++)
            own.call.values[i] = copy_object(c, derived->call.values[i]);
        LIST_PUSH(c->in->arena, &copy->derived, own);
    }
    return copy;
}

/* A method finds its module through its scope, so the scopes of copied modules are copied. */
static Scope *copy_scope(Copier *c, Scope *scope)
{
    Scope *copy = scope ? find_copy(c, scope) : NULL;
    if (!scope || copy)
        return copy;
    Scope *parent = copy_scope(c, scope->parent);
    Module *module = scope->module ? find_copy(c, scope->module) : NULL;
    if (!module && parent == scope->parent)
        return scope;
    copy = scope_new(c->in, parent);
    copy->module = module;
    note_copy(c, scope, copy);
    LIST_EACH (variable, &scope->variables) {
        Keyword copied = {variable->name, copy_object(c, variable->value)};
        LIST_PUSH(c->in->arena, &copy->variables, copied);
    }
    return copy;
}

static const Function *copy_function(Copier *c, const Function *function)
{
    Function copy = *function;
    copy.receiver = copy_object(c, function->receiver);
    copy.scope = copy_scope(c, function->scope);
    bool is_bound = copy.receiver.kind != OBJECT_NONE || copy.scope != function->scope;
    return is_bound ? object_function(c->in, copy).function : function;
}

static Object copy_object(Copier *c, Object object)
{
    if (!descend(c->in))
        return NONE;
    if (object.kind == OBJECT_TENSOR)
        object.box = copy_tensor(c, object.box);
    else if (object_is_sequence(object))
        object.sequence = copy_sequence(c, object.kind, object.sequence);
    else if (object.kind == OBJECT_DICT)
        object.dict = copy_dict(c, object.dict);
    else if (object.kind == OBJECT_MODULE)
        object.module = copy_module(c, object.module);
    else if (object.kind == OBJECT_FUNCTION)
        object.function = copy_function(c, object.function);
    ascend(c->in);
    return object;
}

Object interpreter_deep_copy(Interpreter *in, Object object)
{
    if (is_tracing(in))
        return interpreter_fail(in, "this copies weights at every call; make it an attribute of "
                                    "the module, outside forward()");
    return copy_object(&(Copier){in, {.arena = in->arena}}, object);
}
