/* Fills the inputs of a model that reads tokens, for training and inference alike. */
#include "data/token_inputs.h"

TokenRole token_role(const char *name)
{
    return text_equal(name, "attention_mask")   ? ROLE_MASK
           : text_equal(name, "token_type_ids") ? ROLE_TYPES
                                                : ROLE_TOKENS;
}

bool token_inputs_suit(const Inputs *inputs)
{
    int takers = 0;
    LIST_EACH (input, inputs) {
        if (token_role(input->name) == ROLE_TOKENS && dtype_is_float(input->type.dtype))
            return false;
        takers += token_role(input->name) == ROLE_TOKENS;
    }
    return takers == 1;
}

int32_t token_padding(const Tokenizer *tokenizer, TokenRole role)
{
    return role == ROLE_TOKENS && tokenizer->pad >= 0 ? tokenizer->pad : 0;
}

void token_row_write(const Framed *framed, TokenRole role, DType dtype, void *row)
{
    const int32_t one = 1;
    const int32_t *sources[] = {
        [ROLE_TOKENS] = framed->tokens.items, [ROLE_MASK] = &one, [ROLE_TYPES] = framed->types};
    dtype_convert(row, dtype, 1, sources[role], DTYPE_INT32, role != ROLE_MASK,
                  framed->tokens.count);
}
