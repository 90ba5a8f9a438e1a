/* The inputs of a model that reads tokens, and what each is given. */
#pragma once

#include "data/tokenizer.h"
#include "lang/interpreter.h"

typedef enum { ROLE_TOKENS, ROLE_MASK, ROLE_TYPES, ROLE_COUNT } TokenRole;

/* Of an input, by its name: attention_mask, token_type_ids, or any other for the tokens. */
TokenRole token_role(const char *name);
/* Whether one takes the tokens, as integers, and any others have the other roles. */
bool token_inputs_suit(const Inputs *inputs);
/* What follows the end of a row that is shorter than its batch. */
int32_t token_padding(const Tokenizer *tokenizer, TokenRole role);
/* Writes an element for each of the framed tokens. */
void token_row_write(const Framed *framed, TokenRole role, DType dtype, void *row);
