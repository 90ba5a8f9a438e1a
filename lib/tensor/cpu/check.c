/* The kernel that stops a run at the first element for which a condition does not hold. */
#include "tensor/ops/check.h"

#include "tensor/cpu/cpu.h"
#include "tensor/cpu/kept.h"

#include <string.h>

static void run_check(const Call *call)
{
    const Tensor *holds = call->inputs;
    memset(call->outputs->data, true, tensor_bytes(holds));
    const char *fault = memchr(holds->data, false, tensor_bytes(holds));
    if (!fault)
        return;
    const char *requirement = ((const CheckAttributes *)call->attributes)->requirement;
    IndexText index = index_text(holds->rank, holds->sizes, fault - (const char *)holds->data);
    if (holds->rank)
        fail(call->error, "%s, but is not at index [%s]", requirement, index.text);
    else
        fail(call->error, "%s, but is not", requirement);
}

const Kernel check_kernels[] = {
    {KERNEL(check, run_check), NULL, {LAYOUT_CONTIGUOUS}, {LAYOUT_CONTIGUOUS}},
    {0},
};
