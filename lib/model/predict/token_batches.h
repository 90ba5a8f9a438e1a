/* Runs lines of tokens in batches of like length. */
#pragma once

#include "data/tokenizer.h"
#include "model/predict/predictor.h"

typedef struct {
    const Framed *items; /* none is empty, or longer than the model takes */
    int64_t count;
    const Tokenizer *tokenizer;
    /* An output with a place for each token is taken at the line's last, and else at its first. */
    bool takes_last;
} TokenLines;

/* Leaves in the predictor's outputs a row for each line, in order, which `arena` holds. Lines of
 * different lengths share a batch only if the model takes a mask, or a fixed length. */
bool token_batches_run(Predictor *predictor, Arena *arena, TokenLines lines, Error *error);
