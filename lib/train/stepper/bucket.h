/* What happens to gradients on their way into the bucket, and out of it. */
#pragma once

#include "train/recipe/parameters.h"

/* How a batch's gradients join those that the bucket holds. */
typedef struct {
    Value *is_ignored; /* the batch counts for nothing */
    Value *is_first;   /* so what the bucket holds, which may not be finite, counts for nothing */
    Value *old_share, *new_share;
} Blend;

/* Keeps the bucket at the mean of a step's batches, each counting by its `weight`; or at their sum.
 * The scalar slot `total` has the weight so far, and setting it to 0 empties the bucket. */
Blend bucket_blend(Graph *g, Slot *total, Value *weight, bool is_summed);
Value *bucket_add(Graph *g, const Blend *blend, Slot *slot, Value *gradient);

/* The sum of all the gradients' elements, or of their squares, those of other ranks' shards too. */
Value *bucket_sum(Graph *g, const Trainables *parameters, bool of_squares);
/* torch.nn.utils.clip_grad_norm_. It adds one update of the graph for each dense gradient. */
void bucket_clip(Graph *g, const Trainables *parameters, double largest_norm);
