/* Tokenizers: UTF-8 text to numbers, and back. Any thread may use one. */
#pragma once

#include "base/file.h"
#include "base/text.h"

#include <jansson.h>

typedef struct TokenizerKind TokenizerKind;

/* It begins the struct that holds a kind's own vocabulary. */
typedef struct {
    const TokenizerKind *kind;
    int64_t vocab;   /* tokens run from 0 to one less */
    int32_t unknown; /* the token for what the vocabulary lacks; -1 if it can lack nothing */
    int32_t pad;     /* the token that fills a batch's short rows; -1 if none is named */
    int32_t end;     /* the token that ends a text; -1 if none is named */
} Tokenizer;

typedef struct {
    int32_t *items;
    int64_t count;
} Tokens;

/* Each byte is its own token. */
const Tokenizer *tokenizer_of_bytes(void);
/* A token for each character of a text, from 1 in the order of their code points. Token 0 stands
 * for every other character, and decodes to U+FFFD. */
const Tokenizer *tokenizer_of_chars(Arena *arena, const char *text, size_t size);
/* A tokenizer.json of Hugging Face, BERT's vocab.txt, or a folder that holds one. A
 * tokenizer_config.json beside it may name `pad` and `end`. NULL on error, as when it has a stage
 * of an unknown type. */
const Tokenizer *tokenizer_open(Arena *arena, const char *path, Error *error);
/* The name of the file that it would read in a folder; NULL if there is none. */
const char *tokenizer_file_in(const char *folder);
/* tokenizer_open from the files' contents, which it does not keep. `config` may be NULL. */
const Tokenizer *tokenizer_parse(Arena *arena, const File *file, const File *config, Error *error);

/* The tokens of the text alone, with no template. It must not begin or end within a character. A
 * tokenizer.json refuses one that is not UTF-8. */
bool tokenizer_encode(Arena *arena, const Tokenizer *tokenizer, const char *text, size_t size,
                      Tokens *tokens, Error *error);

/* What a model reads at once: one text, or two. */
typedef struct {
    const char *text;
    size_t size;
    const char *pair; /* NULL for none */
    size_t pair_size;
    int64_t limit; /* the most tokens, with the template's; 0 for any number */
} Passage;

typedef struct {
    Tokens tokens;
    int32_t *types;  /* for each token; as a rule 0 for the text and 1 for its pair */
    int64_t dropped; /* the tokens that the limit cut off */
} Framed;

/* Encodes a passage and sets it in the tokenizer's template, such as "[CLS] text [SEP]". To meet
 * the limit, the longer text loses its end. A limit that the template alone exceeds is an error. */
bool tokenizer_frame(Arena *arena, const Tokenizer *tokenizer, Passage passage, Framed *framed,
                     Error *error);

/* Appends the bytes of one token, which may be only part of a character, as they stand after
 * other tokens: a word may bring a space before it. A special token gives its spelling, and a
 * number outside the vocabulary U+FFFD. */
void tokenizer_decode(const Tokenizer *tokenizer, int64_t token, Text *text);

/* "bytes", "chars" or "tokenizer.json". */
const char *tokenizer_name(const Tokenizer *tokenizer);
json_t *tokenizer_save(const Tokenizer *tokenizer);
/* It trusts nothing. NULL on error. */
const Tokenizer *tokenizer_load(Arena *arena, const json_t *saved, Error *error);
