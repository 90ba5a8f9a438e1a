/* The derivative of a Fourier transform, which is the transform the other way. */
#include "graph/fourier.h"

#include "autograd/rules.h"

static void backward_fft(const Backward *b)
{
    static const FftKind reverses[] = {[FFT_FORWARD] = FFT_BACKWARD,
                                       [FFT_BACKWARD] = FFT_FORWARD,
                                       [FFT_FROM_REAL] = FFT_TO_REAL,
                                       [FFT_TO_REAL] = FFT_FROM_REAL};
    Graph *g = b->g;
    const FftAttributes *a = b->node->attributes;
    Value *dy = b->dy[0];
    Dim length = fft_length(a, value_dim(b->in[0], -2));
    /* FFT_TO_REAL counts each point's mirror image too, and FFT_FROM_REAL gives none. */
    Value *copies = graph_fft_copies(g, length, dy->type.dtype);
    if (a->kind == FFT_FROM_REAL)
        dy = graph_div(g, dy, copies);
    Value *dx = graph_fft(g, dy, -2, reverses[a->kind], a->divisor, length);
    b->dx[0] = a->kind == FFT_TO_REAL ? graph_mul(g, dx, copies) : dx;
}

const Rule fourier_rules[] = {
    {&op_fft, backward_fft, 1},
    {0},
};
