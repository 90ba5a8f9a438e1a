/* Conditions on data, which a run checks. */
#include "tensor/ops/check.h"

#include "graph/ops.h"

Value *graph_checked(Graph *g, Value *x, Value *condition, const char *requirement)
{
    CheckAttributes check = {text_copy(g->arena, requirement)};
    Value *holds = graph_apply(g, &op_check, &check, VALUES(condition));
    return graph_where(g, holds, x, graph_full_like(g, x, 0));
}

Value *graph_checked_indices(Graph *g, Value *indices, Dim size)
{
    return graph_index_select(g, graph_arange(g, size), 0, indices);
}
