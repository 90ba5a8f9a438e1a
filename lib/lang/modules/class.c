/* Constructs modules from their sections, and calls modules of either kind. */
#include "lang/machine.h"

#include <ctype.h>
#include <string.h>

Object module_run_in_order(Interpreter *in, const Module *module, Object input)
{
    for (int i = 0; i < module->attributes.count && spend(in, 1); i++)
        if (module->attributes.items[i].value.kind == OBJECT_MODULE)
            input = interpreter_call(in, module->attributes.items[i].value, 1, &input);
    return input;
}

static Object run_layers(Arguments *a)
{
    return module_run_in_order(a->in, a->self, arg(a, "input"));
}

/* What a section has unless it defines a forward. */
static const Native section_methods[] = {{"forward(input)", run_layers}, {0}};

/* A module may gain an attribute from outside, but a slip such as `head.wieght` would tie nothing.
 */
static void check_spelling(Interpreter *in, Object owner, const char *name)
{
    bool is_numbered = isdigit((unsigned char)name[strlen(name) - 1]);
    if (owner.kind != OBJECT_MODULE || is_numbered || module_own(owner.module, name) ||
        !spend(in, owner.module->attributes.count))
        return;
    Suggestion nearest = {.word = name};
    LIST_EACH (attribute, &owner.module->attributes)
        suggestion_offer(&nearest, attribute->name);
    bool extends =
        nearest.best && text_starts_with(name, text_format(in->arena, "%s_", nearest.best));
    if (nearest.best && !extends) /* weight_g is meant */
        interpreter_fail(in, "%s has no '%s'%s", object_describe(in, owner), name,
                         suggestion_hint(&nearest));
}

/* `a.b = value` or `a[0] = value` */
static void assign_path(Interpreter *in, Scope *scope, const Entry *entry, Object value)
{
    const Syntax *target = parse_value(in->arena, (Source){entry->key, entry->place}, in->error);
    if (target && target->kind == SYNTAX_ATTRIBUTE) {
        Object owner = evaluate_syntax(in, scope, target->items[0]);
        set_place(in, target->place);
        check_spelling(in, owner, target->name);
        if (!failed(in->error))
            attribute_set(in, owner, target->name, value);
    } else if (target && target->kind == SYNTAX_INDEX) {
        assign(in, scope, target, value);
    } else {
        fail_at(in->error, entry->place, "a key is a name, or an attribute such as head.weight");
    }
}

static bool has_method(const Section *section, const char *name)
{
    const Entry *entry = section_entry(section, name);
    return entry && entry->parameters.text;
}

/* The cost of reading through its values. */
static int64_t text_steps(const Section *section)
{
    int64_t steps = 0;
    LIST_EACH (entry, &section->entries)
        steps += 1 + (int64_t)strlen((*entry)->value.text) / BYTES_PER_STEP;
    return steps;
}

static bool is_sequence_of_layers(Object object)
{
    return object_is_sequence(object) && object.sequence->count &&
           object.sequence->items[0].kind == OBJECT_MODULE;
}

/* Without a forward only modules run, so a function, a forgotten () or a stray comma would drop a
 * layer unseen. */
static void check_layer(Interpreter *in, const Section *section, const Entry *entry, Object value)
{
    bool is_function = value.kind == OBJECT_FUNCTION;
    if (!(is_function || is_sequence_of_layers(value)) || entry->parameters.text ||
        has_method(section, "forward"))
        return;
    if (is_class(value))
        interpreter_fail(in, "'%s' is %s", entry->key, object_describe(in, value));
    if (strpbrk(entry->key, ".[") || !spend(in, text_steps(section)) ||
        section_uses(in->arena, section, entry->key))
        return;
    if (is_function)
        interpreter_fail(in,
                         "'%s' is a function, and without a forward only modules run; use a layer "
                         "such as ReLU(), or write a forward that calls it",
                         entry->key);
    else
        interpreter_fail(in, "'%s' is %s, and without a forward only modules run; %s", entry->key,
                         object_describe(in, value),
                         value.kind == OBJECT_TUPLE && value.sequence->count == 1
                             ? "remove the comma"
                             : "use Sequential(...)");
}

static void run_entry(Interpreter *in, Scope *scope, const Entry *entry)
{
    Object value = entry->parameters.text
                       ? function_of_entry(in, scope, entry)
                       : evaluate_syntax(in, scope, tree_of(in, &entry->value, parse_value));
    set_place(in, entry->place);
    check_layer(in, scope->module->section, entry, value);
    if (failed(in->error))
        return;
    if (strpbrk(entry->key, ".["))
        assign_path(in, scope, entry, value);
    else
        module_set(in, scope->module, entry->key, value);
}

/* Without a forward the layers run in order, so another method is most likely a misspelt one. */
static void check_methods(Interpreter *in, const Section *section)
{
    if (section_entry(section, "__init__"))
        fail_at(in->error, section_entry(section, "__init__")->place,
                "__init__ would never run; put its parameters in the section's header, and call "
                "it init()");
    if (has_method(section, "forward"))
        return;
    LIST_EACH (each, &section->entries) {
        const Entry *entry = *each;
        if (text_equal(entry->key, "forward"))
            fail_at(in->error, entry->place, "forward needs its parameters: forward(x) =");
        if (!entry->parameters.text || text_equal(entry->key, "init"))
            continue;
        Suggestion nearest = {.word = entry->key};
        suggestion_offer(&nearest, "forward");
        suggestion_offer(&nearest, "init");
        fail_at(in->error, entry->place, "[%s] has the method '%s' but no forward%s", section->name,
                entry->key, nearest.best ? suggestion_hint(&nearest) : "; add one that calls it");
    }
}

Object module_construct(Interpreter *in, const Function *class, Passed passed)
{
    if (class->scope)
        return instance_new(in, class, passed);
    const Section *section = class->section;
    Scope *scope = scope_for_call(in, class, passed);
    if (!scope)
        return NONE;
    Module *module = module_blank(in, section->name);
    module->section = section;
    module->methods = section_methods;
    scope->module = module;
    scope_set(in, scope, "self", object_module(module));

    check_methods(in, section);
    for (int i = 0; i < section->entries.count && !failed(in->error); i++)
        run_entry(in, scope, section->entries.items[i]);
    if (has_method(section, "init")) {
        set_place(in, section_entry(section, "init")->place);
        interpreter_call(in, module_get(module, "init"), 0, NULL);
    }
    return object_module(module);
}

static void set_running(Interpreter *in, Module *module, bool is_running)
{
    module->is_running = is_running;
    LIST_EACH (derived, &module->derived)
        derived->current = is_running ? call_again(in, &derived->call) : NONE;
}

Object module_call(Interpreter *in, Module *module, Passed passed)
{
    if (module->lazy)
        module_complete(in, module, passed);
    Object forward;
    if (!module_find(in, module, "forward", &forward))
        return interpreter_fail(in, "a %s cannot be called; loop over it, or index it",
                                module->class_name);
    /* What is wrong inside a native layer is put right where the layer is made. */
    if (!module->section && module->place.file)
        set_place(in, module->place);
    ModuleCall call = {module, in->module_depth++, in->stage.g->nodes.count};
    const char *caller = in->running;
    in->running = module->path ? module->path : caller;
    set_running(in, module, true);
    call.result = call_object(in, forward, passed);
    set_running(in, module, false);
    in->running = caller;
    in->module_depth--;
    if (in->stage.hook && !failed(in->error))
        in->stage.hook(in, &call, in->stage.hook_context);
    return call.result;
}
