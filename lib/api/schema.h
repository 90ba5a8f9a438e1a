/* The schemas of custom ops, in the notation of torch.library. */
#pragma once

#include "tensor/custom.h"

/* Fills the op's name, inputs and fields, and how model files call it. Field number i lies at the
 * start of TchNumber number i. Gives the number of results; 0 on error. */
int schema_read(Arena *arena, const char *text, CustomOp *custom, Error *error);
