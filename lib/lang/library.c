/* Namespaces that are written in the language itself, and the objects that their classes make. */
#include "lang/machine.h"

#include <string.h>

const char library_file[] = "built-in";

/* An object of a library's class. It is made again from its arguments in each trace that uses it,
 * so that it follows the parameters that it was given. */
typedef struct {
    const Function *class;
    const Object *arguments; /* one for each parameter */
    Scope *fields;
    int trace;
} Instance;

static const OpaqueClass instance_class = {"a distribution or a transform"};

void interpreter_register_library(Interpreter *in, const LibraryText *text)
{
    static const Native no_rows[] = {{0}};
    interpreter_register(in, text->spaces, no_rows, NULL);
    LIST_PUSH(in->arena, &in->libraries, (Library){text});
}

/* ---- Names ---- */

static bool serves(Interpreter *in, const Library *library, const char *space)
{
    return !space || strstr(text_format(in->arena, " %s ", library->text->spaces),
                            text_format(in->arena, " %s ", space));
}

/* NULL on error. */
static const Config *config_of(Interpreter *in, Library *library)
{
    if (library->config || failed(in->error))
        return library->config;
    const char *spaces = library->text->spaces;
    library->config = config_parse(in->arena, library_file, library->text->text, in->error);
    library->scope = scope_new(in, NULL);
    library->scope->library = text_slice(in->arena, spaces, strcspn(spaces, " "));
    for (int i = 0; library->config && i < library->config->sections.count; i++) {
        Section *section = library->config->sections.items[i];
        section->parameters.place.file = library_file;
        LIST_EACH (entry, &section->entries)
            (*entry)->parameters.place.file = (*entry)->value.place.file = library_file;
    }
    return library->config;
}

static bool library_find(Interpreter *in, Library *library, const char *name, Object *found)
{
    const Config *config = config_of(in, library);
    const Entry *entry = section_entry(config_section(config, "args"), name);
    const Section *section = config_section(config, name);
    if (entry && entry->parameters.text)
        *found = function_of_entry(in, library->scope, entry);
    else if (entry)
        *found = evaluate_syntax(in, library->scope, tree_of(in, &entry->value, parse_value));
    else if (section_is_module(section))
        *found = class_of_section(in, library->scope, section);
    return entry || section_is_module(section);
}

bool library_get(Interpreter *in, const char *space, const char *name, Object *found)
{
    if (!space && !(name[0] >= 'A' && name[0] <= 'Z'))
        return false;
    LIST_EACH (library, &in->libraries)
        if (serves(in, library, space) && library_find(in, library, name, found))
            return true;
    return false;
}

static void offer_public(const char *name, Suggestion *nearest)
{
    if (name[0] != '_')
        suggestion_offer(nearest, name);
}

void library_offer(Interpreter *in, const char *space, Suggestion *nearest)
{
    LIST_EACH (library, &in->libraries) {
        const Config *config = serves(in, library, space) ? config_of(in, library) : NULL;
        for (int i = 0; config && i < config->sections.count; i++) {
            const Section *section = config->sections.items[i];
            if (section_is_module(section))
                offer_public(section->name, nearest);
            else if (space)
                LIST_EACH (entry, &section->entries)
                    offer_public((*entry)->key, nearest);
        }
    }
}

/* ---- Objects ---- */

static Instance *instance_of(Object object)
{
    bool is_one = object.kind == OBJECT_OPAQUE && object.opaque_class == &instance_class;
    return is_one ? object.opaque : NULL;
}

/* NULL when it has none. */
static const Function *base_of(Interpreter *in, const Function *class)
{
    const Entry *entry = section_entry(class->section, "inherits");
    Object base = entry ? scope_get(in, class->scope, entry_text(in->arena, entry)) : NONE;
    return base.kind == OBJECT_FUNCTION ? base.function : NULL;
}

static Scope *fields_in_trace(Interpreter *in, Instance *instance)
{
    if (instance->fields && instance->trace == in->stage.trace)
        return instance->fields;
    const Function *class = instance->class;
    instance->trace = in->stage.trace;
    instance->fields = scope_new(in, class->scope);
    scope_set(in, instance->fields, "self", object_opaque(&instance_class, instance));
    for (int i = 0; i < class->signature->count; i++)
        scope_set(in, instance->fields, class->signature->names[i], instance->arguments[i]);
    const Entry *init = NULL;
    for (; class && !init; class = base_of(in, class))
        init = section_entry(class->section, "init");
    const Syntax *body = init ? tree_of(in, &init->value, parse_body) : NULL;
    if (body)
        run_body(in, instance->fields, body);
    return instance->fields;
}

Object instance_new(Interpreter *in, const Function *class, Passed passed)
{
    Instance *instance = NEW(in->arena, Instance);
    *instance = (Instance){class, signature_bind(in, class->signature, class->name, passed)};
    if (!instance->arguments)
        return NONE;
    fields_in_trace(in, instance);
    return object_opaque(&instance_class, instance);
}

const char *instance_class_name(Object object)
{
    return instance_of(object) ? instance_of(object)->class->name : NULL;
}

bool instance_is_a(Interpreter *in, Object object, const Function *class)
{
    const Function *own = instance_of(object) ? instance_of(object)->class : NULL;
    while (own && own->section != class->section)
        own = base_of(in, own);
    return own;
}

bool instance_find(Interpreter *in, Object object, const char *name, Object *found)
{
    Instance *instance = instance_of(object);
    Scope *fields = fields_in_trace(in, instance);
    const Object *field = scope_variable(fields, name);
    if (field || text_equal(name, "_name")) {
        *found = field ? *field : object_string(instance->class->name);
        return true;
    }
    for (const Function *class = instance->class; class; class = base_of(in, class)) {
        const Entry *entry = section_entry(class->section, name);
        if (!entry)
            continue;
        Object method = entry->parameters.text ? function_of_entry(in, fields, entry) : NONE;
        const Syntax *body = tree_of(in, &entry->value, parse_body);
        *found =
            entry->parameters.text || !body ? method : run_body(in, scope_new(in, fields), body);
        return true;
    }
    return false;
}
