/* torch.fft. Each transform is one of op_fft along each of its axes in turn. */
#include "nn/signal/fourier.h"

#include "nn/formulas.h"
#include "nn/tensor/factory.h"

Value *as_parts(Graph *g, Value *x)
{
    return value_is_complex(x) ? graph_view_as_real(g, x)
                               : graph_unsqueeze(g, graph_widen(g, floated(g, x)), -1);
}

Value *from_parts(Graph *g, Value *parts)
{
    return dim_is(value_dim(parts, -1), 2) ? graph_view_as_complex(g, parts)
                                           : graph_squeeze(g, parts, -1);
}

/* A row's tag is the FftKind of its last axis, with these. A Hermitian transform is a real one the
 * other way, on the conjugate of the spectrum. */
enum { KIND = 3, HERMITIAN = 4, ONE_AXIS = 8 };

typedef struct {
    Ints axes;
    Dim lengths[MAX_RANK];
} Extent;

static Ints arg_axes(Arguments *a, const Value *x, int usual_count)
{
    Ints axes = arg_given(a, "dim") ? arg_ints(a, "dim", 0) : (Ints){usual_count};
    for (int i = 0; i < axes.count; i++) {
        int64_t given = arg_given(a, "dim") ? axes.items[i] : i - axes.count;
        axes.items[i] = graph_axis(a->g, given, value_rank(x));
    }
    return axes;
}

static Extent arg_extent(Arguments *a, const Value *x)
{
    bool has_one = a->row->tag & ONE_AXIS;
    const char *name = has_one ? "n" : "s";
    bool is_sized = arg_given(a, name);
    Shape sizes = !is_sized ? (Shape){0} : has_one ? SHAPE(arg_dim(a, name)) : arg_shape(a, name);
    Extent e = {has_one ? INTS(graph_axis(a->g, arg_int(a, "dim"), value_rank(x)))
                        : arg_axes(a, x, is_sized ? sizes.rank : value_rank(x))};
    if (is_sized && sizes.rank != e.axes.count)
        refuse(a, "%s has %d sizes in s for %d axes in dim; give one for each", a->name, sizes.rank,
               e.axes.count);
    for (int i = 0, seen = 0; i < e.axes.count && !refused(a); seen |= 1 << e.axes.items[i++]) {
        Dim length = value_dim(x, (int)e.axes.items[i]);
        if (i == e.axes.count - 1 && (a->row->tag & KIND) == FFT_TO_REAL)
            length = dim_sub(dim_add(length, length), dim_of(2));
        e.lengths[i] = is_sized && (has_one || !dim_is(sizes.dims[i], -1)) ? sizes.dims[i] : length;
        if (seen & 1 << e.axes.items[i])
            refuse(a, "%s has axis %" PRId64 " twice in dim", a->name, e.axes.items[i]);
        if (dim_at_most(e.lengths[i], dim_of(0)))
            refuse(a, "%s cannot transform %s points; set %s to 1 or more", a->name,
                   dim_text(a, e.lengths[i]), name);
    }
    return e;
}

static FftDivisor arg_divisor(Arguments *a, bool is_inverse)
{
    static const char *const norms[] = {"backward", "ortho", "forward", NULL};
    int norm = arg_given(a, "norm") ? arg_choice(a, "norm", norms) : 0;
    return (FftDivisor)(is_inverse ? FFT_BY_LENGTH - norm : norm);
}

static Object transform(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    FftKind kind = a->row->tag & KIND;
    bool is_hermitian = a->row->tag & HERMITIAN;
    bool is_backward = kind == FFT_BACKWARD || kind == FFT_TO_REAL;
    FftDivisor divisor = arg_divisor(a, is_backward != is_hermitian);
    Extent e = arg_extent(a, x);
    if (kind == FFT_FROM_REAL && value_is_complex(x))
        return refuse(a, "%s needs real numbers; use %s for complex ones", a->name,
                      is_hermitian ? "ifft" : "fft");
    if (!e.axes.count && (kind == FFT_FROM_REAL || kind == FFT_TO_REAL))
        return refuse(a, "%s needs at least one axis to transform", a->name);
    if (refused(a))
        return give(a, x);
    if (!e.axes.count)
        return give(a, graph_complex(g, graph_real(g, x), graph_imag(g, x)));
    x = as_parts(g, is_hermitian ? graph_conj(g, x) : x);
    for (int step = 0, last = e.axes.count - 1; step <= last; step++) {
        int i = kind == FFT_TO_REAL ? step : last - step;
        FftKind along = i == last ? kind : is_backward ? FFT_BACKWARD : FFT_FORWARD;
        x = graph_fft(g, x, (int)e.axes.items[i], along, divisor, e.lengths[i]);
    }
    x = from_parts(g, x);
    return give(a, is_hermitian ? graph_conj(g, x) : x);
}

/* The axis with its first `count` positions moved to its end. */
static Value *rotated(Graph *g, Value *x, int axis, Dim count)
{
    Dim rest = dim_sub(value_dim(x, axis), count);
    return graph_concat(
        g, axis,
        VALUES(graph_narrow(g, x, axis, count, rest), graph_narrow(g, x, axis, dim_of(0), count)));
}

/* The tag is 1 to round half the length up. */
static Object shift(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    Ints axes = arg_axes(a, x, value_rank(x));
    for (int i = 0; i < axes.count; i++) {
        Dim length = dim_add(value_dim(x, (int)axes.items[i]), dim_of(a->row->tag));
        x = rotated(a->g, x, (int)axes.items[i], dim_floor_div(length, dim_of(2)));
    }
    return give(a, x);
}

static Object frequencies(Arguments *a)
{
    Graph *g = a->g;
    Dim n = arg_dim(a, "n"), half = dim_floor_div(n, dim_of(2));
    if (dim_at_most(n, dim_of(-1)))
        return refuse(a, "%s's n must not be negative", a->name);
    Value *cycles =
        a->row->tag == FFT_FROM_REAL
            ? graph_arange(g, dim_add(half, dim_of(1)))
            : rotated(g, graph_sub(g, graph_arange(g, n), graph_size(g, half)), 0, half);
    Value *span = graph_scale(g, graph_cast(g, graph_size(g, n), DTYPE_FLOAT64), arg_real(a, "d"));
    Value *y = graph_div(g, graph_cast(g, cycles, DTYPE_FLOAT64), span);
    return give(a, graph_cast(g, y, arg_float_dtype(a)));
}

#define TRANSFORMS(name, tag)                                                 \
    {name "(input, n=None, dim=-1, norm=None)", transform, (tag) | ONE_AXIS}, \
        {name "2(input, s=None, dim=(-2, -1), norm=None)", transform, tag},   \
    {                                                                         \
        name "n(input, s=None, dim=None, norm=None)", transform, tag          \
    }

static const Native functions[] = {
    TRANSFORMS("fft", FFT_FORWARD),
    TRANSFORMS("ifft", FFT_BACKWARD),
    TRANSFORMS("rfft", FFT_FROM_REAL),
    TRANSFORMS("irfft", FFT_TO_REAL),
    TRANSFORMS("hfft", FFT_TO_REAL | HERMITIAN),
    TRANSFORMS("ihfft", FFT_FROM_REAL | HERMITIAN),
    {"fftshift(input, dim=None)", shift, 1},
    {"ifftshift(input, dim=None)", shift, 0},
    {"fftfreq(n, d=1.0, *, " FACTORY, frequencies, FFT_FORWARD},
    {"rfftfreq(n, d=1.0, *, " FACTORY, frequencies, FFT_FROM_REAL},
    {0},
};

const Table fourier_tables[] = {{"torch.fft", functions}, {0}};
