/* Calls a module with other tensors in the places of its own. */
#include "lang/interpreter.h"
#include "nn/family.h"

#include <string.h>

/* The tensor at a dotted name under a module; or NULL. */
static const Box *find_tensor(Arguments *a, Module *module, const char *name)
{
    size_t length = strcspn(name, ".");
    Object found = module_get(module, text_slice(a->arena, name, length));
    if (name[length])
        return found.kind == OBJECT_MODULE ? find_tensor(a, found.module, name + length + 1) : NULL;
    return found.kind == OBJECT_TENSOR ? found.box : NULL;
}

/* The attribute is kept by its position, since the call may move the list. */
typedef struct {
    Module *module;
    int attribute;
    Object other;
} Swap;

typedef LIST(Swap) Swaps;

/* Every attribute that holds the named tensor gets the new one, so ties hold. */
static void list_swaps(Arguments *a, Module *module, Object replacements, Swaps *swaps)
{
    if (replacements.kind != OBJECT_DICT) {
        object_refuse(a->in, replacements, "'parameter_and_buffer_dicts'", "a dict of tensors");
        return;
    }
    NamedModules modules = module_descendants(a->in, module);
    for (int i = 0; i < replacements.dict->keys.count && !refused(a); i++) {
        const char *name = object_as_string(a->in, replacements.dict->keys.items[i], "a key");
        const Box *old = find_tensor(a, module, name);
        if (!old)
            refuse(a, "functional_call finds no tensor called '%s' in the module", name);
        LIST_EACH (owner, &modules) {
            for (int k = 0; k < owner->module->attributes.count; k++) {
                Object held = owner->module->attributes.items[k].value;
                if (held.kind == OBJECT_TENSOR && held.box == old)
                    LIST_PUSH(a->arena, swaps,
                              (Swap){owner->module, k, replacements.dict->values.items[i]});
            }
        }
    }
}

static void exchange(Swap *swap)
{
    Object *place = &swap->module->attributes.items[swap->attribute].value, held = *place;
    *place = swap->other;
    swap->other = held;
}

static Object functional_call(Arguments *a)
{
    arg_unsupported(a, "kwargs");
    Module *module = object_as_module(a->in, arg(a, "module"), "'module' of functional_call");
    Object dicts = arg(a, "parameter_and_buffer_dicts"), given = arg(a, "args");
    Sequence all = object_is_sequence(dicts) ? *dicts.sequence : (Sequence){&dicts, 1};
    Sequence arguments = given.kind == OBJECT_TUPLE ? *given.sequence
                                                    : (Sequence){&given, given.kind != OBJECT_NONE};
    Swaps swaps = {0};
    for (int i = 0; module && i < all.count; i++)
        list_swaps(a, module, all.items[i], &swaps);
    LIST_EACH (swap, &swaps)
        exchange(swap);
    Object result = interpreter_call(a->in, arg(a, "module"), arguments.count, arguments.items);
    for (int i = swaps.count - 1; i >= 0; i--)
        exchange(&swaps.items[i]);
    return result;
}

static const Native functions[] = {
    {"functional_call(module, parameter_and_buffer_dicts, args=None, kwargs=None)",
     functional_call},
    {0},
};

const Table functional_call_tables[] = {{"torch.func", functions}, {0}};
