/* Strings in arenas, and spelling suggestions by edit distance. */
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_WORD = 96 };

char *text_copy(Arena *arena, const char *text)
{
    return text_slice(arena, text, strlen(text));
}

char *text_slice(Arena *arena, const char *start, size_t length)
{
    char *copy = arena_alloc(arena, length + 1);
    return length ? memcpy(copy, start, length) : copy;
}

bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && text_equal(text + length - tail, suffix);
}

int text_position(const char *word, const char *const *list)
{
    for (int i = 0; list[i]; i++)
        if (text_equal(word, list[i]))
            return i;
    return -1;
}

bool text_to_integer(const char *text, int64_t least, int64_t most, int64_t *number)
{
    if (!isdigit((unsigned char)text[least < 0 && *text == '-']))
        return false;
    char *end;
    errno = 0;
    int64_t read = strtoll(text, &end, 10);
    if (*end || errno || read < least || read > most)
        return false;
    *number = read;
    return true;
}

/* Lengthens the text by `size` bytes and returns where they go. */
static char *extend(Text *text, size_t size)
{
    size_t start = text->length;
    text->length += size;
    if (text->length >= text->capacity) {
        text->capacity = text->length + start + 1;
        char *grown = arena_alloc(text->arena, text->capacity);
        text->data = start ? memcpy(grown, text->data, start) : grown;
    }
    text->data[text->length] = '\0';
    return text->data + start;
}

__attribute__((nonnull(2))) static void append_list(Text *text, const char *format,
                                                    va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    size_t size = (size_t)max_i64(vsnprintf(NULL, 0, format, arguments), 0);
    vsnprintf(extend(text, size), size + 1, format, again);
    va_end(again);
}

void text_append(Text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append_list(text, format, arguments);
    va_end(arguments);
}

void text_append_bytes(Text *text, const void *bytes, size_t size)
{
    char *end = extend(text, size);
    if (size)
        memcpy(end, bytes, size);
}

char *text_format(Arena *arena, const char *format, ...)
{
    Text text = {.arena = arena};
    va_list arguments;
    va_start(arguments, format);
    append_list(&text, format, arguments);
    va_end(arguments);
    return text.data;
}

const char *text_string(const Text *text)
{
    return text->data ? text->data : "";
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, changes and swaps of neighbours cost 1 each. Letter case is free. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length)
{
    int rows[3][LONGEST_WORD + 1] = {{0}};
    for (int j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (int i = 1; i <= a_length; i++) {
        int *row = rows[i % 3];
        const int *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (int j = 1; j <= b_length; j++) {
            int64_t cost = above[j - 1] + !same_letter(a[i - 1], b[j - 1]);
            cost = min_i64(cost, min_i64(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                cost = min_i64(cost, two_above[j - 2] + 1);
            row[j] = (int)cost;
        }
    }
    return rows[a_length % 3][b_length];
}

void suggestion_offer(Suggestion *suggestion, const char *candidate)
{
    size_t length = strlen(suggestion->word), other = strlen(candidate);
    if (length > LONGEST_WORD || other > LONGEST_WORD)
        return;
    int distance = edit_distance(suggestion->word, (int)length, candidate, (int)other);
    bool close = distance <= (int)(length + other + 2) / 6;
    if (close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

const char *suggestion_hint(Suggestion *suggestion)
{
    if (!suggestion->best)
        return "";
    snprintf(suggestion->hint, sizeof suggestion->hint, "; did you mean '%s'?", suggestion->best);
    return suggestion->hint;
}
