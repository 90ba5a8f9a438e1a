/* The parameters of the kernel that interprets any chain. */
#pragma once

#include "tensor/cuda/loops.h"
#include "tensor/dtype.h"
#include "tensor/scalar.h"

enum { MAX_CODES = 32, MAX_TERMS_HELD = 48 };

/* An instruction, in few bytes. */
typedef struct {
    uint8_t function;            /* SCALAR_COUNT for a cast */
    uint8_t operands[MAX_ARITY]; /* the last one is repeated to fill them */
} Code;

typedef struct {
    Loops loops;
    int input_count, code_count, output_count;
    Strided tensors[MAX_CHAINED];   /* the outputs, then the inputs */
    uint8_t results[MAX_CHAINED];   /* the term of each output */
    uint8_t dtypes[MAX_TERMS_HELD]; /* of each term */
    Code codes[MAX_CODES];
} Interpretation;
