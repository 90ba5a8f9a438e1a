/* The list of ops, which the build makes of each `const Op op_NAME` that it finds. */
#include "graph/catalog.h"

#include "op_list.h"
#include "tensor/custom.h"

#define X(name) extern const Op op_##name;
OPS(X)
#undef X

#define X(name) &op_##name,
const Op *const all_ops[] = {OPS(X) NULL};
#undef X

const Op *op_find(const char *name)
{
    const Op *const *op = all_ops;
    while (*op && !text_equal((*op)->name, name))
        op++;
    const CustomOp *custom = *op ? NULL : custom_named(name);
    return custom ? &custom->op : *op;
}
