/* Keeps views and their bases in step. */
#include "lang/tensors/box.h"

#include "graph/view.h"
#include "tensor/ops/complex.h"

void box_join_twins(Box *twin, const Box *other)
{
    twin->memory = other->memory;
    twin->changes = other->memory->changes;
}

/* An index of no dimensions selects as a number does. */
static bool makes_view(const Node *node)
{
    return node->op->is_view || node->op == &op_view_as_real || node->op == &op_view_as_complex ||
           (node->op == &op_index_select && !value_rank(node->inputs[1]));
}

/* What the nodes that a call made say about one of its results. */
static Sharing observed_sharing(const Box *base, const Value *result, Sharing declared,
                                int first_node)
{
    if (declared == SHARES_BY_INDEX)
        return SHARES_AS_VIEW;
    bool detaches = false;
    for (; result && result->kind == VALUE_RESULT && result->node->id >= first_node;
         result = result->node->inputs[0]) {
        if (!makes_view(result->node))
            return SHARES_NOTHING;
        detaches |= result->node->op == &op_detach;
    }
    /* A change behind autograd's back to a value that has a gradient has no exact equivalent. */
    if (detaches && base->root->trace != CONSTRUCTING)
        return SHARES_PERHAPS;
    /* Parameters and buffers are contiguous, so reshaping one never copies. */
    return base->kind == SLOT_CONSTANT ? declared : SHARES_AS_VIEW;
}

static Object frozen_position(Interpreter *in, Object object)
{
    Value *value = object.kind == OBJECT_TENSOR ? box_read(in, object.box) : NULL;
    return value && !value_rank(value) ? object_tensor(in, value) : object;
}

/* The call with its tensors of no dimensions as they are now, since a view keeps its position when
 * the index that chose it changes. */
static Arguments frozen_call(Interpreter *in, const Arguments *call)
{
    Arguments frozen = call_copy(call);
    for (int i = 1; i < call->count; i++) {
        Object *value = &frozen.values[i];
        *value = frozen_position(in, *value);
        if (value->kind != OBJECT_TUPLE)
            continue;
        *value = object_tuple(in, value->sequence->count, value->sequence->items);
        LIST_EACH (item, value->sequence)
            *item = frozen_position(in, *item);
    }
    return frozen;
}

void views_adopt(Interpreter *in, const Arguments *call, Sharing declared, int first_node,
                 Object result)
{
    if (failed(in->error) || call->values[0].kind != OBJECT_TENSOR)
        return;
    Box *base = call->values[0].box;
    Arguments frozen = frozen_call(in, call);
    bool is_many = object_is_sequence(result);
    for (int i = 0; i < (is_many ? result.sequence->count : 1); i++) {
        Object item = is_many ? result.sequence->items[i] : result;
        if (item.kind != OBJECT_TENSOR || item.box == base)
            continue;
        Sharing sharing = observed_sharing(base, item.box->value, declared, first_node);
        if (sharing == SHARES_NOTHING)
            continue;
        box_join_twins(item.box, base);
        if (sharing == SHARES_AS_VIEW) {
            item.box->root = base->root;
            item.box->view = NEW(in->arena, View);
            *item.box->view =
                (View){base, base->reshapes, frozen, is_many ? i : -1, in->stage.trace};
        }
    }
}

Value *view_remake(Interpreter *in, const View *view, Value *base)
{
    Arguments call = call_copy(&view->call);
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
