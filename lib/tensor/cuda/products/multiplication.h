/* A matmul that is planned once and run often, for any kernel to use. */
#pragma once

#include "tensor/cuda/gpu.h"

/* result = a b + bias + residual, where a and b are op_matmul's and have any strides. The others
 * are contiguous, and the two addends may be absent. */
typedef enum {
    OPERAND_A,
    OPERAND_B,
    OPERAND_BIAS,
    OPERAND_RESIDUAL,
    OPERAND_RESULT,
    OPERAND_COUNT,
} Operand;

typedef struct Multiplication Multiplication;

/* Absent tensors have rank -1, and the result is not empty. Each `data` must be no better aligned
 * than the addresses that will take its place. */
Multiplication *multiplication_plan(const Call *call, Arena *arena,
                                    const Tensor tensors[OPERAND_COUNT]);
size_t multiplication_workspace(const Multiplication *plan);
/* An absent operand is NULL, and `workspace` is a multiple of QUEUE_ALIGNMENT. */
void multiplication_run(const Call *call, const Multiplication *plan,
                        void *const data[OPERAND_COUNT], void *workspace);
