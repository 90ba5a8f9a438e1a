/* What the elementwise families share. */
#pragma once

#include "nn/family.h"
#include "nn/formulas.h"

/* A call's first arguments, promoted together. A composite of 16-bit floats is computed in float32
 * and rounded once, so they may be wider than the result. */
typedef struct {
    Value *x, *y, *z;
    DType dtype; /* of the result */
} Operands;

/* Up to three; one alone is the "input". DOMAIN_FLOAT converts integers, and DOMAIN_INTEGER refuses
 * floats. */
Operands arg_operands(Arguments *a, int count, Domain domain);
Object give_as(Arguments *a, DType dtype, Value *result);

/* Callbacks for the rows whose tag is a scalar function of their one or two arguments. */
Object apply_scalar(Arguments *a);
Object apply_scalar_mirrored(Arguments *a);

Value *negated(Graph *g, Value *x);
Value *magnitude(Graph *g, Value *x);
Value *test_both(Graph *g, Value *p, Value *q);
Value *test_either(Graph *g, Value *p, Value *q);
Value *round_towards_zero(Graph *g, Value *x);

/* A float is a mantissa from 1 to 2, with this many bits after the point, times a power of two. */
typedef struct {
    int fraction_bits, least_exponent;
    double largest, resolution;
} FloatFormat;

/* For the float dtypes. */
extern const FloatFormat float_formats[DTYPE_COUNT];

/* Up to it, the dtype holds every whole number. */
int64_t largest_integer(DType dtype);
