/* Reads and rebinds tensors, and gives slots to those that outlast a trace. */
#include "lang/tensors/box.h"

#include "graph/ops.h"
#include "graph/rewrite.h"

static Object box_new(Interpreter *in, Value *value, int trace, SlotKind kind)
{
    spend(in, STEPS_PER_CALL);
    Box *box = NEW(in->arena, Box);
    *box = (Box){value, trace, in->seal, NEW(in->arena, Memory), .root = box, .kind = kind};
    box->requires_grad = kind == SLOT_PARAMETER;
    box->memory->lasting = trace == CONSTRUCTING;
    return (Object){OBJECT_TENSOR, .box = box};
}

Object object_tensor(Interpreter *in, Value *value)
{
    return box_new(in, value, in->stage.trace, SLOT_CONSTANT);
}

static void attach_slot(Interpreter *in, Box *box, Slot *slot)
{
    box->slot = slot;
    box->version = slot->version;
    LIST_PUSH(in->arena, &in->slot_boxes, box);
}

Object object_slot(Interpreter *in, Slot *slot)
{
    Object tensor = box_new(in, NULL, CONSTRUCTING, slot->kind);
    tensor.box->is_state = slot->kind != SLOT_CONSTANT;
    attach_slot(in, tensor.box, slot);
    return tensor;
}

static Object state_new(Interpreter *in, Value *initial, SlotKind kind)
{
    if (is_tracing(in))
        interpreter_fail(in, "this makes new weights at every call; make it an attribute of the "
                             "module, outside forward()");
    Object state = box_new(in, initial, in->stage.trace, kind);
    state.box->is_state = true;
    return state;
}

Object object_parameter(Interpreter *in, Value *initial)
{
    return state_new(in, initial, SLOT_PARAMETER);
}

Object object_buffer(Interpreter *in, Value *initial)
{
    return state_new(in, initial, SLOT_BUFFER);
}

Object box_promote(Interpreter *in, Object tensor, SlotKind kind)
{
    Object state = state_new(in, object_as_tensor(in, tensor, "data"), kind);
    if (!failed(in->error))
        box_join_twins(state.box, tensor.box);
    return state;
}

/* ---- Slots ---- */

static bool check_current(Interpreter *in, const Box *root)
{
    if (root->changes != root->memory->changes)
        interpreter_fail(in,
                         "this tensor may share memory with one that line %d changes in place; "
                         "change a clone() there, or use view() to share for certain",
                         root->memory->place.line);
    return !failed(in->error);
}

Slot *box_slot(Interpreter *in, Box *box)
{
    if (!check_current(in, box))
        return NULL;
    if (box->slot || !box->value)
        return box->slot;
    const Type *type = &box->value->type;
    int64_t sizes[MAX_RANK];
    for (int axis = 0; axis < type->shape.rank; axis++)
        sizes[axis] = type->shape.dims[axis].constant;
    if (!tensor_check_sizes(type->shape.rank, sizes, in->error))
        return NULL;
    /* A parameter that no module holds is in no state_dict, and nothing trains it. */
    const char *name =
        box->name ? box->name : text_format(in->arena, "constant.%d", in->store->slots.count);
    attach_slot(in, box,
                store_add(in->store, name, box->name ? box->kind : SLOT_CONSTANT, type->dtype,
                          type->shape.rank, sizes));
    return box->slot;
}

void box_name(Box *box, const char *name)
{
    if (box->name)
        return;
    box->name = name;
    if (box->slot) {
        box->slot->name = name;
        box->slot->kind = box->kind;
    }
}

bool parameter_requires_grad(const Interpreter *in, const Slot *slot)
{
    LIST_EACH (box, &in->slot_boxes)
        if ((*box)->slot == slot && !(*box)->requires_grad)
            return false;
    return true;
}

Graph *interpreter_initializer(Interpreter *in, Arena *arena)
{
    Graph wanted = *in->construction;
    LIST_EACH (each, &in->slot_boxes) {
        const Box *box = *each;
        if (box->value && box->slot->version == box->version)
            LIST_PUSH(arena, &wanted.updates, (Update){box->slot, box->value});
    }
    if (failed(in->error) || !wanted.updates.count)
        return NULL;
    return graph_rewrite(arena, &wanted, rewrite_keep, NULL, in->error);
}

/* ---- Reading ---- */

static Value *stand_in(Interpreter *in)
{
    return graph_fail(in->stage.g, "this tensor belongs to an earlier call of the model; keep what "
                                   "must last in a Buffer");
}

static Value *read_root(Interpreter *in, Box *box)
{
    if (!check_current(in, box))
        return stand_in(in);
    if (box->trace == in->stage.trace && box->value)
        return box->value;
    Slot *slot = box_slot(in, box);
    if (!slot)
        return stand_in(in);
    Value *value = graph_slot(in->stage.g, slot);
    return slot->stands_for_float32 ? graph_widen(in->stage.g, value) : value;
}

Value *box_read(Interpreter *in, Box *box)
{
    if (failed(in->error) || (box->trace != CONSTRUCTING && box->trace != in->stage.trace))
        return stand_in(in);
    View *view = box->view;
    if (!view)
        return read_root(in, box);
    if (view->trace != in->stage.trace || box->changes != box->memory->changes) {
        if (!descend(in))
            return stand_in(in);
        box->value = view_remake(in, view, box_read(in, view_base(view)));
        box->changes = box->memory->changes;
        view->trace = in->stage.trace;
        ascend(in);
    }
    return box->value;
}

bool box_is_number(Interpreter *in, Box *box)
{
    return is_tracing(in) && box->trace == in->stage.trace && box->value->weak;
}

/* ---- Writing ---- */

static void write_root(Interpreter *in, Box *box, Value *value)
{
    Graph *g = in->stage.g;
    Value *old = box_read(in, box);
    if (failed(in->error))
        return;
    if (box->seal < in->seal) {
        interpreter_fail(in, "a branch or a mapped function cannot change in place a tensor from "
                             "outside it; return the new value");
    } else if (box->trace != in->stage.trace) {
        /* PyTorch's autograd takes a parameter's new contents for the parameter itself. */
        value = box->requires_grad ? graph_with_gradient_of(g, value, old) : value;
        graph_update(g, box->slot,
                     box->slot->stands_for_float32 ? graph_cast(g, value, box->slot->tensor.dtype)
                                                   : value);
    } else if (is_tracing(in) && box->memory->lasting) {
        interpreter_fail(in,
                         "this changes in place a tensor that may share memory with the module's "
                         "state; change a clone(), or use view() to share for certain");
    } else {
        box->value = value;
        box->version = box->slot ? box->slot->version : 0;
    }
    box->changes = ++box->memory->changes;
    box->memory->place = g->place;
}

Object tensor_assign(Interpreter *in, Object tensor, Value *value)
{
    Graph *g = in->stage.g;
    const Type *type = &object_as_tensor(in, tensor, "the target of an in-place change")->type;
    value = graph_expand(g, graph_cast(g, value, type->dtype), type->shape);
    if (failed(in->error))
        return tensor;
    Box *box = tensor.box;
    for (; box->view && !failed(in->error); box = view_base(box->view))
        value = view_write_back(in, box->view, value);
    write_root(in, box, value);
    return tensor;
}

Object box_overwrite(Interpreter *in, Object tensor, Object result)
{
    if (result.kind == OBJECT_TENSOR && result.box == tensor.box)
        return tensor;
    Value *old = box_read(in, tensor.box), *value = object_as_tensor(in, result, "the result");
    bool may_fit = value_rank(value) == value_rank(old);
    for (int axis = 0; may_fit && axis < value_rank(old); axis++) {
        Dim before = value_dim(old, axis), after = value_dim(value, axis);
        may_fit = dim_equal(before, after) || (!dim_is(before, 1) && !dim_is(after, 1));
    }
    if (!may_fit || (dtype_is_float(value->type.dtype) && !dtype_is_inexact(old->type.dtype)))
        return interpreter_fail(
            in, "the result, %s, does not fit in place of %s; assign it to a name instead",
            type_text(in->arena, &value->type), type_text(in->arena, &old->type));
    return tensor_assign(in, tensor, value);
}

void box_convert_state(Interpreter *in, Box *box, DType dtype)
{
    DType old = box_read(in, box)->type.dtype;
    bool converts = dtype_is_complex(dtype) ? dtype_is_inexact(old) : dtype_is_float(old);
    if (!box->is_state || !converts || old == dtype || failed(in->error))
        return;
    if (box->slot || is_tracing(in))
        interpreter_fail(in, "a module's dtype cannot change once the model is built; convert it "
                             "where it is made, or in init()");
    else
        box->value = graph_cast(in->stage.g, box->value, dtype);
}
