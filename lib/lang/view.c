/* Keeps views and their bases in step. */
#include "lang/box.h"

#include "graph/view.h"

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
    if (declared == SHARES_BY_INDEX)
        return SHARES_AS_VIEW;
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
            *item.box->view =
                (View){base, base->reshapes, *call, is_many ? i : -1, in->stage.trace};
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

Box *view_base(const View *view)
{
    Box *base = view->base;
    while (base->reshapes != view->base_reshapes)
        base = base->former;
    return base;
}

Value *view_write_back(Interpreter *in, const View *view, Value *value)
{
    Graph *g = in->stage.g;
    Value *base = graph_view_base(g, box_read(in, view_base(view)));
    Value *part = view_remake(in, view, base);
    int first_node = g->nodes.count;
    value = graph_overwrite_view(g, base, part, value);
    spend(in, (int64_t)(g->nodes.count - first_node) * STEPS_PER_NODE);
    return value;
}

Object box_become_view(Interpreter *in, Object tensor, Object view)
{
    Box *box = tensor.box;
    if (failed(in->error))
        return tensor;
    if (box->is_state || box->slot || box->name || box->trace != in->stage.trace)
        return interpreter_fail(in, "the shape of a module's tensor cannot change in place; call "
                                    "the method without its underscore");
    Box *former = arena_copy(in->arena, box, sizeof *box);
    if (!former->view)
        former->root = former;
    *box = *view.box;
    box->root = former->root;
    box->former = former;
    box->reshapes = former->reshapes + 1;
    spend(in, box->reshapes);
    return tensor;
}
