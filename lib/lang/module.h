/* Modules: trees of named parameters, buffers and other modules, as torch.nn.Module has them. A
 * class written in C is a row whose callback builds one:
 *
 *     static const Native linear_methods[] = {{"forward(input)", linear}, {0}};
 *
 *     Module *module = module_new(a, linear_methods);
 *     module_set(a->in, module, "weight", object_parameter(a->in, weight));
 *     module_set(a->in, module, "bias", bias ? object_parameter(a->in, bias) : NONE);
 *     return object_module(module);
 */
#pragma once

#include "lang/config.h"
#include "lang/native.h"

typedef struct {
    const char *name;
    Object value;
} Attribute;

/* An attribute that is computed from the others, as weight_norm's weight is. */
typedef struct {
    const char *name;
    Arguments call; /* its row computes the attribute */
    Object current; /* None unless the module is being called */
} Derived;

/* How a lazy layer becomes a real one at its first call. */
typedef struct {
    const char *class_name; /* in torch.nn */
    const char *size_name;  /* the argument that the lazy class lacks */
    int axis;               /* of the input, where that size is read */
} Lazy;

struct Module {
    const char *class_name;
    const char *path; /* "layer1.0.conv1" once module_name has run; "" for the root; else NULL */
    Place place;      /* where it was made: the place of the errors and nodes of a native forward */
    bool frozen;      /* it stays in evaluation mode */
    void *state;      /* a native class's own */
    LIST(Attribute) attributes; /* in the order of registration */

    /* The rest is the interpreter's own. */
    int trace;
    Map positions;
    Arguments made_with;
    const Native *methods;
    const Section *section;
    LIST(Derived) derived;
    const Lazy *lazy;
    bool is_running; /* its derived attributes are being, or have been, computed for a call */
};

/* An instance of the class being called. It keeps the call's arguments, which read like attributes
 * until one of their name is set. `methods` must outlive it, and usually has a `forward`. */
Module *module_new(Arguments *a, const Native *methods);

/* A layer that is built at its first call, from this call's arguments and the size that it gets. */
Module *module_new_lazy(Arguments *a, const Lazy *lazy);

/* Tensors that enter the state_dict of the module that they are set on. `initial` is a value of
 * a->g with a known shape, and is computed only if no weights are loaded in its place. */
Object object_parameter(Interpreter *in, Value *initial);
Object object_buffer(Interpreter *in, Value *initial);

/* `module.name = value`. The name is copied. */
void module_set(Interpreter *in, Module *module, const char *name, Object value);
/* Replaces an attribute by what `compute` gives: once for each call of the module, and at each use
 * outside one. It is run with a's arguments, and with the module for `self`. */
void module_derive(Arguments *a, Module *module, const char *name, const Native *compute);
/* An attribute, or else an argument of a native constructor; None when there is neither. */
Object module_get(const Module *module, const char *name);

typedef struct {
    const char *name;
    Module *module;
} NamedModule;

typedef LIST(NamedModule) NamedModules;

/* Module.named_modules(): the module, as "", and all under it, each once, parents first. */
NamedModules module_descendants(Interpreter *in, Module *module);

/* Gives paths to the modules under `root`, and names to their slots, where they have none. Each
 * begins with `prefix`, which may be "". interpreter_build does this for the model. */
void module_name(Interpreter *in, Module *root, const char *prefix);

/* Module.state_dict(), in PyTorch's order. */
StateDict module_state_dict(Interpreter *in, Module *module);
/* Module.named_parameters(): tied ones appear once. */
StateDict module_parameters(Interpreter *in, Module *module);
/* False for a parameter that the model file made with requires_grad=False, or set so. */
bool parameter_requires_grad(const Interpreter *in, const Slot *slot);
