/* What the stages of a tokenizer.json work with: stretches of text, buffers and patterns. */
#pragma once

#include "base/text.h"

#include <jansson.h>

typedef struct {
    const char *data;
    size_t size;
} Span;

/* Bytes that grow. It starts as {0}. */
typedef struct {
    char *data;
    size_t size, capacity;
} Growing;

typedef struct Matcher Matcher;

/* One call's memory, so that the tokenizer itself is only read. After an error, what takes a Work
 * does no harm. */
typedef struct {
    Arena *arena;
    Error *error;
    size_t longest;   /* that a text may become by being rewritten */
    Matcher *matcher; /* made on first use */
} Work;

/* For a text of this size. The caller frees its arena. */
Work work_new(size_t size, Error *error);

/* Adds `size` bytes of any value, and gives their place; or NULL. */
void *growing_extend(Work *work, Growing *growing, size_t size);
/* The same for the text that a stage writes, which must stay within `longest`. */
void growing_write(Work *work, Growing *growing, Span text);
void growing_write_character(Work *work, Growing *growing, uint32_t character);

static inline Span span_between(Span text, size_t start, size_t end)
{
    return (Span){text.data + start, end - start};
}

static inline Span span_of_growing(const Growing *growing)
{
    return (Span){growing->data ? growing->data : "", growing->size};
}

Span span_of(const char *text);
bool span_starts_with(Span text, Span start);
/* These move over one character of sound UTF-8, and give it. */
uint32_t span_next(Span text, size_t *at);
uint32_t span_previous(Span text, size_t *at);

/* A member of an object, or the fallback where it is absent or of another type. */
const char *setting_text(const json_t *settings, const char *key, const char *fallback);
bool setting_flag(const json_t *settings, const char *key, bool fallback);
/* A number from 0 to below `count`. Anything else is an error, and gives 0. */
int32_t setting_id(const json_t *number, int64_t count, Error *error);

/* ---- pattern.c ---- */

typedef struct Pattern Pattern;

/* A regular expression as Oniguruma reads it, or a plain text. NULL on error. */
const Pattern *pattern_new(Arena *arena, const char *source, bool is_plain, Error *error);

/* Start it as {pattern, text}. The text must be sound UTF-8. */
typedef struct {
    const Pattern *pattern;
    Span text;
    size_t start, end; /* of the latest match */
    bool has_matched;
} Search;

/* Finds the next match. False at the end, or on error. */
bool search_next(Work *work, Search *search);

/* ---- unicode.c ---- */

/* It must have succeeded before the others are called. */
bool unicode_open(Error *error);
bool unicode_is_space(uint32_t character);
bool unicode_is_of_word(uint32_t character);
void unicode_lower(Work *work, Span text, Growing *lowered);

/* The normal forms: NFD has neither flag, and NFKC has both. */
enum { FORM_COMPOSED = 1, FORM_COMPATIBLE = 2 };
void unicode_normalize(Work *work, Span text, int form, Growing *normal);
