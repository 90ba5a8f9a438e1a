/* For the functions that take complex tensors as well as floats. */
#pragma once

#include "graph/complex.h"
#include "lang/native.h"

/* arg_floats, which lets a complex tensor pass too. */
Value *arg_inexact(Arguments *a, const char *name);
