/* Each normalizer, pre-tokenizer and decoder comes down to steps that rewrite or split a text. */
#pragma once

#include "data/subword/work.h"

enum { MOST_STEPS = 64 };

typedef struct {
    Span text;
    bool is_first; /* it begins the whole text */
} Piece;

/* What becomes of the matches at which a text is split. */
typedef enum {
    SPLIT_REMOVED,
    SPLIT_ISOLATED,
    SPLIT_MERGED_WITH_PREVIOUS,
    SPLIT_MERGED_WITH_NEXT,
    SPLIT_CONTIGUOUS,
} Behavior;

typedef struct Step Step;
typedef void Rewrite(Work *work, const Step *step, Piece piece, Growing *written);

struct Step {
    Rewrite *rewrite; /* NULL for a split */
    const Pattern *pattern;
    Span text;
    int form;
    Behavior behavior;
    bool inverts; /* the split takes what lies between the matches for the matches */
};

typedef LIST(Step) Steps;

/* Runs steps that all rewrite. The result lasts until the buffers are used again. It stops at a
 * text that is not UTF-8, as a decoder may write. */
Span steps_rewrite(Work *work, const Steps *steps, Piece piece, Growing buffers[2]);

/* Start it with the first four. */
typedef struct {
    Work *work;
    const Steps *steps;
    void (*take)(void *context, Span word);
    void *context;
    Growing written[MOST_STEPS];
} Splitter;

/* Gives `take` each word that the steps make, in order. None is empty. */
void steps_split(Splitter *splitter, Piece piece);

/* Each match of the pattern becomes the text; or gets a space at either side. */
Rewrite rewrite_matches, rewrite_set_apart;
/* The text goes in front: always; unless it is there; or the same, of the first piece alone. */
Rewrite rewrite_prepend, rewrite_ensure_start, rewrite_ensure_first_start;
Rewrite rewrite_lower, rewrite_normal_form;
/* GPT-2's alphabet, which has a visible character for each byte. */
Rewrite rewrite_to_alphabet, rewrite_from_alphabet;
/* "<0x41>" becomes "A". */
Rewrite rewrite_named_byte;
/* Takes the text, which marks the middle of a word, off the front; or else puts a space there. */
Rewrite rewrite_word_piece;

/* ---- stages.c ---- */

/* These read the member of a tokenizer.json that they are named for, which may be null. The steps
 * point into it. */
Steps normalizer_read(Arena *arena, const json_t *stage, Error *error);
Steps pre_tokenizer_read(Arena *arena, const json_t *stage, Error *error);
Steps decoder_read(Arena *arena, const json_t *stage, Error *error);

/* The row of a table whose first member is the name `type`. If there is none, the error lists those
 * that there are. */
#define STAGE_TYPE(table, title, type, error) \
    stage_type(table, COUNT_OF(table), sizeof *(table), title, type, error)
const void *stage_type(const void *rows, int count, size_t row_size, const char *title,
                       const char *type, Error *error);
