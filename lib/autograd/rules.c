/* Finds an op's derivative rule: among the families' tables, or in a custom op's own gradient. */
#include "autograd/rules.h"

#include "rule_list.h"
#include "tensor/custom.h"

#define X(name) extern const Rule name##_rules[];
RULE_TABLES(X)
#undef X

#define X(name) name##_rules,
static const Rule *const families[] = {RULE_TABLES(X)};
#undef X

void backward_delegate(const Backward *b, const Op *op, int count, Value *const *inputs)
{
    const Node *node = graph_node(b->g, op, b->node->attributes, count, inputs);
    for (int i = 0; i < node->output_count && i < b->node->input_count; i++)
        b->dx[i] = node->outputs[i];
}

static void backward_custom(const Backward *b)
{
    const Node *node = b->node;
    Value *operands[MAX_LAID_OUT];
    int count = 0;
    for (int i = 0; i < node->input_count; i++)
        operands[count++] = b->in[i];
    for (int i = 0; i < node->output_count; i++)
        operands[count++] = node->outputs[i];
    for (int i = 0; i < node->output_count; i++)
        operands[count++] = b->dy[i];
    backward_delegate(b, &custom_of(node->op)->gradient->op, count, operands);
}

const Rule *rule_for(const Op *op)
{
    static const Rule for_custom = {NULL, backward_custom, MAX_CUSTOM_OUTPUTS};
    const CustomOp *custom = custom_of(op);
    if (custom)
        return custom->gradient ? &for_custom : NULL;
    for (int i = 0; i < COUNT_OF(families); i++)
        for (const Rule *rule = families[i]; rule->op; rule++)
            if (rule->op == op)
                return rule;
    return NULL;
}
