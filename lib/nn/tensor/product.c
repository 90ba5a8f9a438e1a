/* Matrix products. */
#include "nn/family.h"

static Object matmul(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, graph_matmul(a->g, x, arg_tensor(a, "other")));
}

/* The operands of a product that does not broadcast. The second has its own name in each. */
typedef struct {
    int rank;
    const char *other;
    int other_rank;
} Operands;

static void read_operands(Arguments *a, Value **x, Value **other)
{
    const Operands *operands = a->row->data;
    *x = arg_tensor(a, "input");
    *other = arg_tensor(a, operands->other);
    if (value_rank(*x) != operands->rank || value_rank(*other) != operands->other_rank)
        refuse(a, "%s expects tensors of %d and %d dimensions but gets %s and %s", a->name,
               operands->rank, operands->other_rank, value_shape_text(a->g, *x),
               value_shape_text(a->g, *other));
}

static Object inner(Arguments *a)
{
    Value *x, *other;
    read_operands(a, &x, &other);
    return give(a, graph_matmul(a->g, x, other));
}

static Object outer(Arguments *a)
{
    Value *x, *other;
    read_operands(a, &x, &other);
    return give(a, graph_mul(a->g, graph_unsqueeze(a->g, x, 1), other));
}

static const Native operators[] = {{"__matmul__(input, other)", matmul}, {0}};

static const Native functions[] = {
    {"matmul(input, other)", matmul},
    {"dot(input, tensor)", inner, .data = &(const Operands){1, "tensor", 1}},
    {"mv(input, vec)", inner, .data = &(const Operands){2, "vec", 1}},
    {"mm(input, mat2)", inner, .data = &(const Operands){2, "mat2", 2}},
    {"bmm(input, mat2)", inner, .data = &(const Operands){3, "mat2", 3}},
    {"outer(input, vec2)", outer, .data = &(const Operands){1, "vec2", 1}},
    {0},
};

const Table product_tables[] = {{IN_TENSOR, operators}, {IN_TORCH_AND_TENSOR, functions}, {0}};
