/* Mirrors a loaded model's modules in its host, and carries calls between their interpreters. */
#include "model/load/mirror.h"

#include "model/imported.h"
#include "model/load/splice.h"
#include "model/units.h"

#include <string.h>

/* An attribute of a mirror, as load() left it or as the loaded model last learnt of it. */
typedef struct {
    Module *owner;
    const char *name;
    Object value;
    const Slot *slot; /* of a weight */
} Member;

typedef struct {
    Interpreter *in; /* the host's */
    Model *host, *model;
    Module *root;
    const char *output;
    LIST(Member) members;
    LIST(Module *) modules;
    Map mirrors; /* by the address of the original */

    bool is_running;
    const Graph *g;
    Cut cut;
} Guest;

/* The state of a mirror; or of a stand-in, which calls a module of the host for the guest. */
typedef struct {
    Guest *guest;
    Module *other; /* NULL where there are only weights, as in bytecode */
} Link;

static Object call_guest(Arguments *a);
static Object call_host(Arguments *a);

static const Native mirror_methods[] = {{"forward(*inputs)", call_guest}, {0}};
static const Native stand_in_methods[] = {{"forward(*inputs)", call_host}, {0}};

static Module *link_new(Interpreter *in, const Native *methods, Guest *guest, Module *other)
{
    Module *module =
        module_new(&(Arguments){in, .name = other ? other->class_name : "Module"}, methods);
    module->state = arena_copy(guest->host->job->arena, &(Link){guest, other}, sizeof(Link));
    return module;
}

static Module *other_of(const Module *module)
{
    return ((const Link *)module->state)->other;
}

/* ---- Building ---- */

static Module *mirror_of(Guest *guest, Module *original)
{
    /* A container's own methods work on the mirrors of its items, so it can be indexed. */
    static const char *const containers[] = {"Sequential", "ModuleList", "ModuleDict", NULL};
    bool is_container =
        original && !original->section && text_position(original->class_name, containers) >= 0;
    Module *mirror =
        link_new(guest->in, is_container ? original->methods : mirror_methods, guest, original);
    LIST_PUSH(guest->host->job->arena, &guest->modules, mirror);
    if (original)
        map_put_bytes(&guest->mirrors, &original, sizeof(Module *), mirror);
    return mirror;
}

/* Sets a dotted name, and makes the modules on the way to it that are missing. */
static void attach(Guest *guest, Module *owner, const char *path, Object value, const Slot *slot)
{
    Arena *arena = guest->host->job->arena;
    for (const char *dot; (dot = strchr(path, '.')) && !failed(guest->host->job->error);) {
        const char *name = text_slice(arena, path, (size_t)(dot - path));
        Object child = module_get(owner, name);
        if (child.kind != OBJECT_MODULE) {
            child = object_module(mirror_of(guest, NULL));
            attach(guest, owner, name, child, NULL);
        }
        owner = child.module;
        path = dot + 1;
    }
    module_set(guest->in, owner, path, value);
    LIST_PUSH(arena, &guest->members, (Member){owner, path, value, slot});
}

static void attach_state(Guest *guest, Arena *arena)
{
    Interpreter *in = guest->in;
    Map tensors = {.arena = arena};
    LIST_EACH (entry, &guest->model->state) {
        Object *tensor = map_get_bytes(&tensors, &entry->slot, sizeof(Slot *));
        if (!tensor) {
            tensor = NEW(arena, Object);
            *tensor = object_slot(in, entry->slot);
            map_put_bytes(&tensors, &entry->slot, sizeof(Slot *), tensor);
        }
        if (!parameter_requires_grad(guest->model->in, entry->slot))
            interpreter_call(in, interpreter_find(in, "torch.Tensor.requires_grad_"),
                             OBJECTS(*tensor, object_bool(false)));
        attach(guest, guest->root, entry->name, *tensor, entry->slot);
    }
}

Module *mirror_new(Arguments *a, Model *host, Model *model, const char *output)
{
    Guest *guest = NEW(a->arena, Guest);
    *guest = (Guest){a->in, host, model, .output = output, .mirrors = {.arena = a->arena}};
    guest->root = mirror_of(guest, model->root);
    guest->root->class_name = a->name;
    NamedModules modules =
        model->root ? module_descendants(model->in, model->root) : (NamedModules){0};
    for (int i = 1; i < modules.count; i++)
        attach(guest, guest->root, modules.items[i].name,
               object_module(mirror_of(guest, modules.items[i].module)), NULL);
    attach_state(guest, a->arena);
    return guest->root;
}

void mirror_rename_constants(Store *store, int first)
{
    for (int i = first; i < store->slots.count; i++)
        if (store->slots.items[i]->kind == SLOT_CONSTANT)
            store->slots.items[i]->name = text_format(store->arena, "constant.%d", i);
}

/* ---- Calling ---- */

/* Tells the guest what the host has done to its mirrors: frozen them, or replaced layers. */
static void pass_on_changes(Arguments *a, Guest *guest)
{
    int attributes = 0;
    LIST_EACH (module, &guest->modules)
        attributes += (*module)->attributes.count;
    if (attributes != guest->members.count)
        refuse(a, "nothing can be added to %s; replace one of its layers with a Sequential",
               guest->model->name);
    LIST_EACH (member, &guest->members) {
        Object now = module_get(member->owner, member->name), was = member->value;
        Module *owner = other_of(member->owner);
        bool is_layer = was.kind == OBJECT_MODULE;
        if (now.kind == was.kind && (is_layer ? now.module == was.module : now.box == was.box)) {
            Object original = owner ? module_get(owner, member->name) : NONE;
            if (is_layer && original.kind == OBJECT_MODULE)
                original.module->frozen = now.module->frozen;
            if (member->slot && member->owner->frozen)
                imported_freeze(guest->model, member->slot);
        } else if (is_layer && now.kind == OBJECT_MODULE && owner) {
            Module *stand_in = link_new(guest->model->in, stand_in_methods, guest, now.module);
            stand_in->path = other_of(was.module) ? other_of(was.module)->path : NULL;
            module_set(guest->model->in, owner, member->name, object_module(stand_in));
            member->value = now;
        } else {
            refuse(a, "'%s' of %s cannot be replaced; %s", member->name, guest->model->name,
                   guest->model->onnx ? "cut the model before it, with load(..., output=NAME)"
                   : is_layer         ? "load its checkpoint or model file instead"
                                      : "change it in place in init(), or replace its whole layer");
        }
    }
}

static void watch_guest(Interpreter *in, const ModuleCall *call, void *context)
{
    Guest *guest = context;
    Value *value = result_tensor(in, call->result);
    if (guest->output && value && call->module->path && *call->module->path)
        cut_offer(&guest->cut, guest->g, call->module->path, value);
    /* At depth 0, since no module of the host called it. */
    ModuleCall mirrored = {map_get_bytes(&guest->mirrors, &call->module, sizeof(Module *)), 0,
                           call->first_node, call->result};
    if (guest->host->hook && mirrored.module && mirrored.module != guest->root)
        guest->host->hook(in, &mirrored, guest->host->hook_context);
}

static Values arg_inputs(Arguments *a)
{
    Values inputs = {0};
    inputs.items = arg_tensors(a, "inputs", &inputs.count);
    return inputs;
}

/* Calls a module of the interpreter `other`, which is tracing the same graph. */
static Object call_across(Arguments *a, Interpreter *other, Module *callee, Values inputs,
                          NamedValues *outputs)
{
    Object *arguments = NEW_ARRAY(a->arena, Object, inputs.count);
    for (int i = 0; i < inputs.count; i++)
        arguments[i] = object_tensor(other, inputs.items[i]);
    Object result = interpreter_call(other, object_module(callee), inputs.count, arguments);
    *outputs = interpreter_flatten(other, result, "output");
    const NamedValue *next = outputs->items;
    return refused(a) ? NONE : result_carry(a->in, result, &next);
}

static Object call_host(Arguments *a)
{
    const Link *link = a->self->state;
    return call_across(a, link->guest->in, link->other, arg_inputs(a), &(NamedValues){0});
}

static Mode mode_of(Arguments *a)
{
    return arg_bool(a, "training") ? MODE_TRAINING : MODE_EVALUATION;
}

static Object trace_guest(Arguments *a, Guest *guest, Values inputs, NamedValues *outputs)
{
    Model *model = guest->model;
    int first_slot = model->store->slots.count;
    guest->is_running = true;
    guest->g = a->g;
    interpreter_begin_trace(model->in, a->g, mode_of(a));
    interpreter_watch(model->in, watch_guest, guest);
    model_watch(model, watch_guest, guest);
    Object result = call_across(a, model->in, other_of(a->self), inputs, outputs);
    model_watch(model, NULL, NULL);
    if (interpreter_end_trace(model->in))
        language_initialize(model->job, model->in);
    guest->is_running = false;
    mirror_rename_constants(model->store, first_slot);
    return result;
}

/* A regression gives its target's units; or the host's standard ones, if the host has those. */
static Object convert_units(Arguments *a, const Guest *guest, Object result, NamedValue *outputs)
{
    const Model *model = guest->model;
    const Schema *schema = &model->data.schema;
    if (refused(a) || !units_are_scaled(schema))
        return result;
    if (model->root)
        outputs->value = units_restore(a->g, schema, outputs->value);
    outputs->value = units_standardize(a->g, &guest->host->data.schema, outputs->value);
    const NamedValue *next = outputs;
    return result_carry(a->in, result, &next);
}

static Object call_whole(Arguments *a, Guest *guest, Values inputs)
{
    const Model *model = guest->model;
    NamedValues outputs = {0};
    guest->cut = (Cut){.nearest = {.word = guest->output}};
    inputs = splice_inputs(a->g, guest->host, model, inputs);
    Object result;
    if (model->onnx) {
        OnnxBuild how = {mode_of(a), .ends = {&guest->output, guest->output != NULL},
                         .frozen = &model->frozen};
        outputs = splice_onnx(a->g, model, inputs, how);
        if (guest->output && !refused(a) && !imported_is_first_output(model, guest->output))
            return give(a, outputs.items->value);
        result = refused(a)           ? NONE
                 : outputs.count == 1 ? give(a, outputs.items->value)
                                      : result_guess(a->in, outputs.items, outputs.count);
    } else if (model->graph) {
        outputs = splice_bytecode(a->g, model, inputs);
        result = refused(a) ? NONE : result_guess(a->in, outputs.items, outputs.count);
    } else {
        result = trace_guest(a, guest, inputs, &outputs);
    }
    if (outputs.count)
        result = convert_units(a, guest, result, outputs.items);
    if (!guest->output || refused(a))
        return result;
    LIST_EACH (output, &outputs)
        cut_offer(&guest->cut, a->g, output->name, output->value);
    return give(a, cut_make(&guest->cut, a->g, model));
}

static Object call_guest(Arguments *a)
{
    const Link *link = a->self->state;
    Guest *guest = link->guest;
    Values inputs = arg_inputs(a);
    if (!guest->is_running)
        pass_on_changes(a, guest);
    if (refused(a))
        return NONE;
    if (a->self == guest->root)
        return guest->is_running ? refuse(a, "%s is a layer of itself", guest->model->name)
                                 : call_whole(a, guest, inputs);
    if (!link->other)
        return refuse(a, "this layer of %s cannot be called alone; %s instead", guest->model->name,
                      guest->model->onnx ? "use load(..., output=NAME)" : "load its checkpoint");
    NamedValues outputs;
    return guest->is_running ? call_across(a, guest->model->in, link->other, inputs, &outputs)
                             : trace_guest(a, guest, inputs, &outputs);
}
