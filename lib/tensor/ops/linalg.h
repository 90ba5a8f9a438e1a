/* The primitives of linear algebra, on batches of float32 or float64 matrices.
 *
 * The inputs of a node have the same batch axes, which the shapes below leave out, and k is
 * min(m, n). With `is_complex`, each tensor that is not marked "real" or "int32" has one more axis,
 * of 2, for the real and the imaginary part. Pivots and `info` are LAPACK's, and count from 1. */
#pragma once

#include "tensor/op.h"

/* Each op has `is_complex`, and those that its comment names. */
typedef struct {
    bool is_complex;
    bool checked; /* an `info` other than 0 is an error */
    bool upper, unit, reverse, hermitian, vectors, full;
} LinalgAttributes;

/* checked: (a [m, n]) -> L and U in one [m, n], int32 pivots [k], int32 info */
extern const Op op_lu;
/* reverse: (b [m, n], int32 pivots [at most m]) -> b, with each row in turn swapped for its pivot
 */
extern const Op op_swap_rows;
/* upper, unit: (a [m, m], b [m, n]) -> x with a x = b. The other triangle is not read, nor is the
 * diagonal if it is `unit`. */
extern const Op op_solve_triangular;
/* checked: (the lower triangle of a [n, n]) -> L with L L^H = a, int32 info */
extern const Op op_cholesky;
/* checked, hermitian: (the lower triangle of a [n, n]) -> L and D in one, int32 pivots [n], int32
 * info */
extern const Op op_ldl;
/* hermitian: (L and D [m, m], b [m, n], int32 pivots [m]) -> x with a x = b */
extern const Op op_ldl_solve;
/* (a [m, n]) -> R above Householder's vectors [m, n], their factors [k] */
extern const Op op_geqrf;
/* full: (a [m, n]) -> Q [m, k], R [k, n]. If `full`, m takes the place of k. */
extern const Op op_qr;
/* vectors: (the lower triangle of a [n, n]) -> real ascending values [n], and if asked V [n, n] */
extern const Op op_eigh;
/* vectors: (a [n, n]) -> values [n, 2], and if asked V [n, n, 2]. These are always complex. */
extern const Op op_eig;
/* vectors, full: (a [m, n]) -> real descending values [k], and if asked U [m, k] and V^H [k, n],
 * which are square if `full` */
extern const Op op_svd;

bool op_is_linalg(const Op *op);
