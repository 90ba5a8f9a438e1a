/* A module's attributes. */
#include "lang/tensors/box.h"

#include <string.h>

Module *module_blank(Interpreter *in, const char *class_name)
{
    spend(in, STEPS_PER_MODULE);
    Module *module = NEW(in->arena, Module);
    *module = (Module){.class_name = class_name,
                       .place = in->stage.g->place,
                       .positions = {in->arena},
                       .trace = in->stage.trace};
    return module;
}

Module *module_new(Arguments *a, const Native *methods)
{
    Module *module = module_blank(a->in, a->name);
    module->made_with = *a;
    module->methods = methods;
    return module;
}

bool module_is_training(const Interpreter *in, const Module *module)
{
    return in->stage.mode == MODE_TRAINING && !module->frozen;
}

/* ---- Getting ---- */

static Attribute *attribute_of(const Module *module, const char *name)
{
    const int *position = map_get(&module->positions, name);
    return position ? &module->attributes.items[*position] : NULL;
}

static Derived *derived_of(const Module *module, const char *name)
{
    LIST_EACH (derived, &module->derived)
        if (text_equal(derived->name, name))
            return derived;
    return NULL;
}

const Object *module_own(const Module *module, const char *name)
{
    const Derived *derived = derived_of(module, name);
    if (derived)
        return derived->current.kind != OBJECT_NONE ? &derived->current : NULL;
    const Attribute *attribute = attribute_of(module, name);
    if (attribute)
        return &attribute->value;
    for (int i = 0; i < module->made_with.count; i++)
        if (text_equal(module->made_with.names[i], name))
            return &module->made_with.values[i];
    return NULL;
}

Object module_get(const Module *module, const char *name)
{
    const Object *value = module_own(module, name);
    return value ? *value : NONE;
}

bool module_find(Interpreter *in, Module *module, const char *name, Object *found)
{
    Derived *derived = derived_of(module, name);
    if (derived) {
        *found = module->is_running ? derived->current : call_again(in, &derived->call);
        return true;
    }
    const Attribute *attribute = attribute_of(module, name);
    const Function *method = attribute ? NULL : native_in_table(in, module->methods, name);
    if (!attribute && !method)
        method = native_find(in, MODULE_SPACE, name);
    const Object *own = module_own(module, name);
    if (method || own)
        *found = method ? native_bind(in, method, object_module(module)) : *own;
    return method || own;
}

void module_offer(Interpreter *in, const Module *module, Suggestion *nearest)
{
    LIST_EACH (attribute, &module->attributes)
        suggestion_offer(nearest, attribute->name);
    for (int i = 0; i < module->made_with.count; i++)
        suggestion_offer(nearest, module->made_with.names[i]);
    table_offer(in, module->methods, nearest);
    space_offer(in, MODULE_SPACE, nearest);
}

/* ---- Setting ---- */

static void append_attribute(Interpreter *in, Module *module, const char *name, Object value)
{
    spend(in, STEPS_PER_NODE + (int64_t)strlen(name) / BYTES_PER_STEP);
    map_put(&module->positions, name,
            arena_copy(in->arena, &module->attributes.count, sizeof(int)));
    LIST_PUSH(in->arena, &module->attributes, (Attribute){text_copy(in->arena, name), value});
}

static void remove_attribute(Interpreter *in, Module *module, const char *name)
{
    int position = (int)(attribute_of(module, name) - module->attributes.items);
    map_put(&module->positions, name, NULL);
    module->attributes.count--;
    spend(in, module->attributes.count - position);
    for (int i = position; i < module->attributes.count; i++) {
        module->attributes.items[i] = module->attributes.items[i + 1];
        --*(int *)map_get(&module->positions, module->attributes.items[i].name);
    }
}

static bool is_kind(Object object, SlotKind kind)
{
    return object.kind == OBJECT_TENSOR && object.box->kind == kind;
}

static bool is_registered(Object object)
{
    return object.kind == OBJECT_MODULE || is_kind(object, SLOT_PARAMETER) ||
           is_kind(object, SLOT_BUFFER);
}

/* As in PyTorch, a name that holds a parameter, a buffer or a module keeps that role, and its place
 * in the state_dict. */
static void replace_attribute(Interpreter *in, Module *module, Attribute *attribute, Object value)
{
    Object old = attribute->value;
    const char *name = attribute->name, *what = text_format(in->arena, "'%s'", name);
    if (is_kind(old, SLOT_BUFFER) && is_kind(value, SLOT_CONSTANT))
        value = box_promote(in, value, SLOT_BUFFER);
    if (value.kind != OBJECT_NONE && is_kind(old, SLOT_PARAMETER) &&
        !is_kind(value, SLOT_PARAMETER))
        object_refuse(in, value, what, "a Parameter(...) or None");
    if (value.kind != OBJECT_NONE && old.kind == OBJECT_MODULE && !is_registered(value))
        object_refuse(in, value, what, "a module or None");
    if (is_registered(old) || !is_registered(value)) {
        attribute->value = value;
    } else {
        remove_attribute(in, module, name);
        append_attribute(in, module, name, value);
    }
}

static const Change *find_change(Interpreter *in, const Module *module, const char *name)
{
    spend(in, in->changes.count);
    LIST_EACH (change, &in->changes)
        if (change->module == module && text_equal(change->name, name))
            return change;
    return NULL;
}

/* A graph runs many times, but is traced once. So in a trace a module may take a new value for a
 * tensor that it has, which its slot then carries to the next run; or a new attribute, which lasts
 * for the rest of the call. */
static void set_in_trace(Interpreter *in, Module *module, const char *name, Object value)
{
    const Change *change = find_change(in, module, name);
    Object old = change ? change->old : module_get(module, name);
    if (!change && module_own(module, name) &&
        (old.kind != OBJECT_TENSOR || is_kind(old, SLOT_PARAMETER) || old.box->view))
        interpreter_fail(
            in, "'%s' cannot be replaced while the model runs; keep what changes in a Buffer",
            name);
    if (old.kind == OBJECT_TENSOR) {
        const Type *type = &box_read(in, old.box)->type;
        const Type *given =
            &object_as_tensor(in, value, text_format(in->arena, "'%s'", name))->type;
        if (type->dtype != given->dtype || !shape_equal(&type->shape, &given->shape))
            interpreter_fail(in, "'%s' is %s from one call to the next, so it cannot become %s",
                             name, type_text(in->arena, type), type_text(in->arena, given));
    }
    if (failed(in->error))
        return;
    if (!attribute_of(module, name))
        append_attribute(in, module, name, value);
    Attribute *attribute = attribute_of(module, name);
    attribute->value = value;
    if (!change)
        LIST_PUSH(in->arena, &in->changes, (Change){module, attribute->name, old});
}

void module_set(Interpreter *in, Module *module, const char *name, Object value)
{
    Attribute *attribute = attribute_of(module, name);
    if (!*name || strchr(name, '.'))
        interpreter_fail(in, "'%s' cannot name an attribute, as dots separate them", name);
    else if (text_equal(name, "training"))
        interpreter_fail(in,
                         "'training' follows the mode and cannot be set; call eval() to keep the "
                         "module in evaluation mode");
    else if (derived_of(module, name))
        interpreter_fail(in, "'%s' is computed from other attributes; set those instead", name);
    else if (module->trace != in->stage.trace)
        set_in_trace(in, module, name, value);
    else if (attribute)
        replace_attribute(in, module, attribute, value);
    else
        append_attribute(in, module, name, value);
}

void module_derive(Arguments *a, Module *module, const char *name, const Native *compute)
{
    if (is_tracing(a->in))
        refuse(a, "%s changes a module; use it where the module is made", a->name);
    if (refused(a) || !attribute_of(module, name))
        return;
    remove_attribute(a->in, module, name);
    Derived derived = {name, *a};
    derived.call.row = compute;
    derived.call.self = module;
    LIST_PUSH(a->arena, &module->derived, derived);
}

/* A tensor that can no longer be read is left out, as nothing may ever ask for it. */
static void keep_remains(Interpreter *in)
{
    in->remains.count = 0;
    LIST_EACH (change, &in->changes) {
        Object object = module_get(change->module, change->name);
        if (failed(in->error) || change->old.kind != OBJECT_NONE || object.kind != OBJECT_TENSOR)
            continue;
        Value *value = box_read(in, object.box);
        if (!failed(in->error))
            LIST_PUSH(in->arena, &in->remains, (Remain){change->module, change->name, value});
        *in->error = (Error){0};
    }
}

void interpreter_restore_remains(Interpreter *in)
{
    LIST_EACH (remain, &in->remains)
        set_in_trace(in, remain->module, remain->name, object_tensor(in, remain->value));
}

void modules_end_trace(Interpreter *in)
{
    keep_remains(in);
    /* Every new value is read before any is written, since two attributes may have swapped. */
    Value **values = NEW_ARRAY(in->arena, Value *, in->changes.count);
    for (int i = 0; i < in->changes.count; i++) {
        const Change *change = &in->changes.items[i];
        Object value = module_get(change->module, change->name);
        if (change->old.kind == OBJECT_TENSOR && value.box != change->old.box)
            values[i] = box_read(in, value.box);
    }
    for (int i = 0; i < in->changes.count; i++) {
        const Change *change = &in->changes.items[i];
        if (values[i])
            tensor_assign(in, change->old, values[i]);
        if (change->old.kind == OBJECT_NONE)
            remove_attribute(in, change->module, change->name);
        else
            attribute_of(change->module, change->name)->value = change->old;
    }
    in->changes.count = 0;
}
