/* The shape rule of checks, and the index by which one says where it failed. */
#include "tensor/ops/check.h"

#include "tensor/ops/rule.h"

#include <inttypes.h>
#include <stdio.h>

static bool infer_check(Inference *inference)
{
    const Type *holds = inference->inputs[0];
    return expect_type(inference, holds, "condition", DTYPE_BOOL, holds->shape) &&
           rule_give(inference, DTYPE_BOOL, holds->shape);
}

const Op op_check = {
    "check",
    .version = 2,
    INPUTS(1, 1),
    ATTRIBUTES(CheckAttributes, FIELD(CheckAttributes, requirement, TEXT)),
    .infer = infer_check,
};

IndexText index_text(int rank, const int64_t *sizes, int64_t position)
{
    int64_t index[MAX_RANK];
    for (int axis = rank - 1; axis >= 0; position /= sizes[axis--])
        index[axis] = position % sizes[axis];
    IndexText result = {""};
    size_t length = 0;
    for (int axis = 0; axis < rank; axis++)
        length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%" PRId64,
                                   axis ? ", " : "", index[axis]);
    return result;
}
