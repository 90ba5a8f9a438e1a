/* The history of the stored ops. A row stays for as long as files of its version are to be read. */
#include "io/bytecode/bytecode_history.h"

#include "tensor/ops/rule.h"

const Addition op_additions[] = {
    {"check", 2, .field = "requirement", .fallback = &(const char *){"an argument must be valid"}},
    {"conv", 2, .field = "exact"},
    {0},
};

/* The max pools shared the fields of the average, one of which meant nothing to them. */
typedef struct {
    Window window;
    bool ceil_mode, count_include_pad;
} Pool1;

#define POOL_1                                                             \
    ATTRIBUTES(Pool1, WINDOW_FIELDS(Pool1), FIELD(Pool1, ceil_mode, BOOL), \
               FIELD(Pool1, count_include_pad, BOOL))

static void upgrade_max_pool_1(Graph *g, const Node *old, Values *outputs)
{
    const Pool1 *was = old->attributes;
    const Op *op = text_equal(old->op->name, "max_pool") ? &op_max_pool : &op_max_pool_indices;
    PoolAttributes pool = {was->window, was->ceil_mode};
    LIST_PUSH(g->arena, outputs, graph_apply(g, op, &pool, 1, old->inputs));
}

const FormerOp former_ops[] = {
    {{"max_pool", .version = 1, INPUTS(1, 1), POOL_1}, upgrade_max_pool_1},
    {{"max_pool_indices", .version = 1, INPUTS(1, 1), POOL_1}, upgrade_max_pool_1},
    {{0}},
};
