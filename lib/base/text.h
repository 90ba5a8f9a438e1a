/* Strings in arenas, and spelling suggestions. */
#pragma once

#include "base/arena.h"

typedef LIST(const char *) Words;

char *text_copy(Arena *arena, const char *text);
char *text_slice(Arena *arena, const char *start, size_t length);
char *text_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2);

bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* The position of `word` in a list that is ended by NULL; -1 when it is not there. */
int text_position(const char *word, const char *const *list);
/* Reads a decimal integer from `least` to `most`, with no space or plus sign. For any other text it
 * gives false, and leaves `number` alone. */
bool text_to_integer(const char *text, int64_t least, int64_t most, int64_t *number);

/* A growing string or run of bytes. Start it as {.arena = arena}. */
typedef struct {
    Arena *arena;
    char *data; /* NULL until the first append; then always followed by a NUL */
    size_t length, capacity;
} Text;

void text_append(Text *text, const char *format, ...) PRINTF_LIKE(2);
void text_append_bytes(Text *text, const void *bytes, size_t size);
/* The contents so far; "" when there are none. */
const char *text_string(const Text *text);

/* Finds the nearest spelling of a word. Start it as {.word = word}, and offer each candidate. */
typedef struct {
    const char *word;
    const char *best; /* NULL while nothing is close */
    int distance;
    char hint[160];
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *candidate);
/* "; did you mean 'best'?", or "" when nothing was close. */
const char *suggestion_hint(Suggestion *suggestion);
