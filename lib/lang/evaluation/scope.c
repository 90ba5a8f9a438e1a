/* Looks names up: locals, then the module's attributes and parameters, then classes and args, then
 * what C has defined and registered. */
#include "lang/machine.h"

#include <string.h>

/* A class or an arg. It is evaluated when it is first used, so their order is free. */
typedef struct {
    const Section *section;
    const Entry *entry;
    enum { GLOBAL_WAITING, GLOBAL_BUSY, GLOBAL_READY } state;
    Object value;
} Global;

Object *scope_variable(const Scope *scope, const char *name)
{
    LIST_EACH (each, &scope->variables)
        if (text_equal(each->name, name))
            return &each->value;
    return NULL;
}

/* ---- Globals ---- */

static void declare(Interpreter *in, const char *name, Global global)
{
    map_put(&in->globals, name, arena_copy(in->arena, &global, sizeof global));
}

void globals_declare(Interpreter *in)
{
    const Section *args = config_section(in->config, "args");
    for (int i = 0; args && i < args->entries.count; i++)
        declare(in, args->entries.items[i]->key, (Global){.entry = args->entries.items[i]});
    for (int i = 0; in->config && i < in->config->sections.count; i++) {
        const Section *section = in->config->sections.items[i];
        if (section_is_module(section) && !text_equal(section->name, "model"))
            declare(in, section->name, (Global){section});
    }
}

Object class_of_section(Interpreter *in, Scope *scope, const Section *section)
{
    const Syntax *parameters =
        section->parameters.text ? tree_of(in, &section->parameters, parse_signature) : NULL;
    return object_function(in, (Function){FUNCTION_CLASS, section->name,
                                          signature_new(in, scope, parameters), .scope = scope,
                                          .section = section});
}

/* Other INI files need no quotes around a word or a path, so they are often forgotten here. */
static Object evaluate_arg(Interpreter *in, const Entry *entry)
{
    if (failed(in->error))
        return NONE;
    Object value = interpreter_evaluate(in, entry);
    const char *text = failed(in->error) ? entry_text(in->arena, entry) : "";
    bool is_arithmetic = !text[strspn(text, "0123456789./%-")];
    if (!is_arithmetic && !strpbrk(text, "\"'([{ *+"))
        offer_cure(in, "; if it is a word or a path, put it in quotes");
    return value;
}

static Object global_value(Interpreter *in, Global *global, const char *name)
{
    if (global->state == GLOBAL_BUSY)
        return interpreter_fail(in, "'%s' is defined in terms of itself", name);
    if (global->state == GLOBAL_WAITING) {
        Stage stage = suspend_trace(in);
        global->state = GLOBAL_BUSY;
        global->value = global->entry ? evaluate_arg(in, global->entry)
                                      : class_of_section(in, NULL, global->section);
        global->state = failed(in->error) ? GLOBAL_WAITING : GLOBAL_READY;
        in->stage = stage;
    }
    return global->value;
}

void globals_evaluate(Interpreter *in)
{
    const Section *args = config_section(in->config, "args");
    for (int i = 0; args && i < args->entries.count; i++)
        scope_get(in, NULL, args->entries.items[i]->key);
}

void interpreter_define(Interpreter *in, const char *name, Object value)
{
    scope_set(in, &in->defined, text_copy(in->arena, name), value);
}

bool is_global(const Interpreter *in, const char *name)
{
    return map_get(&in->globals, name) || scope_variable(&in->defined, name);
}

/* ---- Scopes ---- */

Scope *scope_new(Interpreter *in, Scope *parent)
{
    spend(in, STEPS_PER_CALL);
    Scope *scope = NEW(in->arena, Scope);
    scope->parent = parent;
    return scope;
}

void scope_set(Interpreter *in, Scope *scope, const char *name, Object value)
{
    spend(in, 1 + scope->variables.count / BYTES_PER_STEP);
    Object *old = scope_variable(scope, name);
    if (old)
        *old = value;
    else
        LIST_PUSH(in->arena, &scope->variables, (Keyword){name, value});
}

static Module *enclosing_module(const Scope *scope)
{
    while (scope && !scope->module)
        scope = scope->parent;
    return scope ? scope->module : NULL;
}

static void offer_names(Interpreter *in, const Scope *scope, Suggestion *nearest)
{
    for (; scope; scope = scope->parent) {
        LIST_EACH (each, &scope->variables)
            suggestion_offer(nearest, each->name);
        if (scope->module)
            module_offer(in, scope->module, nearest);
    }
    const Section *args = config_section(in->config, "args");
    for (int i = 0; args && i < args->entries.count; i++)
        suggestion_offer(nearest, args->entries.items[i]->key);
    for (int i = 0; in->config && i < in->config->sections.count; i++)
        if (is_global(in, in->config->sections.items[i]->name))
            suggestion_offer(nearest, in->config->sections.items[i]->name);
    LIST_EACH (each, &in->defined.variables)
        suggestion_offer(nearest, each->name);
    static const char *const constants[] = {"True", "False", "None"};
    for (int i = 0; i < COUNT_OF(constants); i++)
        suggestion_offer(nearest, constants[i]);
    space_offer(in, NULL, nearest);
}

#define RECOMPUTE_HINT \
    "; to checkpoint a module, call it plainly and list it in `recompute` of [train]"

const char *absence_hint(const char *name)
{
    static const char *const hints[][2] = {
        {"setattr", "; use self.add_module(name, module), or a ModuleDict"},
        {"print", "; model files have no output, but `tch inspect` shows each layer's shape"},
        {"np", "; there is no NumPy, so use torch or math"},
        {"numpy", "; use torch or math"},
        {"type", "; test a class with isinstance(object, Class)"},
        {"__class__", "; test a class with isinstance(object, Class)"},
        {"reset_parameters", "; a layer is initialised as it is made, and nn.init changes that"},
        {"open", "; model files have no input, but [data] names datasets and load() a model"},
        {"super", "; a section has no base class, so leave the call out"},
        {"checkpoint", RECOMPUTE_HINT},
        {"torch.utils", RECOMPUTE_HINT},
        {"torch.utils.checkpoint", RECOMPUTE_HINT},
    };
    for (int i = 0; i < COUNT_OF(hints); i++)
        if (text_equal(name, hints[i][0]))
            return hints[i][1];
    return NULL;
}

static Object refuse_name(Interpreter *in, const Scope *scope, const char *name)
{
    const Module *module = enclosing_module(scope);
    const Entry *later = module ? section_entry(module->section, name) : NULL;
    if (later)
        return interpreter_fail(in, "'%s' is not set until line %d; move that line up", name,
                                later->place.line);
    if (absence_hint(name))
        return interpreter_fail(in, "unknown name '%s'%s", name, absence_hint(name));
    static const char *const homes[][2] = {{"torch.nn.functional", "F"},
                                           {"torch", "torch"},
                                           {"torch.nn.init", "nn.init"},
                                           {"math", "math"}};
    Suggestion nearest = {.word = name};
    offer_names(in, scope, &nearest);
    for (int i = COUNT_OF(homes) - 1; i >= 0; i--)
        if (native_find(in, homes[i][0], name))
            nearest.best = text_format(in->arena, "%s.%s", homes[i][1], name);
    return interpreter_fail(in, "unknown name '%s'%s", name, suggestion_hint(&nearest));
}

Object scope_get(Interpreter *in, Scope *scope, const char *name)
{
    Object found;
    for (const Scope *each = scope; each && spend(in, 1 + each->variables.count / BYTES_PER_STEP);
         each = each->parent) {
        const Object *value = each->module ? module_own(each->module, name) : NULL;
        value = value ? value : scope_variable(each, name);
        if (value)
            return *value;
        if (each->library &&
            (library_get(in, each->library, name, &found) || space_get(in, NULL, name, &found)))
            return found;
    }
    Global *global = map_get(&in->globals, name);
    if (global)
        return global_value(in, global, name);
    const Object *defined = scope_variable(&in->defined, name);
    if (defined)
        return *defined;
    Module *module = enclosing_module(scope);
    if (space_get(in, NULL, name, &found) || (module && module_find(in, module, name, &found)))
        return found;
    return failed(in->error) ? NONE : refuse_name(in, scope, name);
}
