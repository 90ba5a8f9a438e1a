/* The methods that every module has. */
#include "lang/tensors/box.h"

/* Reached as nn.Module.parameters, a method has no module. */
static bool has_self(Arguments *a)
{
    if (!a->self)
        refuse(a, "%s is a method; call it on a module", a->name);
    return a->self;
}

static Object training(Arguments *a)
{
    return has_self(a) ? arg(a, "training") : NONE;
}

/* ---- Listings. The tag says whether they give names too. ---- */

static Object list_tensors(Arguments *a, SlotKind kind)
{
    if (!has_self(a))
        return NONE;
    Object named = module_tensors(a->in, a->self, kind, arg_bool(a, "recurse"));
    return dict_part(a->in, named.dict, (DictPart)a->row->tag);
}

static Object parameters(Arguments *a)
{
    return list_tensors(a, SLOT_PARAMETER);
}

static Object buffers(Arguments *a)
{
    return list_tensors(a, SLOT_BUFFER);
}

static Object modules(Arguments *a)
{
    if (!has_self(a))
        return NONE;
    Object named = object_dict(a->in);
    NamedModules all = module_descendants(a->in, a->self);
    LIST_EACH (each, &all)
        dict_put(a->in, named.dict, object_string(each->name), object_module(each->module));
    return dict_part(a->in, named.dict, (DictPart)a->row->tag);
}

/* By name, each once. */
static const Dict *children_of(Interpreter *in, const Module *module)
{
    Dict *children = object_dict(in).dict;
    Map seen = {.arena = in->arena};
    LIST_EACH (attribute, &module->attributes)
        if (spend(in, 1) && attribute->value.kind == OBJECT_MODULE &&
            is_new(&seen, attribute->value.module))
            dict_put(in, children, object_string(attribute->name), attribute->value);
    return children;
}

static Object children(Arguments *a)
{
    return has_self(a) ? dict_part(a->in, children_of(a->in, a->self), (DictPart)a->row->tag)
                       : NONE;
}

/* ---- Changes ---- */

static void apply_below(Interpreter *in, Object module, Object function)
{
    if (!descend(in))
        return;
    const Dict *children = children_of(in, module.module);
    LIST_EACH (child, &children->values)
        apply_below(in, *child, function);
    interpreter_call(in, function, 1, &module);
    ascend(in);
}

static Object apply(Arguments *a)
{
    if (has_self(a))
        apply_below(a->in, object_module(a->self), arg(a, "fn"));
    return object_module(a->self);
}

static Object set_requires_grad(Arguments *a)
{
    if (!has_self(a))
        return NONE;
    const Dict *named = module_tensors(a->in, a->self, SLOT_PARAMETER, true).dict;
    LIST_EACH (parameter, &named->values)
        call_row(a->in, TENSOR_SPACE, "requires_grad_",
                 OBJECTS(*parameter, arg(a, "requires_grad")));
    return object_module(a->self);
}

static Object eval(Arguments *a)
{
    if (!has_self(a))
        return NONE;
    NamedModules all = module_descendants(a->in, a->self);
    LIST_EACH (each, &all) {
        if (each->module->trace != a->in->stage.trace && !each->module->frozen)
            return refuse(a, "a module's mode cannot change while the model runs; call eval() "
                             "where it is made, or in init()");
        each->module->frozen = true;
    }
    return object_module(a->self);
}

static Object convert_to(Arguments *a, DType dtype)
{
    if (!has_self(a))
        return NONE;
    if (!dtype_is_inexact(dtype))
        return refuse(a, "a module takes only a floating-point or complex dtype, not %s",
                      dtype_names[dtype]);
    for (SlotKind kind = SLOT_PARAMETER; kind <= SLOT_CONSTANT; kind++) {
        const Dict *named = module_tensors(a->in, a->self, kind, true).dict;
        LIST_EACH (tensor, &named->values)
            box_convert_state(a->in, tensor->box, dtype);
    }
    return object_module(a->self);
}

static Object convert(Arguments *a)
{
    return convert_to(a, (DType)a->row->tag);
}

/* A device is accepted and ignored, as it is for a tensor. */
static Object to(Arguments *a)
{
    DType dtype = DTYPE_COUNT;
    Sequence targets = arg_items(a, "targets");
    LIST_EACH (item, &targets) {
        if (item->kind == OBJECT_DTYPE)
            dtype = item->dtype;
        else if (item->kind == OBJECT_TENSOR)
            dtype = box_read(a->in, item->box)->type.dtype;
        else if (item->kind != OBJECT_STRING)
            object_refuse(a->in, *item, "the target", "a dtype, a tensor or a device");
    }
    dtype = arg_dtype(a, "dtype", dtype);
    if (dtype != DTYPE_COUNT)
        return convert_to(a, dtype);
    return has_self(a) ? object_module(a->self) : NONE;
}

static Object add(Arguments *a, Object value)
{
    const char *name = arg_string(a, "name");
    if (has_self(a) && !refused(a))
        module_set(a->in, a->self, name, value);
    return NONE;
}

static Object add_module(Arguments *a)
{
    if (arg_given(a, "module"))
        object_as_module(a->in, arg(a, "module"), "'module'");
    return add(a, arg(a, "module"));
}

static Object register_parameter(Arguments *a)
{
    Object parameter = arg(a, "param");
    if (arg_given(a, "param") &&
        (parameter.kind != OBJECT_TENSOR || parameter.box->kind != SLOT_PARAMETER))
        object_refuse(a->in, parameter, "'param'", "a Parameter(...) or None");
    return add(a, parameter);
}

static Object register_buffer(Arguments *a)
{
    SlotKind kind = arg_bool(a, "persistent") ? SLOT_BUFFER : SLOT_CONSTANT;
    return add(a, arg_given(a, "tensor") ? box_promote(a->in, arg(a, "tensor"), kind) : NONE);
}

static const Native rows[] = {
    {"training", training},
    {"parameters(recurse=True)", parameters, DICT_VALUES},
    {"named_parameters(*, recurse=True)", parameters, DICT_ITEMS},
    {"buffers(recurse=True)", buffers, DICT_VALUES},
    {"named_buffers(*, recurse=True)", buffers, DICT_ITEMS},
    {"modules()", modules, DICT_VALUES},
    {"named_modules()", modules, DICT_ITEMS},
    {"children()", children, DICT_VALUES},
    {"named_children()", children, DICT_ITEMS},
    {"apply(fn)", apply},
    {"eval()", eval},
    {"requires_grad_(requires_grad=True)", set_requires_grad},
    {"to(*targets, device=None, dtype=None, non_blocking=False)", to},
    {"float()", convert, DTYPE_FLOAT32},
    {"double()", convert, DTYPE_FLOAT64},
    {"half()", convert, DTYPE_FLOAT16},
    {"bfloat16()", convert, DTYPE_BFLOAT16},
    {"add_module(name, module)", add_module},
    {"register_parameter(name, param)", register_parameter},
    {"register_buffer(name, tensor, persistent=True)", register_buffer},
    {0},
};

void register_module_methods(Interpreter *in)
{
    interpreter_register(in, MODULE_SPACE, rows, NULL);
}
