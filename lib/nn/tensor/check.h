/* Conditions on data, which a run checks. */
#pragma once

#include "lang/native.h"

/* x, once the run has found that the condition holds for each element. */
Value *checked_by(Arguments *a, Value *x, Value *condition, const char *requirement);
