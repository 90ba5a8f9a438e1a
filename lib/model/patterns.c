/* Reads patterns, and matches names against them. */
#include "model/patterns.h"

#include "lang/setting.h"

#include <fnmatch.h>
#include <string.h>

Patterns patterns_read(Interpreter *in, Arena *arena, const Section *section, const char *key)
{
    Object value = setting(in, section, key);
    return value.kind == OBJECT_NONE
               ? (Patterns){key}
               : patterns_of(in, arena, value, key, section_entry(section, key)->value.place);
}

Patterns patterns_of(Interpreter *in, Arena *arena, Object value, const char *key, Place place)
{
    Patterns patterns = {key, place};
    Sequence items = object_is_sequence(value) ? *value.sequence : (Sequence){&value, 1};
    LIST_EACH (item, &items) {
        if (item->kind == OBJECT_STRING)
            LIST_PUSH(arena, &patterns.globs, item->string);
        else
            object_refuse(in, *item, key, "a list of patterns such as [\"head.*\"]");
    }
    return patterns;
}

static bool glob_matches(const char *glob, const char *name)
{
    return fnmatch(glob, name, 0) == 0;
}

bool patterns_match(const Patterns *patterns, const char *name)
{
    LIST_EACH (glob, &patterns->globs)
        if (glob_matches(*glob, name))
            return true;
    return false;
}

bool patterns_match_slot(const Patterns *patterns, const StateDict *state, const Slot *slot)
{
    for (int i = 0; patterns->globs.count && i < state->count; i++)
        if (state->items[i].slot == slot && patterns_match(patterns, state->items[i].name))
            return true;
    return false;
}

static bool check_glob(const Patterns *patterns, const char *glob, const Words *names,
                       const char *noun, Error *error)
{
    Suggestion nearest = {.word = glob};
    bool is_parent = false;
    LIST_EACH (name, names) {
        if (glob_matches(glob, *name))
            return true;
        is_parent |= text_starts_with(*name, glob) && (*name)[strlen(glob)] == '.';
        suggestion_offer(&nearest, *name);
    }
    if (is_parent)
        return fail_at(error, patterns->place, "%s: '%s' matches no %s; did you mean '%s.*'?",
                       patterns->key, glob, noun, glob);
    return fail_at(error, patterns->place, "%s: '%s' matches no %s%s", patterns->key, glob, noun,
                   nearest.best ? suggestion_hint(&nearest) : "; tch inspect lists the names");
}

bool patterns_check(const Patterns *patterns, const Words *names, const char *noun, Error *error)
{
    LIST_EACH (glob, &patterns->globs)
        check_glob(patterns, *glob, names, noun, error);
    return !failed(error);
}
