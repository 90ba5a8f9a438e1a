/* The ops that passes make for a device. They are never stored or differentiated. */
#pragma once

#include "tensor/ops.h"

/* ---- Chains of elementwise ops and casts ---- */

enum { MAX_CHAIN_INPUTS = 16, MAX_INSTRUCTIONS = 32 };

typedef struct {
    bool is_cast;
    Scalar function;
    DType dtype; /* of the result */
    /* Terms are numbered with the inputs first, and then the instructions' results. */
    int operands[MAX_ARITY];
} Instruction;

static inline int instruction_arity(const Instruction *instruction)
{
    return instruction->is_cast ? 1 : scalar_arity(instruction->function);
}

typedef struct {
    Shape shape;
    int count, output_count;
    Instruction instructions[MAX_INSTRUCTIONS];
    int outputs[MAX_OUTPUTS]; /* distinct terms that instructions make */
} ChainAttributes;

/* (inputs...), each broadcast to the shape. */
extern const Op op_chain;

/* ---- Products ---- */

enum { PANEL_WIDTH = 16 };

/* (x [groups, columns, depth...]) -> [groups, panels, depth..., PANEL_WIDTH], padded with zeros */
extern const Op op_pack;

/* (x [..., k] of bfloat16) -> [..., k / 2 rounded up] of float32, each of which is only a container
 * for two neighbours. A device has a kernel for it if its matmul can multiply such pairs. */
extern const Op op_pair;

/* The inputs of the three products below. All after the second may be absent, and the result is
 * relu_gradient(minimum(relu(product + bias + residual), ceiling), gate). */
typedef enum {
    PRODUCT_INPUT,
    PRODUCT_WEIGHT,
    PRODUCT_BIAS,
    PRODUCT_RESIDUAL,
    PRODUCT_GATE,
    PRODUCT_INPUT_COUNT,
} ProductInput;

/* What a product's kernel may be asked for, beyond a bias and a residual. */
typedef enum {
    TALENT_PACKED = 1, /* a matmul's weight from op_pack */
    TALENT_RELU = 2,   /* the ReLU, its ceiling and the gate */
} Talent;

typedef struct {
    Shape shape; /* of the result */
    bool packed; /* the weight comes from op_pack, as a convolution's always does */
    bool paired; /* a matmul's factors come from op_pair, along the depth */
    bool relu;
    double ceiling; /* of the ReLU */
    Window window;
    int64_t groups;
    bool exact;
    /* Each channel is a group. The weight is then packed from [1, channels, size..., 1]. */
    bool depthwise;
} ProductAttributes;

extern const Op op_lowered_matmul;
/* The weight is packed from [groups, o, size..., c]. */
extern const Op op_lowered_conv;
/* The weight is packed from [groups, c, size..., o]. */
extern const Op op_lowered_conv_input_gradient;
