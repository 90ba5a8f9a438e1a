/* Keeps views and their bases in step. */
#include "lang/box.h"

#include "graph/ops.h"

void box_join_twins(Box *twin, const Box *other)
{
    twin->memory = other->memory;
    twin->changes = other->memory->changes;
}

static bool is_view_op(const Op *op)
{
    return op->is_view || op == &op_detach;
}

/* What the nodes that a call made say about its result. */
static Sharing observed_sharing(const Interpreter *in, const Box *base, Sharing declared,
                                int first_node)
{
    const Graph *g = in->stage.g;
    bool detaches = false;
    for (int i = first_node; i < g->nodes.count; i++) {
        const Op *op = g->nodes.items[i]->op;
        if (!is_view_op(op))
            return SHARES_NOTHING;
        detaches |= op == &op_detach;
    }
    /* A change behind autograd's back to a value that has a gradient has no exact equivalent. */
    if (detaches && base->root->trace != CONSTRUCTING)
        return SHARES_PERHAPS;
    /* Parameters and buffers are contiguous, so reshaping one never copies. */
    return base->kind == SLOT_CONSTANT ? declared : SHARES_AS_VIEW;
}

void views_adopt(Interpreter *in, const Arguments *call, Sharing sharing, int first_node,
                 Object result)
{
    if (failed(in->error) || call->values[0].kind != OBJECT_TENSOR)
        return;
    Box *base = call->values[0].box;
    sharing = observed_sharing(in, base, sharing, first_node);
    bool is_many = object_is_sequence(result);
    for (int i = 0; i < (is_many ? result.sequence->count : 1); i++) {
        Object item = is_many ? result.sequence->items[i] : result;
        if (item.kind != OBJECT_TENSOR || item.box == base || sharing == SHARES_NOTHING)
            continue;
        box_join_twins(item.box, base);
        if (sharing == SHARES_AS_VIEW) {
            item.box->root = base->root;
            item.box->view = NEW(in->arena, View);
            *item.box->view = (View){base, *call, is_many ? i : -1, in->stage.trace};
        }
    }
}

Value *view_remake(Interpreter *in, const View *view, Value *base)
{
    Arguments call = view->call;
    call.values = arena_copy(in->arena, call.values, sizeof(Object) * (size_t)call.count);
    call.values[0] = object_tensor(in, base);
    Object result = call_again(in, &call);
    if (view->item >= 0)
        result = item_get(in, result, object_int(view->item));
    return object_as_tensor(in, result, "a view");
}

/* ---- Undoing one view op: its input, once its output is overwritten with `part` ---- */

static Value *replace_run(Graph *g, Value *whole, Value *part, const SliceAttributes *slice)
{
    Dim end = dim_add(slice->start, slice->length);
    Dim after = dim_sub(value_dim(whole, (int)slice->axis), end);
    Value *parts[3];
    int count = 0;
    if (!dim_is(slice->start, 0))
        parts[count++] = graph_narrow(g, whole, slice->axis, dim_of(0), slice->start);
    parts[count++] = part;
    if (!dim_is(after, 0))
        parts[count++] = graph_narrow(g, whole, slice->axis, end, after);
    return graph_concat(g, slice->axis, count, parts);
}

/* Position p takes part[(p - start) / step] where that is whole and in range, and else keeps its
 * element. Both come from one gather over the two joined. */
static Value *replace_strided(Graph *g, Value *whole, Value *part, const SliceAttributes *slice)
{
    Dim size = value_dim(whole, (int)slice->axis);
    Value *position = graph_arange(g, size), *step = graph_integer(g, slice->step);
    Value *offset = graph_sub(g, position, graph_size(g, slice->start));
    Value *index = graph_binary(g, SCALAR_FLOOR_DIV, offset, step);
    Value *is_whole = graph_binary(g, SCALAR_EQUAL, graph_mul(g, index, step), offset);
    Value *in_range = graph_binary(g, SCALAR_AND, graph_less(g, graph_integer(g, -1), index),
                                   graph_less(g, index, graph_size(g, slice->length)));
    Value *source = graph_where(g, graph_binary(g, SCALAR_AND, is_whole, in_range),
                                graph_add(g, index, graph_size(g, size)), position);
    return graph_index_select(g, graph_concat(g, slice->axis, VALUES(whole, part)), slice->axis,
                              source);
}

static Value *undo_view(Graph *g, const Node *node, Value *part)
{
    Value *whole = node->inputs[0];
    if (node->op == &op_detach)
        return graph_detach(g, part);
    if (node->op == &op_slice) {
        const SliceAttributes *slice = node->attributes;
        return (slice->step == 1 ? replace_run : replace_strided)(g, whole, part, slice);
    }
    if (node->op == &op_permute) {
        const Ints *order = &((const PermuteAttributes *)node->attributes)->order;
        Ints inverse = {order->count};
        for (int axis = 0; axis < order->count; axis++)
            inverse.items[order->items[axis]] = axis;
        return graph_permute(g, part, inverse);
    }
    if (!dim_equal(shape_count(&whole->type.shape), shape_count(&part->type.shape)) &&
        node->op == &op_expand)
        return graph_fail(g, "an expanded tensor cannot change in place, as its elements share "
                             "memory; clone() it first");
    return graph_reshape(g, part, whole->type.shape);
}

Value *view_write_back(Interpreter *in, const View *view, Value *value)
{
    Graph *g = in->stage.g;
    Value *base = box_read(in, view->base);
    /* A fresh node under the view, so that the builder cannot merge the view's ops with older ones.
     */
    Value *bottom = graph_apply(g, &op_cast, &(CastAttributes){base->type.dtype}, VALUES(base));
    Value *part = view_remake(in, view, bottom);
    while (part != bottom && spend(in, STEPS_PER_NODE)) {
        if (part->kind != VALUE_RESULT || !is_view_op(part->node->op))
            return graph_fail(g, "this view cannot change in place; change a clone()");
        value = undo_view(g, part->node, value);
        part = part->node->inputs[0];
    }
    return value;
}
