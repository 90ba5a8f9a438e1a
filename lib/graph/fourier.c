/* Builds Fourier transforms of any axis and length. */
#include "graph/fourier.h"

static Dim half_of(Dim length)
{
    return dim_add(dim_floor_div(length, dim_of(2)), dim_of(1));
}

static Value *with_points(Graph *g, Value *x, Dim wanted)
{
    Dim has = value_dim(x, -2);
    if (!dim_at_most(wanted, has))
        x = graph_pad(g, x, -2, dim_of(0), dim_max(dim_sub(wanted, has), dim_of(0)), 0);
    return dim_equal(value_dim(x, -2), wanted) ? x : graph_narrow(g, x, -2, dim_of(0), wanted);
}

static Value *conjugated(Graph *g, Value *x)
{
    Value *signs = graph_shift(g, graph_scale(g, graph_arange(g, dim_of(2)), -2), 1);
    return graph_mul(g, x, graph_cast(g, signs, x->type.dtype));
}

Value *graph_fft_copies(Graph *g, Dim length, DType dtype)
{
    Value *k = graph_arange(g, half_of(length)), *zero = graph_integer(g, 0);
    Value *rest = graph_binary(g, SCALAR_REMAINDER, graph_add(g, k, k), graph_size(g, length));
    Value *has_twin = graph_cast(g, graph_less(g, zero, rest), dtype);
    return graph_unsqueeze(g, graph_shift(g, has_twin, 1), 1);
}

Value *graph_fft_mirror(Graph *g, Value *half, Dim length)
{
    Value *twins = graph_narrow(g, half, -2, dim_of(1), dim_sub(length, half_of(length)));
    return graph_narrow(g,
                        graph_concat(g, -2, VALUES(half, conjugated(g, graph_flip(g, twins, -2)))),
                        -2, dim_of(0), length);
}

/* For a length that is free, and so may be odd or even. */
static Value *to_real_of_any_length(Graph *g, Value *half, FftDivisor divisor, Dim length)
{
    Value *whole = graph_fft_mirror(g, half, length);
    Value *y = graph_apply(g, &op_fft, &(FftAttributes){FFT_BACKWARD, divisor}, VALUES(whole));
    return graph_narrow(g, y, -1, dim_of(0), dim_of(1));
}

static Value *along_points(Graph *g, Value *x, FftKind kind, FftDivisor divisor, Dim length)
{
    x = with_points(g, x, kind == FFT_TO_REAL ? half_of(length) : length);
    if (kind != FFT_FROM_REAL && dim_is(value_dim(x, -1), 1))
        x = graph_pad(g, x, -1, dim_of(0), dim_of(1), 0);
    FftAttributes a = {kind, divisor};
    if (kind == FFT_TO_REAL) {
        Dim rest = dim_sub(length, fft_length(&a, half_of(length)));
        if (!dim_is_known(rest))
            return to_real_of_any_length(g, x, divisor, length);
        a.odd = rest.constant;
    }
    return graph_apply(g, &op_fft, &a, VALUES(x));
}

Value *graph_fft(Graph *g, Value *x, int axis, FftKind kind, FftDivisor divisor, Dim length)
{
    x = graph_move_axis(g, x, axis, -2);
    return graph_move_axis(g, along_points(g, x, kind, divisor, length), -2, axis);
}
