/* The ops that move elements, or pick them by index. */
#include "graph/traits.h"

static int permuted_axis(const Node *node, int input, int axis)
{
    return (int)((const PermuteAttributes *)node->attributes)->order.items[axis];
}

static int reshaped_axis(const Node *node, int input, int axis)
{
    const Shape *from = &node->inputs[input]->type.shape, *to = &node->outputs[0]->type.shape;
    for (int i = 0; i < from->rank; i++)
        if (dim_equal(from->dims[i], to->dims[axis]) &&
            dim_equal(shape_product(from, 0, i), shape_product(to, 0, axis)))
            return i;
    return WHOLE;
}

static int unsliced_axis(const Node *node, int input, int axis)
{
    return axis == ((const SliceAttributes *)node->attributes)->axis ? WHOLE : axis;
}

static int unjoined_axis(const Node *node, int input, int axis)
{
    return axis == ((const AxisAttributes *)node->attributes)->axis ? WHOLE : axis;
}

static int selected_axis(const Node *node, int input, int axis)
{
    int first = (int)((const AxisAttributes *)node->attributes)->axis;
    int end = first + value_rank(node->inputs[1]);
    if (axis >= first && axis < end)
        return input == 1 ? axis - first : WHOLE;
    return input == 1 ? WHOLE : axis < first ? axis : axis - end + first + 1;
}

const Traits shape_traits[] = {
    {&op_permute, permuted_axis}, {&op_reshape, reshaped_axis},      {&op_slice, unsliced_axis},
    {&op_concat, unjoined_axis},  {&op_index_select, selected_axis}, {0},
};
