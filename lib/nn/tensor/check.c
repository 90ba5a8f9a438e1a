/* Checks of values at run time, for the parts of the vocabulary that are written in the language.
 */
#include "tensor/check.h"
#include "nn/family.h"

/* The input, once the run has found that the condition holds for each element. */
static Object checked(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input"), *condition = arg_tensor(a, "condition");
    Place place = g->place;
    Callee callee = {arg_string(a, "requirement"), place.callee ? place.callee->module : NULL};
    g->place.callee = arena_copy(a->arena, &callee, sizeof callee);
    Value *holds = graph_apply(g, &op_check, NULL, VALUES(condition));
    g->place = place;
    return give(a, graph_where(g, holds, x, graph_full_like(g, x, 0)));
}

static const Native functions[] = {{"_checked(input, condition, requirement)", checked}, {0}};

const Table check_tables[] = {{IN_TORCH, functions}, {0}};
