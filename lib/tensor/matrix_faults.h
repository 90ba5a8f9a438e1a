/* What every device says of a matrix that it cannot factor or solve with. */
#pragma once

#include "tensor/device.h"
#include "tensor/ops/check.h"

#define MATRIX_SINGULAR \
    "is singular; add a little to its diagonal, or use torch.linalg.lstsq or pinv"
#define MATRIX_INDEFINITE "is not positive-definite; add a little to its diagonal"
#define MATRIX_STRAY "has a pivot that is out of range; give the pivots of its factorisation"
#define MATRIX_ENDLESS \
    "is too ill-conditioned for the algorithm to converge; add a little to its diagonal"
#define MATRIX_NOT_FINITE "holds a NaN or an infinity; mend what computes it"

/* Names this item of the first input, whose batch has `batch_rank` axes, and says `fault` of it. */
static inline void fail_matrix(const Call *call, int batch_rank, int64_t item, const char *fault)
{
    IndexText index = index_text(batch_rank, call->inputs->sizes, item);
    fail(call->error, "the matrix%s%s %s", batch_rank ? " at batch index " : "", index.text, fault);
}
