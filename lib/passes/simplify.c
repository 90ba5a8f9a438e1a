/* Merges repeated nodes and applies a few exact identities. */
#include "graph/ops.h"
#include "passes/passes.h"

/* Whether `value` is a constant with this one number in it. */
static bool is_number(const Value *value, double number)
{
    return number_in(value) == number;
}

static Value *cube(Graph *g, Value *x)
{
    Value *wide = graph_widen(g, x);
    return graph_cast(g, graph_mul(g, graph_mul(g, wide, wide), wide), x->type.dtype);
}

/* A stack that is only permuted, as that of the gradients of q, k and v is, is better built of
 * permuted parts: they then land where a following reshape needs them. NULL for any other node, and
 * where the parts would be interleaved element by element. */
static Value *stack_permuted(const Rewrite *rewrite, const Node *node, const Value *input)
{
    const Node *concat = value_made_by(input, &op_concat);
    if (!concat || rewrite->uses[node->inputs[0]->id] > 1)
        return NULL;
    Ints order = ((const PermuteAttributes *)node->attributes)->order;
    int from = (int)((const AxisAttributes *)concat->attributes)->axis, to = 0;
    while (order.items[to] != from)
        to++;
    if (to == order.count - 1 || !dim_is(value_dim(concat->inputs[0], from), 1))
        return NULL;
    Graph *g = rewrite->target;
    Value **parts = NEW_ARRAY(g->arena, Value *, concat->input_count);
    for (int i = 0; i < concat->input_count; i++)
        parts[i] = graph_permute(g, concat->inputs[i], order);
    return graph_concat(g, to, concat->input_count, parts);
}

/* Whether where(in...) gives x, or a positive number that it reaches: that is their minimum. */
static bool is_cap(Value *const *in)
{
    const Node *test = value_mapped_by(in[0], SCALAR_LESS);
    test = test ? test : value_mapped_by(in[0], SCALAR_LESS_EQUAL);
    double cap = number_in(in[1]);
    return test && cap > 0 && is_number(test->inputs[0], cap) && test->inputs[1] == in[2];
}

/* A cheaper way to the same result; or NULL. */
static Value *shortcut(Graph *g, const Node *node, Value *const *in)
{
    if (node->op == &op_detach ||
        (node->op == &op_expand && shape_equal(&in[0]->type.shape, &node->outputs[0]->type.shape)))
        return in[0];
    if (node->op == &op_index_select && value_made_by(in[0], &op_cast) &&
        in[0]->node->inputs[0]->slot)
        return graph_cast(
            g, graph_apply(g, node->op, node->attributes, VALUES(in[0]->node->inputs[0], in[1])),
            in[0]->type.dtype);
    if (node->op != &op_elementwise)
        return NULL;
    Scalar function = ((const ElementwiseAttributes *)node->attributes)->function;
    bool scales = function == SCALAR_MUL || function == SCALAR_DIV || function == SCALAR_POW;
    if (scales && is_number(in[1], 1))
        return in[0];
    if (function == SCALAR_MUL && is_number(in[0], 1))
        return in[1];
    if (function == SCALAR_WHERE && is_cap(in))
        return graph_binary(g, SCALAR_MINIMUM, in[2], in[1]);
    if (function != SCALAR_POW)
        return NULL;
    if (is_number(in[1], 2))
        return graph_mul(g, in[0], in[0]);
    if (is_number(in[1], 3))
        return cube(g, in[0]);
    if (is_number(in[1], 0.5) || is_number(in[1], -0.5))
        return graph_unary(g, is_number(in[1], 0.5) ? SCALAR_SQRT : SCALAR_RSQRT, in[0]);
    return NULL;
}

/* Bytes that two nodes share just when they compute the same. */
static Text signature(Arena *arena, const Node *node, Value *const *inputs)
{
    Text key = {.arena = arena};
    text_append_bytes(&key, &node->op, sizeof(Op *));
    for (int i = 0; i < node->input_count; i++) {
        const Value *input = inputs[i];
        bool number = input && input->kind == VALUE_CONSTANT && !value_rank(input);
        int id = !input ? -1 : number ? -2 - (int)input->type.dtype : input->id;
        text_append_bytes(&key, &id, sizeof id);
        if (number)
            text_append_bytes(&key, input->constant->data, tensor_bytes(input->constant));
    }
    op_print_attributes(&key, node->op, node->attributes);
    return key;
}

static void simplify_node(Rewrite *rewrite, const Node *node)
{
    Map *seen = rewrite->state;
    Value **inputs = rewrite_inputs(rewrite, node);
    Graph *g = rewrite->target;
    Value *result = node->op == &op_permute ? stack_permuted(rewrite, node, inputs[0])
                                            : shortcut(g, node, inputs);
    if (result) {
        rewrite_replace(rewrite, node->outputs[0], result);
        return;
    }
    Text key = signature(seen->arena, node, inputs);
    const Node *twin = map_get_bytes(seen, key.data, key.length);
    if (twin)
        rewrite_replace_node(rewrite, node, twin);
    else
        map_put_bytes(seen, key.data, key.length, (void *)rewrite_apply(rewrite, node, inputs));
}

Graph *pass_simplify(Arena *arena, const Graph *source, Error *error)
{
    return graph_rewrite(arena, source, simplify_node, &(Map){.arena = arena}, error);
}
