/* Complex values, which have no arithmetic kernels.
 *
 * The builder takes them like any others, but spells each op at once on their real and imaginary
 * parts (complex_rules.c), or refuses it by name. So derivatives, devices and ONNX see only floats
 * and the two views of tensor/ops/complex.h, and a gradient follows PyTorch's convention: its parts
 * are the gradients of the parts. graph_cast never drops an imaginary part; graph_real does. */
#pragma once

#include "graph/ops.h"

static inline bool value_is_complex(const Value *x)
{
    return dtype_is_complex(x->type.dtype);
}

/* real + imaginary * 1j. The parts are broadcast and promoted, to float32 at least. */
Value *graph_complex(Graph *g, Value *real, Value *imaginary);
/* A Python number: a weak scalar. */
Value *graph_complex_scalar(Graph *g, double real, double imaginary);

/* These three take a real value too, whose imaginary part is zeros. */
Value *graph_real(Graph *g, Value *z);
Value *graph_imag(Graph *g, Value *z);
Value *graph_conj(Graph *g, Value *z);

/* Two real values of one type; `imaginary` is NULL for real numbers. */
typedef struct {
    Value *real, *imaginary;
} ComplexParts;

/* a times b, by graph_mul or any other product that is linear in both. */
ComplexParts complex_product(Graph *g, Value *(*by)(Graph *, Value *, Value *), ComplexParts a,
                             ComplexParts b);

/* Complex [...] as floats [..., 2], and back. */
Value *graph_view_as_real(Graph *g, Value *z);
Value *graph_view_as_complex(Graph *g, Value *pairs);
