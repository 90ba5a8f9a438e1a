/* Checks of values at run time, for the vocabulary that is written in the model language. */
#include "nn/family.h"

static Object checked(Arguments *a)
{
    Value *x = arg_tensor(a, "input"), *condition = arg_tensor(a, "condition");
    return give(a, graph_checked(a->g, x, condition, arg_string(a, "requirement")));
}

static const Native functions[] = {{"_checked(input, condition, requirement)", checked}, {0}};

const Table check_tables[] = {{IN_TORCH, functions}, {0}};
