/* The values of the model language. An Object is small and is passed by value; {0} is None. What it
 * points to lives as long as the interpreter.
 *
 * After an error every function here returns something harmless, never NULL unless it says so, so
 * that a caller can read straight through and check once. */
#pragma once

#include "graph/graph.h"

typedef struct Interpreter Interpreter;
typedef struct Object Object;
typedef struct Module Module;
/* A tensor: it holds a graph value or a slot, and an in-place method rebinds it. */
typedef struct Box Box;

typedef enum {
    OBJECT_NONE,
    OBJECT_BOOL,
    OBJECT_INT, /* a number, or an expression of free dimensions */
    OBJECT_FLOAT,
    OBJECT_STRING,
    OBJECT_TUPLE,
    OBJECT_LIST,
    OBJECT_DICT,
    OBJECT_SLICE,
    OBJECT_ELLIPSIS,
    OBJECT_DTYPE,
    OBJECT_TENSOR,
    OBJECT_MODULE,
    OBJECT_FUNCTION, /* anything else that can be called: a lambda, a method, a class */
    OBJECT_NAMESPACE,
    OBJECT_OPAQUE,
} ObjectKind;

typedef struct {
    Object *items;
    int count, capacity;       /* as in a LIST */
    const char *const *fields; /* a named tuple's, ended by NULL; else NULL */
    int trace;                 /* the interpreter's own */
} Sequence;

/* In the order of insertion. */
typedef struct {
    Sequence keys, values;
    Map positions;   /* the interpreter's own */
    bool is_ordered; /* it was made by OrderedDict, so a ParameterDict does not sort it */
} Dict;

/* The class of a C object that the language only passes around. Its address is its identity. */
typedef struct {
    const char *description; /* "an optimizer such as AdamW()" */
} OpaqueClass;

struct Object {
    ObjectKind kind;
    union {
        bool boolean;
        Dim integer;
        double real;
        struct {
            const char *string;
            const char *folder; /* of the file in which it was typed; NULL for the working one */
        };
        Sequence *sequence; /* of a tuple or a list; a slice's is its start, stop and step */
        Dict *dict;
        DType dtype;
        Box *box;
        Module *module;
        const struct Function *function;
        const char *space;
        struct {
            const OpaqueClass *opaque_class;
            void *opaque;
        };
    };
};

#define NONE ((Object){0})
/* The arguments `count, items`: object_tuple(in, OBJECTS(a, b)) */
#define OBJECTS(...) COUNT_OF(((Object[]){__VA_ARGS__})), ((Object[]){__VA_ARGS__})

/* ---- Making objects ---- */

Object object_bool(bool boolean);
Object object_int(int64_t integer);
Object object_dim(Dim dim);
Object object_float(double real);
/* The text must outlive the interpreter. */
Object object_string(const char *text);
Object object_dtype(DType dtype);
Object object_module(Module *module);
Object object_opaque(const OpaqueClass *opaque_class, void *opaque);
/* These copy the items; NULL stands for that many Nones, to be filled in. */
Object object_tuple(Interpreter *in, int count, const Object *items);
Object object_list(Interpreter *in, int count, const Object *items);
/* It has an item for each of the fields, which are ended by NULL and must outlive it. */
Object object_named_tuple(Interpreter *in, const char *const *fields, int count,
                          const Object *items);
/* A tuple of its dimensions. */
Object object_shape(Interpreter *in, const Shape *shape);
Object object_dict(Interpreter *in);
/* A new box for a value of the current graph. */
Object object_tensor(Interpreter *in, Value *value);
/* A parameter, buffer or constant whose slot exists already. */
Object object_slot(Interpreter *in, Slot *slot);

void dict_put(Interpreter *in, Dict *dict, Object key, Object value);
/* NULL when the key is absent. */
const Object *dict_get(Interpreter *in, const Dict *dict, Object key);

/* ---- Reading objects. `what` names the object in the error: "stride must be an int, not ..." */

/* "a tensor float32[batch, 10]", "the string 'same'", for messages. */
const char *object_describe(Interpreter *in, Object object);
/* As Python's repr. */
const char *object_repr(Interpreter *in, Object object);
/* Records "WHAT must be EXPECTED, not ...". */
void object_refuse(Interpreter *in, Object object, const char *what, const char *expected);

/* A bool, an int or a float. */
bool object_is_number(Object object);
/* A tuple or a list. */
bool object_is_sequence(Object object);

/* True, False, 1 or 0. */
bool object_as_bool(Interpreter *in, Object object, const char *what);
/* Refuses a free dimension, which object_as_dim accepts. */
int64_t object_as_int(Interpreter *in, Object object, const char *what);
Dim object_as_dim(Interpreter *in, Object object, const char *what);
double object_as_real(Interpreter *in, Object object, const char *what);
const char *object_as_string(Interpreter *in, Object object, const char *what);
/* A string, joined to the folder of the file in which its start was typed. */
const char *object_as_path(Interpreter *in, Object object, const char *what);
/* The position of a string among `choices`, which is ended by NULL. */
int object_as_choice(Interpreter *in, Object object, const char *what, const char *const *choices);
/* The items of a tuple or a list. */
Sequence object_as_items(Interpreter *in, Object object, const char *what);
/* The tensor's contents now, as a value of the current graph. */
Value *object_as_tensor(Interpreter *in, Object object, const char *what);
/* Also takes a number or a free dimension, as a weak scalar. */
Value *object_as_operand(Interpreter *in, Object object, const char *what);
/* These two give NULL on error. */
Module *object_as_module(Interpreter *in, Object object, const char *what);
void *object_as_opaque(Interpreter *in, Object object, const char *what,
                       const OpaqueClass *opaque_class);

/* Tensor.tolist(). It computes the tensor, which must be a constant made while constructing. */
Object tensor_to_list(Interpreter *in, Value *value);

/* Changes a tensor in place: `value` is broadcast to its shape and cast to its dtype. The change
 * reaches its slot, the tensor that it is a view of, and that one's other views. Returns `tensor`.
 */
Object tensor_assign(Interpreter *in, Object tensor, Value *value);
