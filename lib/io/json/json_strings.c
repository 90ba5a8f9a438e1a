/* The strings of a JSON array, with their escapes undone. */
#include "io/json/json_strings.h"

#include "base/encoding.h"

#include <stdlib.h>
#include <string.h>

enum { HIGH_SURROGATE = 0xD800, LOW_SURROGATE = 0xDC00, SURROGATES = 0x400 };

/* Passes over blanks, and then over the mark if it is next. */
static bool accept(const char **next, char mark)
{
    *next += strspn(*next, " \t\r\n");
    bool is_there = **next == mark;
    *next += is_there;
    return is_there;
}

/* The number of a \uXXXX; 0 if that is not next. */
static uint32_t take_unit(const char **next)
{
    char digits[5] = "";
    if (strncmp(*next, "\\u", 2) != 0)
        return 0;
    memcpy(digits, *next + 2, strnlen(*next + 2, 4));
    if (strspn(digits, "0123456789abcdefABCDEF") < 4)
        return 0;
    *next += 6;
    return (uint32_t)strtoul(digits, NULL, 16);
}

/* The character of the escape that is next; 0 if it is wrong. */
static uint32_t take_escape(const char **next)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = (*next)[1] ? strchr(letters, (*next)[1]) : NULL;
    if (letter) {
        *next += 2;
        return (uint32_t)meanings[letter - letters];
    }
    uint32_t unit = take_unit(next), high = unit - HIGH_SURROGATE;
    if (high >= 2 * SURROGATES)
        return unit;
    uint32_t low = take_unit(next) - LOW_SURROGATE;
    return high < SURROGATES && low < SURROGATES ? 0x10000 + high * SURROGATES + low : 0;
}

/* Copies a string, from after its opening quote. Gives the end of the copy, or NULL. */
static char *take_string(const char **next, char *copy)
{
    while (**next != '"') {
        if ((unsigned char)**next < ' ')
            return NULL;
        if (**next != '\\') {
            *copy++ = *(*next)++;
            continue;
        }
        uint32_t character = take_escape(next);
        if (!character)
            return NULL;
        copy += utf8_put(character, copy);
    }
    ++*next;
    return copy + 1;
}

bool json_strings_read(Arena *arena, const char *text, Words *strings)
{
    size_t size = strlen(text);
    if (utf8_span((const uint8_t *)text, size) != size || !accept(&text, '['))
        return false;
    char *copy = arena_alloc(arena, size); /* no string grows, and each loses two quotes */
    for (bool is_first = true; !accept(&text, ']'); is_first = false) {
        if ((!is_first && !accept(&text, ',')) || !accept(&text, '"'))
            return false;
        LIST_PUSH(arena, strings, copy);
        copy = take_string(&text, copy);
        if (!copy)
            return false;
    }
    return accept(&text, '\0');
}
