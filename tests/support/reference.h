/* What each op means, by PyTorch's definitions: plain loops over doubles that share nothing with
 * the kernels. The ops that only differentiation makes are held to finite differences instead. */
#pragma once

#include "graph/graph.h"

/* A row-major tensor of any dtype, held as doubles. */
typedef struct {
    int rank;
    int64_t sizes[MAX_RANK], count;
    double *at; /* NULL for an absent input */
} Array;

typedef struct {
    const Op *op;
    /* The outputs come sized, and filled with zeros. */
    void (*run)(const Node *node, const Array *in, const Array *out);
} Reference;

#define REFERENCE(name) static void name(const Node *node, const Array *in, const Array *out)

/* Each is ended by a row with no op. */
extern const Reference basic_references[], network_references[], linalg_references[];

/* The graph's outputs, in the test's arena. */
Array *reference_run(const Graph *g, const Tensor *inputs);

Array array_of(const Tensor *tensor);
/* The position of element number `index`. */
void array_locate(const Array *array, int64_t index, int64_t *position);
/* The element at a position, which counts as 0 along an axis of size 1. */
double *array_at(const Array *array, const int64_t *position);

/* The scalar function of the operands a, b and c. */
double reference_scalar(Scalar function, double a, double b, double c);
/* The number as that dtype would hold it. */
double reference_round(double number, DType dtype);
