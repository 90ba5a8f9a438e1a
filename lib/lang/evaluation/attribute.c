/* Gets and sets `owner.name`. */
#include "lang/complex.h"
#include "lang/compound.h"
#include "lang/tensors/box.h"

#include <string.h>

/* The namespace that holds an object's methods; NULL when it has none. */
static const char *space_of(Object owner)
{
    static const char *const spaces[OBJECT_OPAQUE + 1] = {[OBJECT_STRING] = "str",
                                                          [OBJECT_TUPLE] = "tuple",
                                                          [OBJECT_LIST] = "list",
                                                          [OBJECT_DICT] = "dict",
                                                          [OBJECT_TENSOR] = TENSOR_SPACE};
    if (object_is_complex(owner))
        return "complex";
    if (compound_of(owner))
        return TENSOR_SPACE;
    return owner.kind == OBJECT_NAMESPACE ? owner.space : spaces[owner.kind];
}

/* `name_`, made from the method `name`. Of those that give views, PyTorch has only a few. */
static bool find_in_place_method(Interpreter *in, Object tensor, const char *name, Object *found)
{
    static const char *const reshaping[] = {"squeeze_",   "swapaxes_",  "swapdims_", "t_",
                                            "transpose_", "unsqueeze_", NULL};
    if (!text_ends_with(name, "_"))
        return false;
    const Function *plain =
        native_find(in, TENSOR_SPACE, text_slice(in->arena, name, strlen(name) - 1));
    if (!plain ||
        (!text_ends_with(plain->row->signature, ")") && text_position(name, reshaping) < 0))
        return false;
    Function method = *plain;
    method.name = name;
    method.writes_receiver = true;
    *found = native_bind(in, &method, tensor);
    return true;
}

static const char *const *fields_of(Object owner)
{
    return owner.kind == OBJECT_TUPLE ? owner.sequence->fields : NULL;
}

bool attribute_find(Interpreter *in, Object owner, const char *name, Object *found)
{
    if (owner.kind == OBJECT_MODULE)
        return module_find(in, owner.module, name, found);
    if (owner.kind == OBJECT_NAMESPACE)
        return space_get(in, owner.space, name, found);
    if (instance_class_name(owner))
        return instance_find(in, owner, name, found);
    if (is_class(owner) && owner.function->row) /* a static method */
        return space_get(in, text_format(in->arena, "torch.nn.%s", owner.function->name), name,
                         found);
    int field = fields_of(owner) ? text_position(name, fields_of(owner)) : -1;
    if (field >= 0) {
        *found = owner.sequence->items[field];
        return true;
    }
    const Function *method = space_of(owner) ? native_find(in, space_of(owner), name) : NULL;
    if (method)
        *found = native_bind(in, method, owner);
    return method || (owner.kind == OBJECT_TENSOR && find_in_place_method(in, owner, name, found));
}

/* How a message names the owner. */
static const char *title_of(Interpreter *in, Object owner)
{
    if (owner.kind == OBJECT_NAMESPACE)
        return owner.space;
    if (instance_class_name(owner))
        return instance_class_name(owner);
    return is_class(owner) ? owner.function->name : object_describe(in, owner);
}

Object attribute_get(Interpreter *in, Object owner, const char *name)
{
    Object found;
    if (attribute_find(in, owner, name, &found))
        return found;
    const char *hint = owner.kind == OBJECT_NAMESPACE
                           ? absence_hint(text_format(in->arena, "%s.%s", owner.space, name))
                       : owner.kind == OBJECT_MODULE ? absence_hint(name)
                                                     : NULL;
    if (hint)
        return interpreter_fail(in, "%s has no '%s'%s", title_of(in, owner), name, hint);
    Suggestion nearest = {.word = name};
    if (owner.kind == OBJECT_MODULE)
        module_offer(in, owner.module, &nearest);
    if (space_of(owner))
        space_offer(in, space_of(owner), &nearest);
    for (int i = 0; fields_of(owner) && i < owner.sequence->count; i++)
        suggestion_offer(&nearest, fields_of(owner)[i]);
    bool is_torch = space_of(owner) && text_starts_with(space_of(owner), "torch");
    const char *cure = is_torch && text_starts_with(space_of(owner), "torch.ops")
                           ? "; name the library of these custom ops with --plugin"
                           : "; tch-nn(7) lists what there is";
    return interpreter_fail(in, "%s has no '%s'%s", title_of(in, owner), name,
                            nearest.best || !is_torch ? suggestion_hint(&nearest) : cure);
}

static void set_data(Interpreter *in, Object tensor, Object data)
{
    Value *old = box_read(in, tensor.box), *value = object_as_tensor(in, data, "data");
    if (old->type.dtype != value->type.dtype || !shape_equal(&old->type.shape, &value->type.shape))
        object_refuse(in, data, "data", type_text(in->arena, &old->type));
    tensor_assign(in, tensor, value);
}

void attribute_set(Interpreter *in, Object owner, const char *name, Object value)
{
    if (owner.kind == OBJECT_MODULE)
        module_set(in, owner.module, name, value);
    else if (owner.kind == OBJECT_TENSOR && text_equal(name, "data"))
        set_data(in, owner, value);
    else if (owner.kind == OBJECT_TENSOR && text_equal(name, "requires_grad"))
        call_row(in, TENSOR_SPACE, "requires_grad_", OBJECTS(owner, value));
    else
        interpreter_fail(in, "'%s' cannot be set on %s", name, object_describe(in, owner));
}
