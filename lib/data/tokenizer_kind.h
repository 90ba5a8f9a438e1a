/* What each kind of tokenizer provides. */
#pragma once

#include "data/subword/template.h"

struct TokenizerKind {
    const char *name;
    bool (*encode)(Arena *arena, const Tokenizer *tokenizer, const char *text, size_t size,
                   Tokens *tokens, Error *error);
    void (*decode)(const Tokenizer *tokenizer, int32_t token, Text *text);
    const Tokenizer *(*load)(Arena *arena, const json_t *saved, Error *error);
    /* These may be NULL. */
    void (*save)(const Tokenizer *tokenizer, json_t *saved);
    Template (*template)(const Tokenizer *tokenizer, bool is_for_pair);
};

/* That of a tokenizer.json. */
extern const TokenizerKind subword_kind;
