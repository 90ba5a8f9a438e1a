/* A decoder: a language model that is given its tokens a few at a time. */
#pragma once

#include "model/job.h"

typedef struct Decoder Decoder;

/* Refuses a graph that does not take tokens and give scores for the next. Inputs beside the first
 * are an `attention_mask` and `token_type_ids`. No sequence will be longer than `capacity`. */
Decoder *decoder_new(Job *job, const Graph *model, const char *name, int64_t capacity);

/* The scores of the token that follows these, valid until the context runs again; NULL on error.
 * The first `known` are those of the last call, and cost nothing if the model has a cache. */
const Tensor *decoder_score(Decoder *decoder, const int32_t *tokens, int64_t known, int64_t count);
