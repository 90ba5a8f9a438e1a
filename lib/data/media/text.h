/* Text as a medium. */
#pragma once

#include "data/schema.h"
#include "data/tokenizer.h"

enum { LONGEST_CONTEXT = 1 << 24 };

#define USUAL_TEXT_KEY "text"

/* Where a line of JSON holds its parts. Each may be NULL. */
typedef struct {
    const char *text, *pair, *target;
} TextKeys;

/* Points the passage at the texts in a line's object. An error ends in `cure`. */
bool text_keys_find(const TextKeys *keys, json_t *object, const char *place, const char *cure,
                    Passage *passage, Error *error);

/* The state in its schema. */
typedef struct {
    const Tokenizer *tokenizer;
    int64_t context; /* the most tokens that the model has seen at once; at least 1 */
    Tokens stops;    /* that end what it generates */
    TextKeys keys;   /* of the lines that it was trained on, if it was */
} TextState;

extern const Medium text_medium;

/* Gives a schema this medium, a copy of the state, and all that follows from it. One with no stops
 * gets its tokenizer's end token. */
void text_state_set(Arena *arena, TextState state, Schema *schema);

/* NULL if the schema is NULL, or not of a text. */
const TextState *text_state_of(const Schema *schema);
/* Replaces the tokenizer, and drops the stops of another vocabulary. False if it is NULL. */
bool text_state_retokenize(TextState *state, const Tokenizer *tokenizer);

/* The tokens of a prompt in the tokenizer's template, of which there is at least one. */
bool text_state_prompt(Arena *arena, const TextState *state, const char *text, size_t size,
                       Tokens *tokens, Error *error);

/* A file's text in UTF-8, with "\n" for each line's end. One that is not text is refused. */
bool text_file_read(Arena *arena, const File *file, File *text, Error *error);
