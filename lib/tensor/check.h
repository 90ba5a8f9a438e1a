/* The op that stops a run in which a condition does not hold. */
#pragma once

#include "tensor/op.h"

/* (bools) -> the same, which must all be true. The error gives the index of the first that is not,
 * after the name of the place's callee, which says what was required. Like any node, it runs only
 * if its result is used. */
extern const Op op_check;
