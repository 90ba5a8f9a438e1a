/* What stands in for the parts of the library that libtch-mobile goes without. */
#include "graph/complex_rules.h"
#include "tensor/cpu/cpu.h"
#include "tensor/custom.h"

#include <string.h>

/* Float64 products are left to the plain kernels. */
const Kernel *blas_matmul_kernel(void)
{
    return NULL;
}

const Kernel collective_kernels[] = {{0}};
const Kernel fourier_kernels[] = {{0}};
const Kernel linalg_kernels[] = {{0}};

/* Bytecode holds complex arithmetic spelt out already, so only views and copies are left. */
Value *complex_spelling(Graph *g, const Node *node)
{
    bool is_copy = node->op == &op_cast && node->inputs[0] &&
                   node->inputs[0]->type.dtype == ((const CastAttributes *)node->attributes)->dtype;
    if (op_only_moves(node->op) || is_copy)
        return NULL;
    return graph_fail(g, "%s does not take complex numbers", node->op->name);
}

const CustomOp *custom_named(const char *name)
{
    return NULL;
}

const CustomOp *custom_of(const Op *op)
{
    return NULL;
}

bool custom_check_stored(const char *name, int64_t version, Error *error)
{
    return !strstr(name, "::") ||
           fail(error, "it needs the custom op '%.128s', and libtch-mobile has none; use libtch",
                name);
}
