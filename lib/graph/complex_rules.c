/* The rule by which each op on complex values is spelt on their parts. */
#include "graph/complex_rules.h"

typedef Value *Part(Graph *g, Value *z);

Value *complex_refuse(Graph *g, const char *name)
{
    return graph_fail(g, "%s does not take complex numbers; give it .real, .imag or .abs()",
                      g->place.callee ? g->place.callee->name : name);
}

static Value *spell_elementwise(Graph *g, const Node *node)
{
    Scalar function = ((const ElementwiseAttributes *)node->attributes)->function;
    if (node->input_count != scalar_arity(function))
        return complex_refuse(g, scalar_names[function]);
    return complex_map(g, function, node->inputs);
}

static Value *spell_cast(Graph *g, const Node *node)
{
    DType dtype = ((const CastAttributes *)node->attributes)->dtype;
    Value *z = node->inputs[0];
    if (dtype == z->type.dtype) /* a copy */
        return NULL;
    if (dtype == DTYPE_BOOL)
        return graph_binary(g, SCALAR_OR, graph_real(g, z), graph_imag(g, z));
    if (!dtype_is_complex(dtype))
        return complex_refuse(g, "a cast to real numbers");
    Value *real = graph_cast(g, graph_real(g, z), dtype_real(dtype));
    return graph_complex(g, real, graph_cast(g, graph_imag(g, z), dtype_real(dtype)));
}

/* The op on one part of each complex input. */
static Value *apply_to_part(Graph *g, const Node *node, Part *part)
{
    Value **inputs = NEW_ARRAY(g->arena, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
        Value *x = node->inputs[i];
        inputs[i] = x && value_is_complex(x) ? part(g, x) : x;
    }
    return graph_apply(g, node->op, node->attributes, node->input_count, inputs);
}

static Value *spell_linear(Graph *g, const Node *node)
{
    Value *real = apply_to_part(g, node, graph_real);
    return graph_complex(g, real, apply_to_part(g, node, graph_imag));
}

/* (a + bi)(c + di) = ac - bd + (ad + bc)i. A third input is a bias. */
static Value *spell_bilinear(Graph *g, const Node *node)
{
    Part *const parts[] = {graph_real, graph_imag};
    Value *terms[2][2], *bias = node->input_count > 2 ? node->inputs[2] : NULL;
    for (int i = 0; i < 2; i++) {
        for (int j = 0; j < 2; j++) {
            Value *inputs[3] = {parts[i](g, node->inputs[0])};
            inputs[1] = parts[j](g, node->inputs[1]);
            inputs[2] = bias && i == 0 ? parts[j](g, bias) : NULL;
            terms[i][j] = graph_apply(g, node->op, node->attributes, bias ? 3 : 2, inputs);
        }
    }
    Value *real = graph_sub(g, terms[0][0], terms[1][1]);
    return graph_complex(g, real, graph_add(g, terms[0][1], terms[1][0]));
}

/* Multiplies the halves of the axis until one position is left. */
static Value *product_along(Graph *g, Value *z, int axis)
{
    if (!dim_is_known(value_dim(z, axis)))
        return graph_fail(g, "a product of complex numbers cannot run along a free dimension");
    for (int64_t size = value_dim(z, axis).constant, half; size != 1; size = half) {
        half = max_i64(ceil_div(size, 2), 1);
        z = graph_pad(g, z, axis, dim_of(0), dim_of(2 * half - size), 1);
        Value *first = graph_narrow(g, z, axis, dim_of(0), dim_of(half));
        z = graph_mul(g, first, graph_narrow(g, z, axis, dim_of(half), dim_of(half)));
    }
    return z;
}

static Value *spell_reduce(Graph *g, const Node *node)
{
    const ReduceAttributes *reduce = node->attributes;
    if (reduce->function == SCALAR_ADD)
        return spell_linear(g, node);
    if (reduce->function != SCALAR_MUL)
        return complex_refuse(g, scalar_names[reduce->function]);
    Value *z = node->inputs[0];
    for (int i = 0; i < reduce->axes.count; i++)
        z = product_along(g, z, (int)reduce->axes.items[i]);
    return z;
}

static bool is_index_or_condition(const Node *node, int input)
{
    if (node->op == &op_elementwise)
        return input == 0 &&
               ((const ElementwiseAttributes *)node->attributes)->function == SCALAR_WHERE;
    return input == 1 && (node->op == &op_index_add || node->op == &op_index_put);
}

/* The shape rule never sees the node, so this tells whether its inputs are there, in this dtype. */
static bool check_inputs(Graph *g, const Node *node, DType dtype)
{
    for (int i = 0; i < node->input_count; i++) {
        const Value *x = node->inputs[i];
        bool is_bias = node->op == &op_conv && i == 2;
        if (!x && !is_bias)
            graph_fail(g, "%s lacks input %d", node_callee(node).name, i + 1);
        if (x && x->type.dtype != dtype && !is_index_or_condition(node, i))
            graph_fail(g, "%s cannot mix %s with %s; convert with .to(torch.%s)",
                       node_callee(node).name, dtype_names[dtype], dtype_names[x->type.dtype],
                       dtype_names[dtype]);
    }
    return !failed(g->error);
}

Value *complex_spelling(Graph *g, const Node *node)
{
    static const struct {
        const Op *op;
        Value *(*spell)(Graph *g, const Node *node);
    } rules[] = {
        {&op_elementwise, spell_elementwise},
        {&op_reduce, spell_reduce},
        {&op_concat, spell_linear},
        {&op_index_add, spell_linear},
        {&op_index_put, spell_linear},
        {&op_cumsum, spell_linear},
        {&op_matmul, spell_bilinear},
        {&op_conv, spell_bilinear},
        {&op_conv_input_gradient, spell_bilinear},
    };
    const Op *op = node->op;
    if (op == &op_cast)
        return node->inputs[0] ? spell_cast(g, node) : NULL;
    if (op_only_moves(op))
        return NULL;
    DType dtype = DTYPE_COMPLEX64;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && value_is_complex(node->inputs[i]))
            dtype = node->inputs[i]->type.dtype;
    for (int i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].op == op)
            return check_inputs(g, node, dtype) ? rules[i].spell(g, node) : NULL;
    return complex_refuse(g, op->name);
}
