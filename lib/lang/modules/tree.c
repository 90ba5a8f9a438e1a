/* Walks trees of modules in PyTorch's order, to name and to list what they hold. */
#include "lang/tensors/box.h"

#include <string.h>

typedef LIST(Attribute) Attributes;

static const char *join(Interpreter *in, const char *prefix, const char *name)
{
    const char *path = *prefix ? text_format(in->arena, "%s.%s", prefix, name) : name;
    spend(in, 2 + (int64_t)strlen(path) / BYTES_PER_STEP);
    return path;
}

bool is_new(Map *seen, void *address)
{
    uintptr_t key = (uintptr_t)address;
    bool is_absent = !map_get_bytes(seen, &key, sizeof key);
    map_put_bytes(seen, &key, sizeof key, address);
    return is_absent;
}

/* With no `seen`, a module is listed under each of its names. */
static void list_modules(Interpreter *in, NamedModule named, Map *seen, NamedModules *modules)
{
    if ((seen && !is_new(seen, named.module)) || !descend(in))
        return;
    LIST_PUSH(in->arena, modules, named);
    spend(in, named.module->attributes.count);
    LIST_EACH (attribute, &named.module->attributes)
        if (attribute->value.kind == OBJECT_MODULE && !failed(in->error))
            list_modules(
                in, (NamedModule){join(in, named.name, attribute->name), attribute->value.module},
                seen, modules);
    ascend(in);
}

NamedModules module_descendants(Interpreter *in, Module *module)
{
    NamedModules modules = {0};
    list_modules(in, (NamedModule){"", module}, &(Map){.arena = in->arena}, &modules);
    return modules;
}

/* Adds a module's own tensors of one kind, under their full names. */
static void list_tensors(Interpreter *in, NamedModule named, SlotKind kind, Attributes *tensors)
{
    LIST_EACH (attribute, &named.module->attributes) {
        Object value = attribute->value;
        if (value.kind == OBJECT_TENSOR && value.box->kind == kind && !failed(in->error)) {
            Attribute tensor = {join(in, named.name, attribute->name), value};
            LIST_PUSH(in->arena, tensors, tensor);
        }
    }
}

/* Each module's parameters, buffers and plain tensors, and then its children's. */
static Attributes all_tensors(Interpreter *in, Module *root, const char *prefix)
{
    NamedModules modules = {0};
    list_modules(in, (NamedModule){prefix, root}, NULL, &modules);
    Attributes tensors = {0};
    LIST_EACH (named, &modules)
        for (SlotKind kind = SLOT_PARAMETER; kind <= SLOT_CONSTANT; kind++)
            list_tensors(in, *named, kind, &tensors);
    return tensors;
}

void module_name(Interpreter *in, Module *root, const char *prefix)
{
    prefix = text_copy(in->arena, prefix);
    NamedModules modules = {0};
    list_modules(in, (NamedModule){prefix, root}, &(Map){.arena = in->arena}, &modules);
    LIST_EACH (named, &modules)
        if (!named->module->path)
            named->module->path = named->name;
    Attributes tensors = all_tensors(in, root, prefix);
    LIST_EACH (tensor, &tensors)
        box_name(tensor->value.box, tensor->name);
}

static void add_state(Interpreter *in, StateDict *state, const char *name, Box *box)
{
    box_name(box, name);
    Slot *slot = box_slot(in, box);
    if (slot)
        LIST_PUSH(in->arena, state, (StateEntry){name, slot});
}

StateDict module_state_dict(Interpreter *in, Module *module)
{
    StateDict state = {0};
    Attributes tensors = all_tensors(in, module, "");
    LIST_EACH (tensor, &tensors)
        if (tensor->value.box->kind != SLOT_CONSTANT)
            add_state(in, &state, tensor->name, tensor->value.box);
    return state;
}

Object module_tensors(Interpreter *in, Module *module, SlotKind kind, bool recurse)
{
    NamedModules modules = module_descendants(in, module);
    Attributes tensors = {0};
    for (int i = 0; i < modules.count && (recurse || i == 0); i++) {
        if (modules.items[i].module->lazy)
            refuse_lazy(in, modules.items[i].module);
        list_tensors(in, modules.items[i], kind, &tensors);
    }
    Object named = object_dict(in);
    Map seen = {.arena = in->arena};
    LIST_EACH (tensor, &tensors)
        if (is_new(&seen, tensor->value.box))
            dict_put(in, named.dict, object_string(tensor->name), tensor->value);
    return named;
}

StateDict module_parameters(Interpreter *in, Module *module)
{
    StateDict state = {0};
    const Dict *named = module_tensors(in, module, SLOT_PARAMETER, true).dict;
    for (int i = 0; i < named->keys.count; i++)
        add_state(in, &state, named->keys.items[i].string, named->values.items[i].box);
    return state;
}
