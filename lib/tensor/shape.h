/* Symbolic shapes, and the types of graph values. Rank is always known. */
#pragma once

#include "tensor/dim.h"
#include "tensor/dtype.h"

enum { MAX_RANK = 8 };

typedef struct {
    int rank;
    Dim dims[MAX_RANK];
} Shape;

typedef struct {
    DType dtype;
    Shape shape;
} Type;

/* SHAPE(batch, dim_of(10)) */
#define SHAPE(...) ((Shape){COUNT_OF(((Dim[]){__VA_ARGS__})), {__VA_ARGS__}})

Shape shape_of(int rank, const int64_t *sizes);
/* The product of the dimensions from `first` up to, but not including, `end`. */
Dim shape_product(const Shape *shape, int first, int end);
Dim shape_count(const Shape *shape);
/* Provably equal. */
bool shape_equal(const Shape *a, const Shape *b);
bool shape_is_known(const Shape *shape);
Shape shape_substitute(const Shape *shape, const Bindings *bindings);
/* "[batch, 10]" */
const char *shape_text(Arena *arena, const Shape *shape);
/* "float32[batch, 10]" */
const char *type_text(Arena *arena, const Type *type);
