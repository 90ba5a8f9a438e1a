/* Custom ops: those that a plugin or the embedding program has added, for the life of the process.
 * Their names are PyTorch's "namespace::name", which no built-in op's is. */
#pragma once

#include "tensor/device.h"

/* So that a gradient's inputs are within MAX_LAID_OUT, and its outputs within MAX_OUTPUTS. */
enum { MAX_CUSTOM_INPUTS = 4, MAX_CUSTOM_OUTPUTS = 2 };

typedef struct CustomOp {
    Op op;
    /* For the CPU, and any dtype that the rule accepts. It finds this struct in its `prepared`. */
    Kernel kernel;
    /* It takes the inputs, the outputs and the outputs' gradients, and gives the inputs' gradients.
     * May be NULL. */
    const struct CustomOp *gradient;

    /* How model files call it; a gradient has none of these. The fields are parameters too. */
    const char *space, *signature; /* "torch.ops.demo", "snake(x, alpha, eps=1e-9)" */
    const char *input_names[MAX_CUSTOM_INPUTS];

    const struct CustomOp *next;
} CustomOp;

/* Adds an op that is never freed, and its gradient. If its name is taken, it adds nothing and gives
 * the op that has it; else NULL. Any thread may call any of these. */
const CustomOp *custom_add(CustomOp *custom);
/* The newest; `next` leads to the others, gradients apart. */
const CustomOp *custom_list(void);

/* These give NULL if there is no such custom op. */
const CustomOp *custom_named(const char *name);
const CustomOp *custom_of(const Op *op);

/* For a stored op: refuses a custom one that is not here in just this version. */
bool custom_check_stored(const char *name, int64_t version, Error *error);
