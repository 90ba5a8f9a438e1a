/* torch.stft and torch.istft: Fourier transforms of overlapping frames. */
#include "nn/formulas.h"
#include "nn/layers/spatial.h"
#include "nn/signal/fourier.h"

typedef struct {
    int64_t size, hop;
    Value *window; /* [size] */
} Framing;

static Framing arg_framing(Arguments *a, const Value *x)
{
    Graph *g = a->g;
    Framing f = {arg_int_from(a, "n_fft", 1)};
    f.hop = arg_given(a, "hop_length") ? arg_int_from(a, "hop_length", 1) : f.size / 4;
    int64_t width = arg_given(a, "win_length") ? arg_int_from(a, "win_length", 1) : f.size;
    Shape shape = SHAPE(dim_of(width));
    f.window = arg_given(a, "window") ? arg_tensor(a, "window")
                                      : graph_full(g, shape, dtype_real(x->type.dtype), 1);
    if (!f.hop)
        refuse(a, "%s needs a hop_length when n_fft is under 4", a->name);
    if (width > f.size)
        refuse(a, "%s's win_length must be at most n_fft, which is %" PRId64, a->name, f.size);
    if (shapes_differ(&f.window->type.shape, &shape))
        refuse(a, "%s needs a window of [%" PRId64 "], not %s; set win_length to its length",
               a->name, width, value_shape_text(g, f.window));
    int64_t before = (f.size - width) / 2;
    f.window = graph_pad(g, f.window, 0, dim_of(before), dim_of(f.size - width - before), 0);
    return f;
}

/* Where each sample of each frame lies in the signal: [count, size]. */
static Value *frame_positions(Graph *g, const Framing *f, Dim count)
{
    return graph_multiply_add(g, graph_unsqueeze(g, graph_arange(g, count), 1),
                              graph_integer(g, f->hop), graph_arange(g, dim_of(f->size)));
}

static Value *centred(Arguments *a, Value *x, Dim margin)
{
    PadMode mode = arg_pad_mode(a, "pad_mode");
    return mode == PAD_CONSTANT ? graph_pad(a->g, x, -1, margin, margin, 0)
                                : pad_from_edges(a->g, x, value_rank(x) - 1, margin, margin, mode);
}

static Object stft(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    if (value_rank(x) < 1 || value_rank(x) > 2 || !dtype_is_float(dtype_real(x->type.dtype)))
        return refuse(a, "stft needs floats of [time] or [batch, time], not %s",
                      type_text(a->arena, &x->type));
    Framing f = arg_framing(a, x);
    arg_unsupported(a, "align_to_window");
    bool is_complex = value_is_complex(x) || value_is_complex(f.window);
    bool is_half = arg_given(a, "onesided") ? arg_bool(a, "onesided") : !is_complex;
    if (is_complex && is_half)
        return refuse(a, "stft of complex numbers cannot be onesided");
    if (!is_complex && !arg_given(a, "return_complex"))
        return refuse(a, "stft of real numbers needs return_complex; set it to True");
    if (arg_bool(a, "center"))
        x = centred(a, x, dim_of(f.size / 2));
    Dim spare = dim_sub(value_dim(x, -1), dim_of(f.size));
    if (refused(a) || dim_at_most(spare, dim_of(-1)))
        return refuse(a, "stft's n_fft is %" PRId64 ", but the signal has only %s samples", f.size,
                      dim_text(a, value_dim(x, -1)));
    Dim count = dim_add(dim_floor_div(spare, dim_of(f.hop)), dim_of(1));
    Value *frames = graph_index_select(g, x, -1, frame_positions(g, &f, count));
    Value *y = graph_fft(g, as_parts(g, graph_mul(g, frames, f.window)), -2,
                         is_half ? FFT_FROM_REAL : FFT_FORWARD,
                         arg_bool(a, "normalized") ? FFT_BY_ROOT : FFT_BY_ONE, dim_of(f.size));
    y = graph_transpose(g, y, -2, -3);
    bool gives_parts = arg_given(a, "return_complex") && !arg_bool(a, "return_complex");
    return give(a, gives_parts ? y : from_parts(g, y));
}

/* Adds up frames [..., count, size, parts] where they overlap, and keeps the stretch that is asked
 * for, as far as they reach. */
static Value *overlapped(Arguments *a, const Framing *f, Value *frames)
{
    Graph *g = a->g;
    Dim count = value_dim(frames, -3), margin = dim_of(arg_bool(a, "center") ? f->size / 2 : 0);
    Dim whole = dim_add(dim_mul(count, dim_of(f->hop)), dim_of(f->size - f->hop));
    Shape shape = frames->type.shape;
    shape.rank--;
    shape.dims[shape.rank - 2] = whole;
    shape.dims[shape.rank - 1] = value_dim(frames, -1);
    Value *sum = graph_index_add(g, graph_full(g, shape, frames->type.dtype, 0), shape.rank - 2,
                                 frame_positions(g, f, count), frames);
    Dim rest = dim_sub(whole, margin);
    Dim kept = arg_given(a, "length") ? dim_min(arg_dim(a, "length"), rest) : dim_sub(rest, margin);
    return graph_narrow(g, sum, -2, margin, kept);
}

static Object istft(Arguments *a)
{
    Graph *g = a->g;
    Value *z = arg_tensor(a, "input");
    if (value_rank(z) < 2 || value_rank(z) > 3 || !value_is_complex(z))
        return refuse(a, "istft needs complex [bins, frames] or [batch, bins, frames], not %s",
                      type_text(a->arena, &z->type));
    Framing f = arg_framing(a, z);
    Dim bins = value_dim(z, -2), size = dim_of(f.size), half = dim_of(f.size / 2 + 1);
    bool is_half = arg_given(a, "onesided") ? arg_bool(a, "onesided") : dims_differ(bins, size);
    bool is_complex = arg_bool(a, "return_complex");
    if (dims_differ(bins, is_half ? half : size))
        return refuse(a, "istft needs %s bins for this n_fft, not %s",
                      dim_text(a, is_half ? half : size), dim_text(a, bins));
    if (is_complex ? is_half : value_is_complex(f.window))
        return refuse(a, "istft gives complex numbers only with return_complex and both sides");
    if (f.hop > (arg_given(a, "win_length") ? arg_int(a, "win_length") : f.size))
        return refuse(a, "istft's frames must overlap; lower hop_length to win_length or less");
    Value *frames = graph_fft(g, graph_transpose(g, as_parts(g, z), -2, -3), -2,
                              is_complex ? FFT_BACKWARD : FFT_TO_REAL,
                              arg_bool(a, "normalized") ? FFT_BY_ROOT : FFT_BY_LENGTH, size);
    frames = graph_mul(g, from_parts(g, frames), f.window);
    Value *weights =
        graph_expand(g, graph_mul(g, f.window, f.window), SHAPE(value_dim(z, -1), size));
    Value *envelope = from_parts(g, overlapped(a, &f, as_parts(g, weights)));
    Value *is_gap = compare(g, graph_unary(g, SCALAR_ABS, envelope), SCALAR_LESS, 1e-11);
    envelope = graph_checked(a->g, envelope, compare(g, is_gap, SCALAR_EQUAL, 0),
                             "istft's sum of overlapping windows must be nonzero");
    Value *y = graph_div(g, from_parts(g, overlapped(a, &f, as_parts(g, frames))), envelope);
    if (arg_given(a, "length"))
        y = graph_pad(g, y, -1, dim_of(0), dim_sub(arg_dim(a, "length"), value_dim(y, -1)), 0);
    return give(a, y);
}

#define FRAMING "(input, n_fft, hop_length=None, win_length=None, window=None, center=True, "

static const Native functions[] = {
    {"stft" FRAMING "pad_mode='reflect', normalized=False, onesided=None, return_complex=None, "
     "align_to_window=None)",
     stft},
    {"istft" FRAMING "normalized=False, onesided=None, length=None, return_complex=False)", istft},
    {0},
};

const Table short_time_tables[] = {{IN_TORCH_AND_TENSOR, functions}, {0}};
