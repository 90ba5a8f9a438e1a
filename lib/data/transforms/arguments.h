/* The kinds of argument that transforms of every family take. */
#pragma once

#include "lang/interpreter.h"
#include "lang/native.h"

/* An int within these bounds; after an error, `least`. */
int arg_int_within(Arguments *a, const char *name, int least, int most);
/* Exactly `count` finite numbers. */
void arg_finite(Arguments *a, const char *name, int count, double *numbers);
/* Two such numbers in order, neither of them below `least`. */
void arg_bounds(Arguments *a, const char *name, double least, double bounds[2]);
/* A number from 0 to 1. */
double arg_fraction(Arguments *a, const char *name);
/* Calls `callee` with `count` arguments and the keywords of the dict, or None, called `name`. */
Object call_with_keywords(Arguments *a, Object callee, int count, const Object *arguments,
                          const char *name);
