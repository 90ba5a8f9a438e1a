/* Writes through a view by undoing its ops, from the last to the first. */
#include "graph/view.h"

#include "graph/complex.h"
#include "graph/ops.h"
#include "tensor/ops/complex.h"

Value *graph_view_base(Graph *g, Value *x)
{
    return graph_apply(g, &op_cast, &(CastAttributes){x->type.dtype}, VALUES(x));
}

/* ---- Undoing one op: its input, once its output is overwritten with `part` ---- */

static Value *undo_slice(Graph *g, const Node *node, Value *part)
{
    const SliceAttributes *slice = node->attributes;
    Value *whole = node->inputs[0];
    if (slice->step != 1)
        return graph_index_put(g, whole, slice->axis, graph_slice_positions(g, *slice), part);
    Dim end = dim_add(slice->start, slice->length);
    Dim after = dim_sub(value_dim(whole, (int)slice->axis), end);
    Value *parts[3];
    int count = 0;
    if (!dim_is(slice->start, 0))
        parts[count++] = graph_narrow(g, whole, slice->axis, dim_of(0), slice->start);
    parts[count++] = part;
    if (!dim_is(after, 0))
        parts[count++] = graph_narrow(g, whole, slice->axis, end, after);
    /* The reshape only restores the spelling of a free size. */
    return graph_reshape(g, graph_concat(g, slice->axis, count, parts), whole->type.shape);
}

static Value *undo_permute(Graph *g, const Node *node, Value *part)
{
    return graph_unpermute(g, part, ((const PermuteAttributes *)node->attributes)->order);
}

static Value *undo_reshape(Graph *g, const Node *node, Value *part)
{
    return graph_reshape(g, part, node->inputs[0]->type.shape);
}

static Value *undo_expand(Graph *g, const Node *node, Value *part)
{
    if (!dim_equal(shape_count(&node->inputs[0]->type.shape), shape_count(&part->type.shape)))
        return graph_fail(g, "an expanded tensor cannot change in place, as its elements share "
                             "memory; clone() it first");
    return undo_reshape(g, node, part);
}

static Value *undo_index_select(Graph *g, const Node *node, Value *part)
{
    return graph_apply(g, &op_index_put, node->attributes,
                       VALUES(node->inputs[0], node->inputs[1], part));
}

static Value *undo_detach(Graph *g, const Node *node, Value *part)
{
    return graph_detach(g, part);
}

static Value *undo_view_as(Graph *g, const Node *node, Value *part)
{
    return (value_is_complex(part) ? graph_view_as_real : graph_view_as_complex)(g, part);
}

static Value *undo(Graph *g, const Value *view, Value *part)
{
    static const struct {
        const Op *op;
        Value *(*undo)(Graph *g, const Node *node, Value *part);
    } inverses[] = {
        {&op_slice, undo_slice},          {&op_permute, undo_permute},
        {&op_reshape, undo_reshape},      {&op_expand, undo_expand},
        {&op_detach, undo_detach},        {&op_index_select, undo_index_select},
        {&op_view_as_real, undo_view_as}, {&op_view_as_complex, undo_view_as},
    };
    for (int i = 0; i < COUNT_OF(inverses); i++)
        if (value_made_by(view, inverses[i].op))
            return inverses[i].undo(g, view->node, part);
    return graph_fail(g, "this view cannot change in place; change a clone()");
}

Value *graph_overwrite_view(Graph *g, const Value *base, Value *view, Value *part)
{
    part = graph_expand(g, graph_cast(g, part, view->type.dtype), view->type.shape);
    for (; view != base; view = view->node->inputs[0]) {
        part = undo(g, view, part);
        if (failed(g->error))
            break;
    }
    return part;
}
