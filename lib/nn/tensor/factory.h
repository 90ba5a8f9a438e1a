/* The options of the functions that make tensors. */
#pragma once

#include "nn/family.h"

/* Takes f(2, 3), f((2, 3)) and f(size=(2, 3)). */
#define SIZES "*sizes, size=None, "
/* The ends of their signatures. */
#define FACTORY "dtype=None, layout=None, device=None, requires_grad=False, pin_memory=False)"
#define FACTORY_LIKE "memory_format=None, " FACTORY

/* Checks "layout" and "memory_format". The compiler decides how a tensor lies in memory, and the
 * command line on which device, so a valid choice changes nothing that a model can see. */
void check_storage_options(Arguments *a);
/* The "dtype", which must be of floats; float32 for None. */
DType arg_float_dtype(Arguments *a);
/* The type that a call asks for: its "size" and "dtype", or else those of its "input". */
Type arg_new_type(Arguments *a, DType fallback);
