/* Functions, classes and methods written in C. Each is one row of a table:
 *
 *     static Object softmax(Arguments *a)
 *     {
 *         return give(a, graph_softmax(a->g, arg_tensor(a, "input"), arg_int(a, "dim")));
 *     }
 *
 *     static const Native rows[] = {{"softmax(input, dim)", softmax}, {0}};
 *     interpreter_register(in, "torch torch.Tensor torch.nn.functional", rows, NULL);
 *
 * A signature is Python's, with defaults, `*args`, `*` and `**kwargs`; it is parsed at its first
 * call. One with no parentheses is a property, called as it is looked up; a tensor's property gets
 * the tensor as "input". A tensor's method gets it as its first parameter.
 *
 * A signature ends in " -> view" when the result, or each of its items, shares memory with the
 * first argument in PyTorch (unless the call made a node that is no view, as indexing by a vector
 * does); or in " -> view or copy" when that depends on strides, as for reshape; or in
 * " -> view by index" for a view that is spelt with index_select. A function that returns its very
 * argument, as Identity does, returns that Object.
 *
 * Operators on tensors call these rows of torch.Tensor. Either operand may be a number, as there
 * are no reflected forms:
 *
 *     __add__ __sub__ __mul__ __truediv__ __floordiv__ __mod__ __pow__ __matmul__ __and__ __or__
 *     __xor__ __eq__ __ne__ __lt__ __le__ __gt__ __ge__ (input, other)
 *     __neg__ __invert__ __abs__ (input)
 *     __getitem__(input, index) -> view
 *     __setitem__(input, index, value)
 *
 * The language derives the rest: `x += y`, `len(x)`, iteration, and `x.name_(...)` from
 * the row `name` when there is no row `name_`. It also provides Python's built-ins, `math`, the
 * dtypes (torch.float32, torch.long, ...), Tensor.data, requires_grad and requires_grad_, Module's
 * methods, Parameter, Buffer, Sequential, ModuleList, ModuleDict and ParameterList. */
#pragma once

#include "lang/object.h"

typedef struct Arguments Arguments;

/* A table is ended by {0}. */
typedef struct {
    const char *signature;
    Object (*run)(Arguments *a);
    int tag; /* `tag` and `data` are for a callback that serves several rows */
    const void *data;
} Native;

/* One call, with every parameter bound. */
struct Arguments {
    Interpreter *in;
    Graph *g;     /* its place is the call's, and its error is the interpreter's */
    Arena *arena; /* lasts as long as the interpreter */
    Store *store;
    /* For graph_draw while modules are being built. It is NULL in a trace, where random numbers
     * come from graph_random. */
    Value **generator;
    const Native *row;
    void *context;    /* as given to interpreter_register */
    const char *name; /* for messages: the function's, or the class's in a module's method */
    Module *self;     /* in a module's method; else NULL */
    int count;
    const char *const *names;
    Object *values;           /* `*args` is one tuple, and `**kwargs` one dict */
    LIST(const char *) paths; /* that arg_path has given */
};

/* Adds a table, which must outlive the interpreter, to each namespace of a list that spaces
 * separate. "builtins" holds the bare names; and a name that starts with a capital is also bare,
 * wherever it is registered. `nn`, `F` and `optim` stand for torch.nn, torch.nn.functional and
 * torch.optim. Of two rows with one name, the earlier wins. */
void interpreter_register(Interpreter *in, const char *spaces, const Native *rows, void *context);

/* ---- Arguments, by name. In a module's method, a name that is no parameter is looked up on the
 * module: its attributes, its constructor's arguments, and "training". So one callback can serve
 * both F.linear and Linear.forward. See object_as_int and its kin for what each accepts. ---- */

/* None when nothing has that name. */
Object arg(Arguments *a, const char *name);
/* Whether it is there and is not None. */
bool arg_given(Arguments *a, const char *name);

/* An absent one is false, which suits "inplace". */
bool arg_bool(Arguments *a, const char *name);
int64_t arg_int(Arguments *a, const char *name);
/* An int of at least `least`; after an error, `least`. */
int64_t arg_int_from(Arguments *a, const char *name, int64_t least);
Dim arg_dim(Arguments *a, const char *name);
double arg_real(Arguments *a, const char *name);
const char *arg_string(Arguments *a, const char *name);
const char *arg_path(Arguments *a, const char *name);
int arg_choice(Arguments *a, const char *name, const char *const *choices);
/* `fallback` for None. */
DType arg_dtype(Arguments *a, const char *name, DType fallback);
Sequence arg_items(Arguments *a, const char *name);
/* A sequence of `count` ints, or one int for all of them. When `count` is 0, any number of ints,
 * and none for None. Like arg_shape, it takes both f(1, 2) and f((1, 2)) for a `*name`. */
Ints arg_ints(Arguments *a, const char *name, int count);
/* A size or a sequence of sizes, which may be free or negative. */
Shape arg_shape(Arguments *a, const char *name);
Value *arg_tensor(Arguments *a, const char *name);
/* NULL for None. */
Value *arg_optional_tensor(Arguments *a, const char *name);
Value *arg_operand(Arguments *a, const char *name);
/* A sequence of at least one tensor. */
Value **arg_tensors(Arguments *a, const char *name, int *count);

/* The same call with a copy of its arguments, which may be replaced. */
Arguments call_copy(const Arguments *a);

/* ---- Results ---- */

/* object_tensor, for short. */
Object give(Arguments *a, Value *value);
/* A function of the language that runs `row`, and finds this call's arguments as a method finds its
 * module's. */
Object give_closure(Arguments *a, const Native *row);
/* Records a usage error at the call's place, and returns None. */
Object refuse(Arguments *a, const char *format, ...) PRINTF_LIKE(2);
/* Whether there has been an error. */
bool refused(const Arguments *a);
