/* The text of values, short of parsing it: quotes, comments and names. */
#include "lang/config/edit.h"

#include <ctype.h>
#include <string.h>

bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

size_t word_length(const char *text)
{
    size_t length = 0;
    while (is_word_character(text[length]))
        length++;
    return length;
}

const char *skip_quoted(const char *text)
{
    if (*text != '"' && *text != '\'')
        return text + 1;
    for (const char *end = text + 1; *end && *end != '\n'; end++) {
        if (*end == *text)
            return end + 1;
        end += *end == '\\' && end[1];
    }
    return text + 1;
}

char *text_trim(Arena *arena, const char *start, const char *end)
{
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    return text_slice(arena, start, (size_t)(end - start));
}

/* Trims it too. */
static char *text_uncomment(Arena *arena, const char *text)
{
    Text kept = {.arena = arena};
    for (const char *at = text, *next; *at; at = next) {
        bool is_comment = *at == '#' && (at == text || isspace((unsigned char)at[-1]));
        next = is_comment ? at + strcspn(at, "\n") : skip_quoted(at);
        if (!is_comment)
            text_append_bytes(&kept, at, (size_t)(next - at));
    }
    const char *whole = text_string(&kept);
    return text_trim(arena, whole, whole + kept.length);
}

const char *text_quote(Arena *arena, const char *word)
{
    Text text = {.arena = arena};
    text_append(&text, "\"");
    for (; *word; word++) {
        if (*word == '\n' || *word == '\r')
            text_append(&text, "\\%c", *word == '\n' ? 'n' : 'r');
        else
            text_append(&text, "%s%c", strchr("\"\\", *word) ? "\\" : "", *word);
    }
    text_append(&text, "\"");
    return text_string(&text);
}

const char *text_unquote(Arena *arena, const char *text)
{
    size_t length = strlen(text);
    bool quoted = length >= 2 && strchr("\"'", text[0]) && text[length - 1] == text[0];
    return quoted ? text_slice(arena, text + 1, length - 2) : text;
}

const char *entry_text(Arena *arena, const Entry *entry)
{
    return text_uncomment(arena, entry->value.text);
}

bool entry_uses(Arena *arena, const Entry *entry, const char *name)
{
    const char *text = entry_text(arena, entry);
    for (const char *at = text; (at = strstr(at, name)); at++) {
        const char *start = at;
        if ((size_t)(at - text) >= strlen(SELF) && text_starts_with(at - strlen(SELF), SELF))
            start -= strlen(SELF);
        bool starts_name = start == text || (start[-1] != '.' && !is_word_character(start[-1]));
        if (starts_name && !is_word_character(at[strlen(name)]))
            return true;
    }
    return false;
}

bool section_uses(Arena *arena, const Section *section, const char *name)
{
    LIST_EACH (entry, &section->entries)
        if (entry_uses(arena, *entry, name))
            return true;
    return false;
}
