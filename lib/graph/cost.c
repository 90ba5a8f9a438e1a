/* Counts the multiply-adds of the ops that are made of products, and the work of any. */
#include "graph/cost.h"

#include "tensor/quantized.h"

#include <math.h>

static double size_of(Dim dim, const Bindings *bindings)
{
    return (double)dim_substitute(dim, bindings).constant;
}

static double count_of(const Value *value, const Bindings *bindings)
{
    return size_of(shape_count(&value->type.shape), bindings);
}

/* The places under its window; 1 if it has none. */
static double window_of(const Node *node)
{
    double places = 1;
    for (const Field *field = node->op->fields; field && field->name; field++) {
        const Ints *sizes = (const void *)((const char *)node->attributes + field->offset);
        bool is_window = field->kind == FIELD_INTS && text_equal(field->name, "size");
        for (int i = 0; is_window && i < sizes->count; i++)
            places *= (double)sizes->items[i];
    }
    return places;
}

static double matmul_products(const Node *node, const Bindings *bindings)
{
    bool paired =
        node->op == &op_lowered_matmul && ((const ProductAttributes *)node->attributes)->paired;
    return count_of(node->outputs[0], bindings) * (paired ? 2 : 1) *
           size_of(value_dim(node->inputs[0], -1), bindings);
}

/* Of a convolution from x to y, or either gradient. It does not look at the weight, which may be
 * packed. */
static double window_products(const Node *node, const Value *x, const Value *y,
                              const Bindings *bindings)
{
    const Field *groups = node->op->fields;
    while (!text_equal(groups->name, "groups"))
        groups++;
    return count_of(y, bindings) * window_of(node) * size_of(value_dim(x, 1), bindings) /
           (double)*(const int64_t *)((const char *)node->attributes + groups->offset);
}

static double conv_products(const Node *node, const Bindings *bindings)
{
    return window_products(node, node->inputs[0], node->outputs[0], bindings);
}

static double conv_input_gradient_products(const Node *node, const Bindings *bindings)
{
    return window_products(node, node->outputs[0], node->inputs[0], bindings);
}

static double conv_weight_gradient_products(const Node *node, const Bindings *bindings)
{
    return window_products(node, node->inputs[1], node->inputs[0], bindings);
}

static double attention_products(const Node *node, const Bindings *bindings)
{
    return (count_of(node->inputs[0], bindings) + count_of(node->outputs[0], bindings)) *
           size_of(value_dim(node->inputs[1], -2), bindings);
}

/* The scores again, dq and dk; and the scores' gradient and dv. */
static double attention_gradient_products(const Node *node, const Bindings *bindings)
{
    return (3 * count_of(node->inputs[1], bindings) + 2 * count_of(node->inputs[0], bindings)) *
           size_of(value_dim(node->inputs[2], -2), bindings);
}

/* A weight's, at each step and sample of a sequence [t, n, ...]. */
static double sequence_products(const Value *sequence, const Value *weight,
                                const Bindings *bindings)
{
    return count_of(weight, bindings) *
           size_of(shape_product(&sequence->type.shape, 0, 2), bindings);
}

static double recurrence_products(const Node *node, const Bindings *bindings)
{
    return sequence_products(node->inputs[0], node->inputs[1], bindings) +
           sequence_products(node->inputs[0], node->inputs[2], bindings);
}

static double steps_products(const Node *node, const Bindings *bindings)
{
    return sequence_products(node->inputs[0], node->inputs[3], bindings);
}

static double steps_gradient_products(const Node *node, const Bindings *bindings)
{
    return sequence_products(node->outputs[0], node->inputs[5], bindings);
}

static const struct {
    const Op *op;
    double (*count)(const Node *node, const Bindings *bindings);
} products[] = {
    {&op_matmul, matmul_products},
    {&op_lowered_matmul, matmul_products},
    {&op_integer_matmul, matmul_products},
    {&op_rowwise_matmul, matmul_products},
    {&op_grouped_matmul, matmul_products},
    {&op_conv, conv_products},
    {&op_integer_conv, conv_products},
    {&op_lowered_conv, conv_products},
    {&op_conv_input_gradient, conv_input_gradient_products},
    {&op_lowered_conv_input_gradient, conv_input_gradient_products},
    {&op_conv_weight_gradient, conv_weight_gradient_products},
    {&op_attention, attention_products},
    {&op_attention_gradient, attention_gradient_products},
    {&op_recurrence, recurrence_products},
    {&op_recurrence_steps, steps_products},
    {&op_recurrence_steps_gradient, steps_gradient_products},
};

double node_flops(const Node *node, const Bindings *bindings)
{
    for (int i = 0; i < COUNT_OF(products); i++)
        if (products[i].op == node->op)
            return 2 * products[i].count(node, bindings);
    return 0;
}

/* An empty tensor's other sizes count, since a kernel may loop over them. */
static double extent_of(const Value *value, const Bindings *bindings)
{
    double extent = 1;
    for (int axis = 0; value && axis < value_rank(value); axis++)
        extent *= fmax(size_of(value_dim(value, axis), bindings), 1);
    return extent;
}

double node_work(const Node *node, const Bindings *bindings)
{
    double extent = 1;
    for (int i = 0; i < node->input_count; i++)
        extent = fmax(extent, extent_of(node->inputs[i], bindings));
    for (int i = 0; i < node->output_count; i++)
        extent = fmax(extent, extent_of(node->outputs[i], bindings));
    return fmax(extent * window_of(node), node_flops(node, bindings) / 2);
}
