/* Begins a row of a table of kernels, so that a build for given models can go without its code.
 * The row stays, with no `run`, so that the passes choose as they do in any other build. */
#pragma once

#ifdef KEEPS_LISTED
/* It defines KEEPS_ALL, or else KEEPS_conv and so on for those that are kept, as 1. */
#include "kept_kernels.h"
#else
#define KEEPS_ALL 1
#endif

#define KEPT_TEXT(flag) #flag
#define KEPT_IS_SET(flag) (sizeof KEPT_TEXT(flag) == sizeof "1")

/* The float64 variant of kernels/ is kept apart, by KEEPS_conv_float64 and so on. */
#ifdef VARIANT
#define KEPT(op) (VARIANT_IS(float64) ? KEPT_IS_SET(KEEPS_##op##_float64) : KEPT_IS_SET(KEEPS_##op))
#else
#define KEPT(op) KEPT_IS_SET(KEEPS_##op)
#endif

#define KERNEL(op, run) &op_##op, KEPT_IS_SET(KEEPS_ALL) || KEPT(op) ? (run) : NULL
