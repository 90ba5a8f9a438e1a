/* The interface between the runtime and a processor: a table of kernels, and memory. */
#pragma once

#include "base/pool.h"
#include "tensor/op.h"
#include "tensor/tensor.h"

typedef struct Device Device;

/* One node, bound to sizes and memory. */
typedef struct {
    const void *attributes;
    int input_count, output_count;
    const Tensor *inputs; /* an absent one has rank -1 and no data */
    const Tensor *outputs;
    const Bindings *bindings;
    const Device *device;
    void *workspace;
    Pool *pool;
    Error *error;
} Call;

/* How a kernel needs an input laid out, or lays out an output. */
typedef enum {
    LAYOUT_ANY,           /* an input with any strides; a dense output in its inputs' order */
    LAYOUT_ROWS,          /* the same, but the last axis has stride 1 */
    LAYOUT_CONTIGUOUS,    /* dense and row-major */
    LAYOUT_CHANNELS_LAST, /* dense, with axis 1 innermost */
    LAYOUT_FILTERS_LAST,  /* dense, with axis 0 innermost */
} Layout;

enum { MAX_LAID_OUT = 8 };

typedef struct {
    const Op *op;
    /* Not called when every output is empty. */
    void (*run)(const Call *call);
    /* The bytes of `workspace` that this call needs; its tensors have no data yet. May be NULL. */
    size_t (*workspace)(const Call *call);
    Layout inputs[MAX_LAID_OUT], outputs[MAX_OUTPUTS]; /* any further ones are LAYOUT_ANY */
    bool in_place; /* an output may overwrite an input that has the same layout and element size */
} Kernel;

struct Device {
    const char *name;    /* "cpu" */
    const char *variant; /* "avx512" */
    /* The kernel for `op` on `dtype`, which is the first input's; or NULL. */
    const Kernel *(*kernel)(const Device *device, const Op *op, DType dtype);
    /* Like arena_buffer. */
    void *(*allocate)(Arena *arena, size_t size, Error *error);
};

/* Opens "auto" or "cpu". The environment variable TCH_ISA overrides the CPU's instruction set. */
const Device *device_open(const char *name, Error *error);
