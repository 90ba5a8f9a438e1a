/* Tensors as the language has them. Graph values are immutable, so a tensor is a box that an
 * in-place method rebinds, and PyTorch's shared memory is modelled in two ways:
 *
 * - A view remembers the call that made it. It is made again when its base has changed, and a
 * change to it is undone step by step into a change to its base.
 * - Tensors that may or may not share memory are twins. When one changes, the others become
 *   unusable, which is an error only if they are used. */
#pragma once

#include "lang/machine.h"

/* What a tensor, its views and its twins have in common. */
typedef struct {
    int changes;
    Place place;  /* of the last change */
    bool lasting; /* some of them outlast a trace */
} Memory;

typedef struct {
    Box *base;
    int base_reshapes; /* the base's count when the view was made */
    Arguments call;
    int item;  /* which of the call's results it is; -1 for the only one */
    int trace; /* the one that the box's value belongs to */
} View;

struct Box {
    Value *value; /* NULL when it came as a slot and has not been changed */
    int trace;    /* the one in which it was made */
    int seal;     /* the interpreter's when it was made */
    Memory *memory;
    int changes; /* the memory's count when `value` was right */
    View *view;
    Box *root;    /* the end of the chain of bases; itself if it is no view */
    int reshapes; /* how often a method such as unsqueeze_ has changed its shape */
    Box *former;  /* what it was before the last of those */

    /* For a root made while constructing. */
    SlotKind kind;
    bool is_state; /* a parameter or a buffer, even one that is not persistent */
    bool requires_grad;
    const char *name;
    Slot *slot;       /* made on first need */
    uint64_t version; /* the slot's, when `value` was given */
};

/* Its contents, as a value of the current graph. */
Value *box_read(Interpreter *in, Box *box);
/* For a root made while constructing. */
Slot *box_slot(Interpreter *in, Box *box);
/* Names a root and its slot, unless they have a name. */
void box_name(Box *box, const char *name);
/* Parameter(tensor) and Buffer(tensor). */
Object box_promote(Interpreter *in, Object tensor, SlotKind kind);
/* Gives a parameter or a buffer of floats another dtype. It leaves any other tensor alone. */
void box_convert_state(Interpreter *in, Box *box, DType dtype);
/* Whether it is a number computed from free dimensions. */
bool box_is_number(Interpreter *in, Box *box);
/* tensor_assign for `x += y` and `x.add_(y)`, which may change neither shape nor kind of dtype. */
Object box_overwrite(Interpreter *in, Object tensor, Object result);

/* Ties a native's results to its first argument. It made the graph's nodes from `first_node` on. */
void views_adopt(Interpreter *in, const Arguments *call, Sharing declared, int first_node,
                 Object result);
void box_join_twins(Box *twin, const Box *other);
/* `x.unsqueeze_(0)` and its kin: the tensor becomes this view of what it was. */
Object box_become_view(Interpreter *in, Object tensor, Object view);
/* The view's base, in the shape that it had when the view was made. */
Box *view_base(const View *view);
/* What the view is when its base holds `base`. */
Value *view_remake(Interpreter *in, const View *view, Value *base);
/* What the base holds once the view is overwritten with `value`. */
Value *view_write_back(Interpreter *in, const View *view, Value *value);
