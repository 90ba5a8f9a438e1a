/* The arithmetic of symbolic strides. */
#include "passes/strides.h"

#include <math.h>

/* A likely value, for choosing an order. Any choice is correct, so this need not be exact. */
static double estimate(Dim dim)
{
    DimParts parts = dim_split(dim);
    if (parts.kind == DIM_NUMBER || parts.kind == DIM_SYMBOL)
        return parts.kind == DIM_NUMBER ? (double)dim.constant : 1000;
    double a = estimate(parts.left), b = estimate(parts.right);
    return parts.kind == DIM_ADD         ? a + b
           : parts.kind == DIM_MUL       ? a * b
           : parts.kind == DIM_FLOOR_DIV ? a / b
           : parts.kind == DIM_MIN       ? fmin(a, b)
                                         : fmax(a, b);
}

/* Sorts the first `count` axes by falling stride. Those that have no stride to go by stay put. */
static void sort_axes(Ints *order, int count, const Value *model, const Placement *placement)
{
    double strides[MAX_RANK];
    for (int axis = 0; axis < count; axis++)
        strides[axis] =
            dim_is(value_dim(model, axis), 1) ? 0 : fabs(estimate(placement->strides[axis]));
    int64_t *axes = order->items;
    for (int i = 0; i < count; i++) {
        for (int j = i + 1; j < count && strides[axes[i]] > 0; j++) {
            int64_t axis = axes[j];
            if (strides[axis] > strides[axes[i]]) {
                axes[j] = axes[i];
                axes[i] = axis;
            }
        }
    }
}

Ints layout_order(Layout layout, int rank, const Value *model, const Placement *model_placement)
{
    int innermost = layout == LAYOUT_CHANNELS_LAST ? 1 : layout == LAYOUT_FILTERS_LAST ? 0 : rank;
    Ints order = {0};
    for (int axis = 0; axis < rank; axis++)
        if (axis != innermost)
            order.items[order.count++] = axis;
    if (innermost < rank)
        order.items[order.count++] = innermost;
    if (model && (layout == LAYOUT_ANY || layout == LAYOUT_ROWS))
        sort_axes(&order, rank - (layout == LAYOUT_ROWS), model, model_placement);
    return order;
}

Placement place_densely(const Value *value, Ints order)
{
    Placement placement = {.base = value};
    Dim stride = dim_of(1);
    for (int i = order.count - 1; i >= 0; i--) {
        placement.strides[order.items[i]] = stride;
        stride = dim_mul(stride, value_dim(value, (int)order.items[i]));
    }
    return placement;
}

/* Splits the old axes into runs that are each evenly spaced, and deals the new axes out to them. */
static bool place_reshape(const Shape *from, const Dim *strides, const Shape *to, Dim *result)
{
    int axis = from->rank - 1, next = to->rank - 1;
    while (axis >= 0) {
        Dim step = strides[axis], length = dim_of(1), dealt = dim_of(1);
        for (; axis >= 0; axis--) {
            if (dim_is(length, 1))
                step = strides[axis];
            else if (!dim_is(from->dims[axis], 1) &&
                     !dim_equal(strides[axis], dim_mul(step, length)))
                break;
            length = dim_mul(length, from->dims[axis]);
        }
        /* The outermost run takes all that remain: the counts are checked when they are bound. */
        for (; next >= 0 && (axis < 0 || !dim_equal(dealt, length)); next--) {
            result[next] = dim_mul(step, dealt);
            dealt = dim_mul(dealt, to->dims[next]);
        }
        if (axis >= 0 && !dim_equal(dealt, length))
            return false;
    }
    return true;
}

bool place_view(const Node *view, const Placement *input, Placement *result)
{
    const Shape *from = &view->inputs[0]->type.shape, *to = &view->outputs[0]->type.shape;
    *result = *input;
    if (view->op == &op_reshape)
        return place_reshape(from, input->strides, to, result->strides);
    if (view->op == &op_slice) {
        const SliceAttributes *slice = view->attributes;
        Dim stride = input->strides[slice->axis];
        result->offset = dim_add(input->offset, dim_mul(slice->start, stride));
        if (!dim_is(slice->length, 1))
            result->strides[slice->axis] = dim_mul(stride, dim_of(slice->step));
    }
    for (int axis = 0; axis < to->rank; axis++) {
        if (view->op == &op_permute)
            result->strides[axis] =
                input->strides[((const PermuteAttributes *)view->attributes)->order.items[axis]];
        if (view->op == &op_expand && dim_is(from->dims[axis], 1))
            result->strides[axis] = dim_of(0);
    }
    return true;
}

static bool same_strides(const Value *value, const Placement *a, const Placement *b)
{
    for (int axis = 0; axis < value_rank(value); axis++)
        if (!dim_is(value_dim(value, axis), 1) && !dim_equal(a->strides[axis], b->strides[axis]))
            return false;
    return true;
}

bool placement_suits(const Value *value, const Placement *placement, Layout layout)
{
    int rank = value_rank(value);
    if (layout == LAYOUT_ANY)
        return true;
    if (layout == LAYOUT_ROWS)
        return dim_is(value_dim(value, -1), 1) || dim_is(placement->strides[rank - 1], 1);
    Placement dense = place_densely(value, layout_order(layout, rank, NULL, NULL));
    return same_strides(value, placement, &dense);
}

bool placements_match(const Value *a, const Placement *at_a, const Value *b, const Placement *at_b)
{
    return shape_equal(&a->type.shape, &b->type.shape) && dim_equal(at_a->offset, at_b->offset) &&
           same_strides(a, at_a, at_b);
}
