/* The windows of torch.signal.windows, and those under torch itself. They are worked out in
 * float64. */
#include "nn/formulas.h"
#include "nn/tensor/factory.h"

#include <math.h>

typedef struct {
    int64_t length;
    double span;      /* from the first position to the one that closes the window */
    Value *positions; /* 0, 1, ... */
} Taper;

static Taper arg_taper(Arguments *a)
{
    bool is_signal = arg_given(a, "M");
    Taper t = {arg_int_from(a, is_signal ? "M" : "window_length", 0)};
    bool is_periodic = is_signal ? !arg_bool(a, "sym") : arg_bool(a, "periodic");
    t.span = (double)(t.length - !(is_periodic && t.length > 1));
    t.positions = graph_cast(a->g, graph_arange(a->g, dim_of(t.length)), DTYPE_FLOAT64);
    return t;
}

/* From -1 at the first position to 1 at the closing one. */
static Value *from_middle(Graph *g, const Taper *t)
{
    return graph_div(g, graph_shift(g, t->positions, -t->span / 2),
                     graph_scalar(g, fmax(t->span, 1) / 2));
}

static Object give_window(Arguments *a, Value *window)
{
    return give(a, graph_cast(a->g, window, arg_float_dtype(a)));
}

/* w0 - w1 cos(x) + w2 cos(2 x) - ..., as x goes once round. */
static Object give_cosine_sum(Arguments *a, int count, const double *weights)
{
    Graph *g = a->g;
    Taper t = arg_taper(a);
    Value *sum = graph_full_like(g, t.positions, t.length == 1);
    for (int i = 0; i < count && t.length > 1; i++) {
        /* ONNX Runtime has a sine of float64, but no cosine. */
        Value *angles = graph_scale(g, t.positions, 2 * M_PI * i / t.span);
        Value *wave = graph_unary(g, SCALAR_SIN, graph_shift(g, angles, M_PI_2));
        sum = graph_add(g, sum, graph_scale(g, wave, i % 2 ? -weights[i] : weights[i]));
    }
    return give_window(a, sum);
}

/* The row has the weights, and its tag counts them. */
static Object fixed_cosine_sum(Arguments *a)
{
    return give_cosine_sum(a, a->row->tag, a->row->data);
}

static Object general_hamming(Arguments *a)
{
    double alpha = arg_real(a, "alpha");
    double beta = arg_given(a, "beta") ? arg_real(a, "beta") : 1 - alpha;
    return give_cosine_sum(a, 2, (double[]){alpha, beta});
}

static Object general_cosine(Arguments *a)
{
    Sequence given = arg_items(a, "a");
    if (!given.count)
        return refuse(a, "general_cosine needs at least one coefficient in a");
    double *weights = NEW_ARRAY(a->arena, double, given.count);
    for (int i = 0; i < given.count; i++)
        weights[i] = object_as_real(a->in, given.items[i], "a coefficient");
    return give_cosine_sum(a, given.count, weights);
}

static Object bartlett(Arguments *a)
{
    Graph *g = a->g;
    Taper t = arg_taper(a);
    return give_window(
        a, graph_sub(g, graph_scalar(g, 1), graph_unary(g, SCALAR_ABS, from_middle(g, &t))));
}

static Object cosine(Arguments *a)
{
    Graph *g = a->g;
    Taper t = arg_taper(a);
    Value *angles = graph_scale(g, graph_shift(g, t.positions, 0.5), M_PI / (t.span + 1));
    return give_window(a, graph_unary(g, SCALAR_SIN, angles));
}

static Object exponential(Arguments *a)
{
    Graph *g = a->g;
    Taper t = arg_taper(a);
    if (arg_given(a, "center") && arg_bool(a, "sym"))
        return refuse(a, "a symmetric window has no choice of center; set sym=False");
    double centre = arg_given(a, "center") ? arg_real(a, "center") : t.span / 2;
    Value *distance = graph_unary(g, SCALAR_ABS, graph_shift(g, t.positions, -centre));
    return give_window(
        a, graph_unary(g, SCALAR_EXP, graph_scale(g, distance, -1 / arg_positive(a, "tau"))));
}

static Object gaussian(Arguments *a)
{
    Graph *g = a->g;
    Taper t = arg_taper(a);
    Value *z = graph_scale(g, graph_shift(g, t.positions, -t.span / 2), 1 / arg_positive(a, "std"));
    return give_window(a, graph_unary(g, SCALAR_EXP, graph_scale(g, graph_mul(g, z, z), -0.5)));
}

/* i0(beta sqrt(1 - x²)) / i0(beta) */
static Object kaiser(Arguments *a)
{
    Graph *g = a->g;
    Taper t = arg_taper(a);
    Value *x = from_middle(g, &t), *order = graph_integer(g, 0);
    Value *beta = graph_full(g, (Shape){0}, DTYPE_FLOAT64, arg_real_in(a, "beta", 0, INFINITY));
    Value *height =
        graph_unary(g, SCALAR_SQRT, graph_sub(g, graph_scalar(g, 1), graph_mul(g, x, x)));
    Value *window = graph_binary(g, SCALAR_BESSEL_I, order, graph_mul(g, beta, height));
    return give_window(a, graph_div(g, window, graph_binary(g, SCALAR_BESSEL_I, order, beta)));
}

#define WEIGHTS(...)                                                        \
    fixed_cosine_sum, COUNT_OF(((double[]){__VA_ARGS__})), (const double[]) \
    {                                                                       \
        __VA_ARGS__                                                         \
    }
#define HANN WEIGHTS(0.5, 0.5)
#define BLACKMAN WEIGHTS(0.42, 0.5, 0.08)
#define OPTIONS "sym=True, dtype=None, layout=None, device=None, requires_grad=False)"

static const Native in_signal[] = {
    {"bartlett(M, *, " OPTIONS, bartlett},
    {"blackman(M, *, " OPTIONS, BLACKMAN},
    {"cosine(M, *, " OPTIONS, cosine},
    {"exponential(M, *, center=None, tau=1.0, " OPTIONS, exponential},
    {"gaussian(M, *, std=1.0, " OPTIONS, gaussian},
    {"general_cosine(M, *, a, " OPTIONS, general_cosine},
    {"general_hamming(M, *, alpha=0.54, " OPTIONS, general_hamming},
    {"hamming(M, *, " OPTIONS, WEIGHTS(0.54, 0.46)},
    {"hann(M, *, " OPTIONS, HANN},
    {"kaiser(M, *, beta=12.0, " OPTIONS, kaiser},
    {"nuttall(M, *, " OPTIONS, WEIGHTS(0.3635819, 0.4891775, 0.1365995, 0.0106411)},
    {0},
};

static const Native in_torch[] = {
    {"bartlett_window(window_length, periodic=True, *, " FACTORY, bartlett},
    {"blackman_window(window_length, periodic=True, *, " FACTORY, BLACKMAN},
    {"hamming_window(window_length, periodic=True, alpha=0.54, beta=0.46, *, " FACTORY,
     general_hamming},
    {"hann_window(window_length, periodic=True, *, " FACTORY, HANN},
    {"kaiser_window(window_length, periodic=True, beta=12.0, *, " FACTORY, kaiser},
    {0},
};

const Table windows_tables[] = {{"torch.signal.windows", in_signal}, {IN_TORCH, in_torch}, {0}};
