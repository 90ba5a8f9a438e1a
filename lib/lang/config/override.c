/* Applies the command line's `section.key=value` to a config. */
#include "lang/config/edit.h"

#include "lang/syntax.h"

#include <ctype.h>
#include <string.h>

bool config_is_override(const char *word)
{
    size_t section = word_length(word);
    if (!section || isdigit((unsigned char)word[0]) || word[section] != '.')
        return false;
    const char *key = word + section + 1, *end = key;
    while (*end && (is_word_character(*end) || strchr(".-[]", *end)))
        end++;
    return end > key && (*end == '=' || (*end == '(' && strchr(end, '=')));
}

/* The name before the first dot; or before the second, when that names a phase. */
static const char *section_name(const Config *config, const char *assignment)
{
    size_t length = word_length(assignment);
    size_t longer = length + 1 + word_length(assignment + length + 1);
    bool is_phase = text_starts_with(assignment, "train.") && assignment[longer] == '.';
    return text_slice(config->arena, assignment, is_phase ? longer : length);
}

static bool check_section(Config *config, const char *name, Place place, Error *error)
{
    if (config_section(config, name) || (section_name_is_reserved(name) && !strchr(name, '.')))
        return true;
    Suggestion nearest = {.word = name};
    for (const char *const *reserved = reserved_sections; *reserved; reserved++)
        suggestion_offer(&nearest, *reserved);
    LIST_EACH (section, &config->sections)
        suggestion_offer(&nearest, (*section)->name);
    return fail_at(error, place, "%s has no section [%s]%s", config->name, name,
                   suggestion_hint(&nearest));
}

/* Args and inputs must be declared. A module may gain a line, unless its key looks like a slip:
 * near another's, and not just the next of a numbered run. */
static bool check_new_key(const Config *config, const Section *section, const Entry *entry,
                          Error *error)
{
    Suggestion nearest = {.word = entry->key};
    LIST_EACH (other, &section->entries)
        suggestion_offer(&nearest, (*other)->key);
    bool is_closed = text_equal(section->name, "args") || text_equal(section->name, "inputs");
    bool is_numbered = isdigit((unsigned char)entry->key[strlen(entry->key) - 1]);
    if (!is_closed && !(section_is_module(section) && nearest.best && !is_numbered))
        return true;
    return fail_at(error, entry->place, "%s declares no '%s' in [%s]%s", config->name, entry->key,
                   section->name, suggestion_hint(&nearest));
}

/* So that further lines still continue the value when the config is written out. */
static const char *indent(Arena *arena, const char *value)
{
    Text text = {.arena = arena};
    for (; *value; value++)
        if (*value != '\r')
            text_append(&text, "%c%s", *value, *value == '\n' ? " " : "");
    return text_string(&text);
}

/* The whole value may be a path, and so may each string in it. */
static void admit_paths(const Config *config, const char *value)
{
    fence_admit(config->fence, value);
    for (const char *at = value, *end; *at; at = end) {
        end = skip_quoted(at);
        if (end - at > 2)
            fence_admit(config->fence, text_slice(config->arena, at + 1, (size_t)(end - at) - 2));
    }
}

/* Whether the arg is a string, going by its first operand: `root + "/valid"` is if root is. */
static bool is_string_arg(Arena *arena, const Section *args, const Entry *entry)
{
    enum { MAX_HOPS = 16 }; /* args may form a ring */
    for (int hop = 0; hop < MAX_HOPS && entry && !entry->parameters.text; hop++) {
        const Syntax *first = parse_value(arena, entry->value, &(Error){0});
        while (first && first->kind == SYNTAX_BINARY)
            first = first->items[0];
        if (!first || first->kind != SYNTAX_NAME)
            return first && (first->kind == SYNTAX_FORMAT || first->constant.kind == OBJECT_STRING);
        entry = section_entry(args, first->name);
    }
    return false;
}

/* Whether the new value of an arg is a string as it stands. A computed string may be computed anew.
 */
static bool is_bare_string(Arena *arena, const Section *args, const Entry *old, const char *value)
{
    if (strspn(entry_text(arena, old), "\"'"))
        return true;
    bool is_computed =
        strpbrk(value, "\"'") || text_equal(value, "None") || section_entry(args, value);
    return !is_computed && is_string_arg(arena, args, old);
}

/* It begins each message about it, and a list of classes may be pages long. */
static const char *abridge(Arena *arena, const char *assignment)
{
    enum { LONGEST = 200 };
    return strlen(assignment) <= LONGEST
               ? text_copy(arena, assignment)
               : text_format(arena, "%.*s=...", (int)strcspn(assignment, "="), assignment);
}

bool config_override(Config *config, const char *assignment, Error *error)
{
    Arena *arena = config->arena;
    Place place = {abridge(arena, assignment)};
    if (!config_is_override(assignment))
        return fail_at(error, place, "expected section.key=value");
    const char *name = section_name(config, assignment);
    Entry *entry = entry_parse(arena, (Source){assignment + strlen(name) + 1, place, "."});
    if (!entry)
        return fail_at(error, place, "expected section.key=value");
    const Section *declared = config_section(config, name);
    const Entry *old = section_entry(declared, entry->key);
    if (!check_section(config, name, place, error) ||
        (!old && !check_new_key(config, declared ? declared : &(Section){name}, entry, error)))
        return false;

    const char *value = entry->value.text;
    admit_paths(config, value);
    bool is_string = old && text_equal(name, "args") && is_bare_string(arena, declared, old, value);
    entry->value.text =
        is_string ? text_quote(arena, text_unquote(arena, value)) : indent(arena, value);
    Section *section = config_open_section(config, name, place, error);
    return section && config_put(config, section, entry, error);
}
