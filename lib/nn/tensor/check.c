/* Checks of values at run time, for the vocabulary in C and that in the model language. */
#include "nn/tensor/check.h"

#include "nn/family.h"
#include "tensor/check.h"

Value *checked_by(Arguments *a, Value *x, Value *condition, const char *requirement)
{
    Graph *g = a->g;
    Place place = g->place;
    Callee callee = {requirement, place.callee ? place.callee->module : NULL};
    g->place.callee = arena_copy(a->arena, &callee, sizeof callee);
    Value *holds = graph_apply(g, &op_check, NULL, VALUES(condition));
    g->place = place;
    return graph_where(g, holds, x, graph_full_like(g, x, 0));
}

static Object checked(Arguments *a)
{
    Value *x = arg_tensor(a, "input"), *condition = arg_tensor(a, "condition");
    return give(a, checked_by(a, x, condition, arg_string(a, "requirement")));
}

static const Native functions[] = {{"_checked(input, condition, requirement)", checked}, {0}};

const Table check_tables[] = {{IN_TORCH, functions}, {0}};
