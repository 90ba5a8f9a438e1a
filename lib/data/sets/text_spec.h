/* What Text and JSONL share: the choice of a tokenizer and of a context. */
#pragma once

#include "data/media/text.h"
#include "data/spec.h"

typedef struct {
    DatasetSpec base;
    /* 0 and NULL where they are not given. */
    int64_t context;
    const char *tokenizer; /* "bytes", "chars" or a path */
} TextSpec;

/* Takes the argument "tokenizer", and the context from the one that is named. */
void text_spec_read(Arguments *a, const char *context_name, TextSpec *spec);

/* The state of the model, or of the model that it loads, with the spec's context; failing those,
 * bytes and the usual context. A set that teaches the schema gets no keys from them. */
TextState text_spec_begin(const TextSpec *spec, const Opening *opening, int64_t usual_context);
/* Whether a vocabulary is to be made of the data's characters. */
bool text_spec_learns_chars(const TextSpec *spec, const Opening *opening);
/* Gives that state the spec's tokenizer, unless the model has one already, and teaches it to a
 * schema that learns. Of `text`, only the name is needed unless characters are learnt. */
bool text_spec_finish(const TextSpec *spec, const Opening *opening, const File *text,
                      TextState *state);

/* The narrowest dtype in which its tokens are stored. */
DType tokenizer_dtype(const Tokenizer *tokenizer);
