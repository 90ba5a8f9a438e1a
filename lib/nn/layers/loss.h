/* What the losses share. A layer's row has its LossKind for a tag. */
#pragma once

#include "nn/family.h"
#include "nn/formulas.h"
#include "nn/nn.h"

#define REDUCTION "size_average=None, reduce=None, reduction='mean'"
/* The methods of a loss with these parameters, and of one with the usual two. */
#define LOSS_OF(parameters, callback) ((const Native[]){{"forward(" parameters ")", callback}, {0}})
#define COMPARE(callback) LOSS_OF("input, target", callback)

typedef enum { REDUCE_NONE, REDUCE_MEAN, REDUCE_SUM, REDUCE_BATCH_MEAN } Reduction;

Object new_loss(Arguments *a);
Reduction arg_loss_reduction(Arguments *a);
/* `shares` (optional) holds each loss's share in the mean. */
Object give_loss(Arguments *a, Value *losses, Value *shares);
/* Refuses a tensor whose shape is provably not this one. */
Value *check_loss_operand(Arguments *a, const char *name, Value *x, const Shape *shape);

/* max(x, least), with the gradient of x even where it is less. */
Value *raise_quietly(Graph *g, Value *x, double least);
/* F.pairwise_distance */
Value *distance_between(Graph *g, Value *x, Value *y, double p, double eps, KeepDims keep);
