/* Attention, for the layers that are built on it. */
#pragma once

#include "nn/family.h"

enum { QUERY, KEY, VALUE, OPERAND_COUNT };

typedef struct {
    Value *qkv[OPERAND_COUNT]; /* [..., L, E], [..., S, E] and [..., S, V]; they broadcast */
    Value *mask;               /* optional; added to the scores [..., L, S] */
    Value *dropout;            /* optional; multiplies the weights */
    AttentionAttributes attributes;
} Attention;

/* softmax(q k^T * scale + mask) v */
Value *attend(Graph *g, Attention attention);
/* The shape of its weights. */
Shape attention_weights_shape(const Attention *attention);
/* A mask of floats as it is, or one of bools as minus infinity wherever it holds `hiding` and zero
 * elsewhere. NULL for None. */
Value *arg_additive_mask(Arguments *a, const char *name, bool hiding, DType dtype);
