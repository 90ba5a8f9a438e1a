/* Continues a text, as `tch generate` does. */
#pragma once

#include "generate/sampler.h"
#include "model/model.h"

typedef struct {
    File prompt;
    int64_t max_tokens;
    Sampling sampling;
    Words stops; /* texts that end it, and are left out */
    /* Is given the continuation as it grows, in whole characters of UTF-8. May be NULL. */
    bool (*write)(const char *text, size_t size, Error *error);
} Prompting;

typedef enum { ENDED_BY_LENGTH, ENDED_BY_TOKEN, ENDED_BY_TEXT } Ending;

typedef struct {
    Text text;
    LIST(int32_t) tokens; /* the prompt's, and then the new ones, with any that ended it */
    int64_t prompt_count;
    Ending ending;
    double first_seconds, later_seconds; /* up to the first new token, and from then on */
} Generation;

bool generate(Model *model, const Prompting *prompting, Generation *generation);
/* As one JSON object, with no newline. */
const char *generation_json(Arena *arena, const Generation *generation);
