/* Fourier transforms as ONNX's DFT. */
#include "graph/fourier.h"

#include "onnx/export/forms.h"
#include "onnx/export/lower.h"

/* DFT divides by the length exactly when it is an inverse. */
static FftDivisor divisor_in_onnx(FftKind kind)
{
    return kind == FFT_BACKWARD ? FFT_BY_LENGTH : FFT_BY_ONE;
}

/* Runtimes differ on an inverse that is one-sided, and some want a batch axis. */
bool fft_suits(const Node *node)
{
    const FftAttributes *a = node->attributes;
    return a->kind != FFT_TO_REAL && a->divisor == divisor_in_onnx(a->kind) &&
           value_rank(node->inputs[0]) > 2;
}

void fft_for_onnx(Graph *g, const Node *node, Value *const *in, Value **out)
{
    const FftAttributes *a = node->attributes;
    Dim length = fft_length(a, value_dim(in[0], -2));
    Value *x = a->kind == FFT_TO_REAL ? graph_fft_mirror(g, in[0], length) : in[0];
    FftKind kind = a->kind == FFT_TO_REAL ? FFT_BACKWARD : a->kind;
    FftAttributes plain = {kind, divisor_in_onnx(kind)};
    Value *y =
        graph_apply(g, &op_fft, &plain, VALUES(value_rank(x) > 2 ? x : graph_unsqueeze(g, x, 0)));
    if (a->kind == FFT_TO_REAL)
        y = graph_narrow(g, y, -1, dim_of(0), dim_of(1));
    if (a->divisor != plain.divisor) {
        Value *n = graph_cast(g, graph_size(g, length), y->type.dtype);
        double power = ((int)plain.divisor - (int)a->divisor) / 2.0;
        y = graph_mul(g, y, graph_binary(g, SCALAR_POW, n, graph_scalar(g, power)));
    }
    out[0] = value_rank(x) > 2 ? y : graph_squeeze(g, y, 0);
}

Wire *fft_form(Translation *t, const Node *node, Wire *const *inputs)
{
    Draft *d = t->draft;
    FftKind kind = ((const FftAttributes *)node->attributes)->kind;
    int axis = value_rank(node->inputs[0]) - 2;
    draft_require(d, 17, "a Fourier transform");
    Wire *y =
        d->opset < 20
            ? with_int(d, draft_apply(d, "DFT", WIRES(inputs[0])), "axis", axis)
            : draft_apply(d, "DFT", WIRES(inputs[0], NULL, draft_number(d, DTYPE_INT64, axis)));
    with_int(d, y, "inverse", kind == FFT_BACKWARD);
    return with_int(d, y, "onesided", kind == FFT_FROM_REAL);
}
