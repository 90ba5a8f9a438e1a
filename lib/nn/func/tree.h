/* Trees of tensors: tuples, lists and dicts, nested at will, as torch.func takes and gives them. */
#pragma once

#include "nn/family.h"

/* Its tensors, in order. Anything else at a leaf is passed over. */
Values tree_leaves(Arguments *a, Object tree);
/* The same tree, with an object from `leaves` in the place of each tensor. */
Object tree_with(Arguments *a, Object tree, const Object *leaves);
Object tree_with_values(Arguments *a, Object tree, Value *const *leaves);
/* "{'a': ..., 'b': (..., 1)}": all of it but its tensors. */
const char *tree_outline(Arguments *a, Object tree);
/* The tensors of `tree`, which must match `model` one for one in shape and dtype. */
Values tree_leaves_like(Arguments *a, Object tree, Values model, const char *what);
