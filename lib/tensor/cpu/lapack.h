/* Linear algebra on one matrix at a time, by the LAPACK inside OpenBLAS. */
#pragma once

#include "tensor/ops/linalg.h"

/* One item of a batch. Matrices are column-major, floats are doubles or pairs of them, and integers
 * are ints. A routine may spoil its inputs. */
typedef struct {
    LinalgAttributes options;
    int m, n, k; /* of the first input */
    int width;   /* the last size of the second input, apart from its pairs */
    void *in[3], *out[3];
    void *work; /* `work_count` numbers, complex if the input is */
    int work_count;
    double *reals; /* as many as those for a complex input, and 2 n at least */
    int *integers; /* 8 (k + 1) */
} Problem;

/* Gives LAPACK's `info`, or a number above 0 for pivots that are out of range. */
typedef int Routine(const Problem *p);

/* It must have succeeded before a routine is called. */
bool lapack_open(Error *error);

/* Each is named for its op. Those that have a result like an input find it there already: the first
 * input, or the second in a solver. */
Routine lapack_lu, lapack_swap_rows, lapack_solve_triangular, lapack_cholesky, lapack_ldl,
    lapack_ldl_solve, lapack_geqrf, lapack_qr, lapack_eigh, lapack_eig, lapack_svd;
