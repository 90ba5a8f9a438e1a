/* Added tokens, which are taken out of a text before it is split into words. */
#pragma once

#include "base/map.h"
#include "data/subword/steps.h"

typedef struct {
    int32_t token;
    Span spelling; /* normalized, if it is sought so */
    bool is_single_word, strips_left, strips_right;
} AddedToken;

typedef struct Twig Twig;

/* A trie of spellings, by their first byte. */
typedef struct {
    Twig *roots[256];
} Trie;

typedef struct {
    Trie raw, normalized; /* those that are sought before the normalizer runs, and after */
    Map by_token, by_spelling;
    int64_t end; /* past the highest token */
} AddedTokens;

bool added_tokens_read(Arena *arena, const json_t *list, const Steps *normalizer,
                       AddedTokens *added, Error *error);

typedef struct {
    Span before;
    int32_t token; /* -1 if `before` ran to the end of the text */
} Taken;

/* Takes the leftmost added token, the longest there, and moves `at` past it. */
Taken added_tokens_take(const Trie *trie, Span text, size_t *at);
