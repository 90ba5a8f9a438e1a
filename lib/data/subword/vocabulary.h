/* A tokenizer's spellings and merges, and the models that cut a word into them. */
#pragma once

#include "data/subword/work.h"

enum { MOST_TOKENS = 1 << 22 };

typedef struct {
    int32_t left, right, merged;
} Merge;

/* Open addressing. A slot holds an index plus one, or 0. */
typedef struct {
    int32_t *slots;
    uint64_t mask;
} Index;

typedef struct {
    Span *spellings; /* by token; empty for a number that has none */
    int32_t count;
    size_t longest;
    Index by_spelling;
    Merge *merges; /* by rank */
    Index by_pair;
} Vocabulary;

/* These two make the strings that tch-bytecode(5) describes, from the members of a tokenizer.json's
 * model. NULL on error. */
json_t *spellings_pack(json_t *vocab, Error *error);
json_t *merges_pack(const Vocabulary *vocabulary, const json_t *merges, Error *error);
/* And these read them. `prefix` marks the middle of a word, and is dropped in a merge. */
bool spellings_unpack(Arena *arena, const json_t *packed, Vocabulary *vocabulary, Error *error);
bool merges_unpack(Arena *arena, const json_t *packed, Span prefix, Vocabulary *vocabulary,
                   Error *error);

/* Each gives -1 when there is none. */
int32_t vocabulary_find(const Vocabulary *vocabulary, Span spelling);
int32_t vocabulary_rank(const Vocabulary *vocabulary, int32_t left, int32_t right);

/* ---- models.c ---- */

typedef struct WordModel WordModel;

/* Start it with the first two. */
typedef struct {
    Work *work;
    const WordModel *model;
    Growing tokens; /* int32_t, so far */
    Growing spelling, links, queue;
} Speller;

struct WordModel {
    void (*spell)(Speller *speller, Span word);
    Vocabulary vocabulary;
    int32_t unknown;     /* or -1 */
    Span prefix, suffix; /* of a token that does not begin its word, and of one that ends it */
    int64_t longest_word;
    bool fuses_unknown, falls_back_on_bytes, ignores_merges;
};

/* Settles the type of a tokenizer.json's model, which old files leave out. NULL if it is unknown.
 */
const char *word_model_type(const json_t *settings, Error *error);
/* The model points into its settings. */
bool word_model_read(Arena *arena, const json_t *settings, const json_t *spellings,
                     const json_t *merges, WordModel *model, Error *error);
void speller_add(Speller *speller, int32_t token);
