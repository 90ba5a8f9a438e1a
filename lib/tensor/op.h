/* What a primitive op is: a name, typed attributes and a shape rule. The ops themselves are in
 * ops.h and ops/. Their kernels, traits, derivatives and ONNX forms are tables on their own floors.
 */
#pragma once

#include "tensor/shape.h"

/* A short list of integers: axes, or one number a spatial dimension. */
typedef struct {
    int count;
    int64_t items[MAX_RANK];
} Ints;

/* INTS(0, 2, 1) */
#define INTS(...) ((Ints){COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

/* The comments give each field's C type. */
typedef enum {
    FIELD_BOOL,  /* bool */
    FIELD_INT,   /* int64_t */
    FIELD_REAL,  /* double */
    FIELD_ENUM,  /* an enum, as wide as int, whose names are in `choices` */
    FIELD_INTS,  /* Ints */
    FIELD_DIM,   /* Dim */
    FIELD_SHAPE, /* Shape */
    FIELD_TEXT,  /* const char *, which outlives the graph and all made from it */
    FIELD_GRAPH, /* const Graph *, of the floor above */
} FieldKind;

/* Describes one member of an op's attribute struct, so that it can be compared, shown and stored.
 */
typedef struct {
    const char *name;
    FieldKind kind;
    size_t offset;
    const char *const *choices;
} Field;

/* Only the ops of control flow have more outputs. */
enum { MAX_OUTPUTS = 4, ANY_NUMBER = 1 << 16 };
/* The version of an op that only differentiation and passes make. It is never stored, so its rule
 * may trust its inputs. */
enum { NEVER_STORED = 0 };

typedef struct Op Op;

/* One application of a shape rule. */
typedef struct {
    const Op *op;
    const void *attributes;
    int input_count;
    const Type *const *inputs; /* an optional input that is absent is NULL */
    LIST(Type) outputs;
    /* Without bindings a rule accepts what it cannot disprove. It runs again, with them, when the
     * sizes are known. */
    const Bindings *bindings;
    Arena *arena;
    Error *error;
    Place place;
} Inference;

struct Op {
    const char *name;
    int version;                 /* grows when the meaning changes */
    int required_inputs, inputs; /* the inputs after the required ones may be absent */
    size_t attributes_size;
    const Field *fields; /* ended by a NULL name; NULL when there are none */
    /* Checks all that the kernels rely on, and gives the outputs' types. */
    bool (*infer)(Inference *inference);
    bool is_view; /* the output is its first input seen through other strides */
    /* The output is its first input, with the elements of another put in at other positions. */
    bool is_scatter;
    /* What its kernels need a library for, which a build or a device may lack; else NULL. It
     * completes "this op is ...". */
    const char *specialty;
};

/* Checks the inputs' number and the results' sizes around the op's own rule. */
bool op_infer(Inference *inference);

/* Appends "axis=1, start=0" for the attributes. Equal attributes give equal text. */
void op_print_attributes(Text *text, const Op *op, const void *attributes);
