/* An ONNX graph being drafted: operators joined by wires. Wires get their names, and what no output
 * needs is dropped, only when the draft is written, so it costs nothing to think again. */
#pragma once

#include "onnx/export.h"
#include "onnx/onnx.pb-c.h"

typedef struct Operator Operator;
typedef struct Draft Draft;

typedef struct {
    const char *name;       /* the one it would like; may be NULL */
    const Type *type;       /* may be NULL, but for inputs and outputs */
    Operator *source;       /* NULL for an input or an initialiser */
    const Tensor *contents; /* of an initialiser; contiguous */
    bool has_nibbles;       /* each byte of the contents is two int4 */
    const char *label;      /* its name in the file, once it is known to be needed */
} Wire;

typedef struct {
    Draft *draft;
    Onnx__AttributeProto *attribute; /* gets the graph when the draft is written */
} Subgraph;

struct Operator {
    const char *type;
    LIST(Wire *) inputs; /* an absent one is NULL */
    LIST(Wire *) outputs;
    LIST(Onnx__AttributeProto *) attributes;
    LIST(Subgraph) subgraphs;
    Place place;
};

enum { NO_OPSET = 1000 };

typedef struct {
    const char *text; /* the place, and what is there */
    int opset;        /* the first that can express it, or NO_OPSET */
} Refusal;

struct Draft {
    Arena *arena;
    Error *error;
    int opset;
    Draft *outer; /* of a subgraph, which may use its wires */
    Place place;  /* given to new operators */
    LIST(Wire *) inputs;
    LIST(Wire *) initializers;  /* the outermost draft has them all */
    LIST(Operator *) operators; /* each after those that it uses */
    LIST(Wire *) outputs;
    LIST(Refusal) refusals;              /* the outermost draft has these too */
    Map literals, weights, sizes, draws; /* wires to use again */
};

/* The arguments `count, inputs`: draft_apply(d, "Add", WIRES(a, b)) */
#define WIRES(...) COUNT_OF(((Wire *[]){__VA_ARGS__})), ((Wire *[]){__VA_ARGS__})

/* ---- draft.c ---- */

Draft *draft_new(Arena *arena, int opset, Error *error);
/* A subgraph. Finish it before adding the operator that runs it, since it may add others. */
Draft *draft_inside(Draft *outer);
Draft *draft_outermost(Draft *d);
Wire *draft_input(Draft *d, const char *name, const Type *type);
/* The tensor must outlive the draft. Those that share their memory are one. */
Wire *draft_initializer(Draft *d, const char *name, const Tensor *tensor);
/* An initialiser of uint8, taken as one of int4 with rows twice as long. */
Wire *draft_nibbles(Draft *d, const Wire *bytes);
void draft_output(Draft *d, const char *name, const Type *type, Wire *wire);

/* These note what cannot be expressed at the current place: by any opset, or before this one. The
 * draft goes on, so that all such things are found at once. */
void draft_refuse(Draft *d, const char *what);
void draft_require(Draft *d, int opset, const char *what);

/* Adds an operator, and gives its first output. */
Wire *draft_apply(Draft *d, const char *type, int count, Wire *const *inputs);
/* Gives one more output to the operator that makes `first`. */
Wire *draft_next_output(Draft *d, Wire *first);

/* Each of these sets an attribute of the operator that makes `wire`, and returns `wire`. */
Wire *with_int(Draft *d, Wire *wire, const char *name, int64_t number);
Wire *with_ints(Draft *d, Wire *wire, const char *name, Ints numbers);
Wire *with_float(Draft *d, Wire *wire, const char *name, double number);
Wire *with_string(Draft *d, Wire *wire, const char *name, const char *string);
/* A list of one string. */
Wire *with_string_list(Draft *d, Wire *wire, const char *name, const char *string);
Wire *with_graph(Draft *d, Wire *wire, const char *name, Draft *subgraph);

/* Initialisers with a copy of their contents. Equal ones are one. */
Wire *draft_literal(Draft *d, const Tensor *tensor);
Wire *draft_number(Draft *d, DType dtype, double number);
Wire *draft_integers(Draft *d, int count, const int64_t *numbers);
Wire *draft_ints(Draft *d, Ints numbers);

/* ReduceSum or one of its kin. The axes stay. */
Wire *draft_reduce(Draft *d, const char *type, Wire *x, Ints axes);

/* TensorProto's number for a dtype. */
int onnx_data_type(DType dtype);
Wire *draft_cast(Draft *d, Wire *x, DType from, DType to);

/* ---- sizes.c: free dimensions, computed from the shapes of the inputs or measured ---- */

/* From now on, in this draft and its subgraphs, the size is what `wire`, an int64[1], holds. */
void draft_define_size(Draft *d, Dim size, Wire *wire);
/* As int64[1]. */
Wire *draft_size(Draft *d, Dim size);
/* As an int64 scalar. */
Wire *draft_scalar_size(Draft *d, Dim size);
/* As int64[rank]. */
Wire *draft_shape(Draft *d, const Shape *shape);
/* A vector of ones. */
Wire *draft_ones(Draft *d, DType dtype, Dim length);
/* The first `to` positions of `x` along each axis. */
Wire *draft_crop(Draft *d, Wire *x, const Shape *to);
/* Gives `to` to `x`, which has the shape `from`. */
Wire *draft_reshape(Draft *d, Wire *x, const Shape *from, const Shape *to);
/* The same with every size spelt out, so that it suits an empty `x` of any shape. */
Wire *draft_exact_reshape(Draft *d, Wire *x, const Shape *to);
Wire *draft_expand(Draft *d, Wire *x, const Shape *from, const Shape *to);

/* ---- message.c ---- */

/* The draft as a model with the bundle's properties. It points to the weights, and copies none. */
Onnx__ModelProto *draft_message(Draft *d, const Bundle *bundle);
Onnx__StringStringEntryProto *entry_message(Arena *arena, const char *key, const char *value);

/* ---- write.c ---- */

bool message_write(Arena *arena, Onnx__ModelProto *model, const char *path, OnnxExport *options,
                   Error *error);
