/* Lazy layers, which take their input's size at their first call and then become the real layer. */
#include "lang/machine.h"

void refuse_lazy(Interpreter *in, const Module *module)
{
    interpreter_fail(in, "a %s has no weights until it is called; write %s with its %s",
                     module->class_name, module->lazy->class_name, module->lazy->size_name);
}

static Object missing_tensor(Arguments *a)
{
    refuse_lazy(a->in, a->self);
    return NONE;
}

Module *module_new_lazy(Arguments *a, const Lazy *lazy)
{
    static const Native methods[] = {{"weight", missing_tensor}, {"bias", missing_tensor}, {0}};
    const Function *class = native_find(a->in, "torch.nn", lazy->class_name);
    Module *module = module_new(a, methods);
    module->lazy = lazy;
    /* For isinstance it is of the real class already. */
    module->made_with.row = class ? class->row : a->row;
    return module;
}

void module_complete(Interpreter *in, Module *module, Passed passed)
{
    const Lazy *lazy = module->lazy;
    const Arguments *given = &module->made_with;
    set_place(in, module->place);
    Value *x = object_as_tensor(in, passed.count ? passed.items[0] : NONE, "a lazy layer's input");
    Dim size = value_dim(x, lazy->axis);
    if (!dim_is_known(size))
        interpreter_fail(in, "%s cannot take its %s from %s, where it is free; fix it in [inputs]",
                         module->class_name, lazy->size_name, value_shape_text(in->stage.g, x));
    Keyword *offers = NEW_ARRAY(in->arena, Keyword, given->count + 1);
    for (int i = 0; i < given->count; i++)
        offers[i] = (Keyword){given->names[i], given->values[i]};
    offers[given->count] = (Keyword){lazy->size_name, object_dim(size)};

    Stage stage = suspend_trace(in);
    set_place(in, module->place);
    Object class =
        attribute_get(in, (Object){OBJECT_NAMESPACE, .space = "torch.nn"}, lazy->class_name);
    Object real = interpreter_call_by_name(in, class, given->count + 1, offers);
    if (!failed(in->error) && module->trace != CONSTRUCTING)
        interpreter_fail(in, "this makes new weights at every call; make it an attribute of the "
                             "module, outside forward()");
    if (!failed(in->error)) {
        LIST_EACH (attribute, &module->attributes)
            module_set(in, real.module, attribute->name, attribute->value);
        real.module->path = module->path;
        real.module->frozen = module->frozen;
        *module = *real.module;
    }
    in->stage = stage;
}

static const Module *find_lazy(Interpreter *in, Module *model)
{
    NamedModules modules = module_descendants(in, model);
    LIST_EACH (each, &modules)
        if (each->module->lazy)
            return each->module;
    return NULL;
}

static void rehearse(Interpreter *in, Module *model, Mode mode)
{
    Inputs inputs;
    if (!interpreter_inputs(in, &inputs))
        return;
    Graph *g = graph_new(in->arena, in->error);
    interpreter_begin_trace(in, g, mode);
    Object *arguments = NEW_ARRAY(in->arena, Object, inputs.count);
    for (int i = 0; i < inputs.count; i++)
        arguments[i] =
            object_tensor(in, graph_input(g, inputs.items[i].name, inputs.items[i].type));
    interpreter_call(in, object_module(model), inputs.count, arguments);
    interpreter_end_trace(in);
}

void model_complete(Interpreter *in, Module *model)
{
    for (Mode mode = MODE_EVALUATION; mode <= MODE_TRAINING && find_lazy(in, model); mode++)
        rehearse(in, model, mode);
    const Module *unused = find_lazy(in, model);
    if (unused) {
        set_place(in, unused->place);
        refuse_lazy(in, unused);
    }
}
