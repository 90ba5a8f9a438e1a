/* What the families of torch.linalg share. */
#pragma once

#include "graph/complex.h"
#include "graph/matrix.h"
#include "nn/family.h"
#include "nn/formulas.h"

/* ---- operands.c ---- */

/* The name of the first parameter, which PyTorch calls `A` in one function and `input` in the next.
 */
#define FIRST (a->names[0])

Matrix matrix_of(Graph *g, Value *x);
Value *value_of(Graph *g, Matrix x);

/* A tensor of float32, float64 or complex numbers, with at least this many dimensions. */
Matrix arg_numbers(Arguments *a, const char *name, int rank);
Matrix arg_matrices(Arguments *a, const char *name);
Matrix arg_squares(Arguments *a, const char *name);
/* The same, for one that must have the dtype of `first`. */
Matrix arg_numbers_like(Arguments *a, const char *name, int rank, Matrix first);
Value *arg_pivots(Arguments *a, const char *name);
/* Refuses `other` unless it has `size` positions along the axis, as `matrix` requires. */
void expect_fit(Arguments *a, Matrix matrix, Matrix other, int axis, Dim size);
/* Whether PyTorch takes `b` for vectors, and not for matrices, on the right of a system. */
bool holds_vectors(Matrix matrix, Matrix b);

Object give_matrix(Arguments *a, Matrix x);
/* What PyTorch gives for a result that was not asked for. */
Value *no_result(Graph *g, DType dtype);
/* A named tuple: give_named(a, NAMES("Q", "R"), VALUES(q, r)) */
Object give_named(Arguments *a, const char *const *names, int count, Value *const *values);
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* ---- Formulas ---- */

/* Of square matrices. If it is `checked`, a singular one is an error of the run. */
Matrix matrix_inverse(Graph *g, Matrix x, bool checked);
/* torch.linalg.matrix_norm of `x` over "dim", by "keepdim" and the order that `order` names. */
Object give_matrix_norm(Arguments *a, Value *x, const char *order);
