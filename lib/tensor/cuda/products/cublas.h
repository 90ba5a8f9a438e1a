/* Products of matrices by cuBLASLt. */
#pragma once

#include "tensor/cuda/products/matrices.h"
#include "tensor/cuda/products/multiplication.h"

/* A choice of algorithm. It lasts as long as the GPU is open. */
typedef struct CublasPlan CublasPlan;

/* Whether the library can step through the rows, the columns and the first batch axis. */
bool cublas_takes(const Matrices *matrices);

/* For `count` products along the first batch axis. An absent operand has no rows, and each `data`
 * tells only its alignment. The residual and the result are dense. NULL when the library is missing
 * or has no algorithm, or on error. */
const CublasPlan *cublas_plan(const Call *call, DType dtype, int64_t count,
                              const Matrices operands[OPERAND_COUNT]);
size_t cublas_workspace(const CublasPlan *plan);
/* An absent operand is NULL. False, with no error, if the library refuses the algorithm that it
 * suggested; the caller must then work out the result itself. */
bool cublas_run(const Call *call, const CublasPlan *plan, void *const data[OPERAND_COUNT],
                void *workspace);
