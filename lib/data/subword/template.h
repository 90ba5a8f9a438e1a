/* Templates: the special tokens that a model expects around one text or two. */
#pragma once

#include "data/tokenizer.h"

enum { SLOT_TEXT = -1, SLOT_PAIR = -2 };

typedef struct {
    int32_t token; /* or one of the two above */
    int32_t type;
} TemplateSlot;

typedef LIST(TemplateSlot) Template;

/* Reads a tokenizer.json's post_processor, which may be null, into the template for one text and
 * that for two. One that it does not set has no slots. */
bool templates_read(Arena *arena, const json_t *stage, int64_t vocab, Template templates[2],
                    Error *error);
/* As tokenizer_frame says. A template with no slots sets the texts side by side. */
bool template_fill(Arena *arena, Template template, const Tokens texts[2], int64_t limit,
                   Framed *framed, Error *error);
