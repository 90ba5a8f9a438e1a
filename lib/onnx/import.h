/* Opens ONNX models, and builds their graphs in ours.
 *
 * An operator is a function of the model language, in lib/onnx/operators/. So one that PyTorch has
 * costs a line, and brings its gradient and its kernels along. */
#pragma once

#include "io/array/elements.h"
#include "io/bytecode/bytecode.h"
#include "lang/interpreter.h"

enum { ONNX_OLDEST_READ_OPSET = 6, ONNX_NEWEST_READ_OPSET = 26 };

/* All their definitions, as [args]. */
Config *onnx_operators(Arena *arena, Error *error);

typedef struct OnnxReader OnnxReader;

typedef struct {
    const char *name;
    const Type *type; /* as it is declared; may be NULL */
} OnnxOutput;

typedef struct {
    const char *name; /* of the file */
    Inputs inputs;
    bool has_ranks; /* or else some input has no shape, and is listed as a scalar */
    StateDict state;
    Properties properties;
    LIST(OnnxOutput) outputs;
    int64_t opset;
    const char *producer;
    OnnxReader *reader;
} OnnxModel;

/* The weights become slots of `store`, and are used where they lie, so the file must outlive that.
 */
OnnxModel *onnx_open(Arena *arena, const File *file, Store *store, Error *error);

/* The model's file with its external data brought in, and its weights left out. */
bool onnx_outline(Arena *arena, const OnnxModel *model, File *outline, Error *error);
/* Opens that. The slots are left empty, and no other file is read. */
OnnxModel *onnx_open_outline(Arena *arena, const File *file, Store *store, Error *error);

/* The result of a node. */
typedef struct {
    const char *name, *operator;
    int64_t parameters; /* that the node reads */
} OnnxValue;

typedef LIST(OnnxValue) OnnxValues;

/* Those that are computed from the elements of the inputs, in order. */
OnnxValues onnx_values(const OnnxModel *model);

/* Values that take the place of the outputs, unless there are none. */
typedef struct {
    const char *const *names;
    int count;
} OnnxEnds;

/* Checks that the ends exist. Then it lists all the operators that they need and tch lacks. */
bool onnx_check(const OnnxModel *model, OnnxEnds ends, Error *error);

typedef void OnnxTap(void *context, const char *name, Value *value);

typedef struct {
    Mode mode;
    /* The arrays that the graph's own inputs will be; or NULL. With them, shapes, axes and loops
     * may depend on the inputs, and the graph is good for no other arrays. */
    const Tensor *given;
    /* May be NULL. It is told of each named tensor of the main graph, as that is made. */
    OnnxTap *tap;
    void *context;
    OnnxEnds ends; /* only the nodes that they need are built */
    /* By the address of a slot; may be NULL. A node stays in evaluation mode if it has parameters
     * and they are all here. */
    const Map *frozen;
    /* If it is a symbol, it is the inputs' first size, where the file has a 1. */
    Dim freed_batch;
} OnnxBuild;

/* Builds the model in `g`, on a value for each of its inputs. Errors go to the graph. */
NamedValues onnx_build(const OnnxModel *model, Graph *g, Value *const *inputs, OnnxBuild how);

/* How a file should hold an output of this name and dtype: as unsigned, if it is declared so. */
ElementEncoding onnx_output_encoding(const OnnxModel *model, const char *name, DType dtype);
