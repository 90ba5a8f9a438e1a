/* Overwriting a tensor: torch.nn.init, and the methods that fill. */
#include "graph/complex.h"
#include "graph/control.h"
#include "nn/family.h"
#include "nn/formulas.h"

#include <math.h>

static Object assign(Arguments *a, Value *value)
{
    return tensor_assign(a->in, arg(a, "tensor"), value);
}

/* ---- Constants ---- */

/* The tag is the number. */
static Object fill_constant(Arguments *a)
{
    return assign(a, graph_integer(a->g, a->row->tag));
}

/* The row's data names the source. */
static Object fill_from(Arguments *a)
{
    return assign(a, arg_operand(a, a->row->data));
}

/* ---- Distributions ---- */

static Value *draw_like(Arguments *a, Distribution distribution, double first, double second)
{
    Type type = arg_inexact(a, "tensor")->type;
    return draw(a, (DrawAttributes){type.shape, type.dtype, distribution, first, second});
}

static Object fill_uniform(Arguments *a)
{
    double least = arg_real(a, "a");
    return assign(a,
                  draw_like(a, DISTRIBUTION_UNIFORM, least, arg_real_in(a, "b", least, INFINITY)));
}

static Object fill_normal(Arguments *a)
{
    double deviation = arg_real_in(a, "std", 0, INFINITY);
    return assign(a, draw_like(a, DISTRIBUTION_NORMAL, arg_real(a, "mean"), deviation));
}

static Object fill_bernoulli(Arguments *a)
{
    Shape shape = arg_tensor(a, "tensor")->type.shape;
    /* PyTorch draws doubles for this. */
    DType dtype = a->generator ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    Value *u = draw(a, (DrawAttributes){shape, dtype, DISTRIBUTION_UNIFORM, 0, 1});
    return assign(a, graph_less(a->g, u, arg_operand(a, "p")));
}

/* By the inverse of the distribution function, as PyTorch 2.10 does it. */
static Object fill_truncated_normal(Arguments *a)
{
    Graph *g = a->g;
    double mean = arg_real(a, "mean"), spread = arg_real_in(a, "std", 0, INFINITY) * M_SQRT2;
    double least = arg_real(a, "a"), most = arg_real(a, "b");
    if (!(spread > 0 && least <= most))
        return refuse(a, "trunc_normal_ needs a std greater than 0, and a at most b");
    Value *u = draw_like(a, DISTRIBUTION_UNIFORM, erf((least - mean) / spread),
                         erf((most - mean) / spread));
    Value *x = graph_unary(g, SCALAR_ERFINV, u);
    x = graph_shift(g, graph_scale(g, x, spread), mean);
    return assign(a, clamp(g, x, graph_scalar(g, least), graph_scalar(g, most)));
}

/* ---- Scaled by the fans ---- */

enum { FAN_IN, FAN_OUT };

static double fan(Arguments *a, int which)
{
    const Value *x = arg_tensor(a, "tensor");
    const Shape *shape = &x->type.shape;
    if (shape->rank < 2 || !shape_is_known(shape)) {
        refuse(a, "%s expects a weight of at least two fixed dimensions but gets %s", a->name,
               value_shape_text(a->g, x));
        return 1;
    }
    Dim count = dim_mul(shape->dims[which == FAN_IN], shape_product(shape, 2, shape->rank));
    return (double)max_i64(count.constant, 1);
}

static double gain(Arguments *a, double slope)
{
    static const char *const names[] = {
        "leaky_relu",
        "relu",
        "tanh",
        "selu",
        "sigmoid",
        "linear",
        "conv1d",
        "conv2d",
        "conv3d",
        "conv_transpose1d",
        "conv_transpose2d",
        "conv_transpose3d",
        NULL,
    };
    const double gains[] = {sqrt(2 / (1 + slope * slope)), M_SQRT2, 5.0 / 3, 0.75};
    int choice = arg_choice(a, "nonlinearity", names);
    return choice >= 0 && choice < COUNT_OF(gains) ? gains[choice] : 1;
}

static Object calculate_gain(Arguments *a)
{
    return object_float(gain(a, arg_given(a, "param") ? arg_real(a, "param") : 0.01));
}

/* The tag is the distribution. */
static Object fill_with_deviation(Arguments *a, double deviation)
{
    double bound = sqrt(3) * deviation;
    return assign(a, a->row->tag == DISTRIBUTION_NORMAL
                         ? draw_like(a, DISTRIBUTION_NORMAL, 0, deviation)
                         : draw_like(a, DISTRIBUTION_UNIFORM, -bound, bound));
}

static Object xavier(Arguments *a)
{
    double fans = fan(a, FAN_IN) + fan(a, FAN_OUT);
    return fill_with_deviation(a, arg_real_in(a, "gain", 0, INFINITY) * sqrt(2 / fans));
}

static Object kaiming(Arguments *a)
{
    static const char *const modes[] = {"fan_in", "fan_out", NULL};
    double count = fan(a, arg_choice(a, "mode", modes));
    return fill_with_deviation(a, gain(a, arg_real(a, "a")) / sqrt(count));
}

/* ---- With a structure ---- */

/* The "tensor", which has `least` to `most` dimensions, all fixed. NULL after an error. */
static Value *arg_weight(Arguments *a, int least, int most)
{
    Value *x = arg_tensor(a, "tensor");
    if (value_rank(x) < least || value_rank(x) > most || !shape_is_known(&x->type.shape))
        refuse(a, "%s expects %s%d fixed dimensions but gets %s", a->name,
               least < most ? text_format(a->arena, "%d to ", least) : "", most,
               value_shape_text(a->g, x));
    return refused(a) ? NULL : x;
}

/* Ones where each group passes its inputs on, at the middle of the window if there is one. */
static Object fill_identity(Arguments *a)
{
    Graph *g = a->g;
    bool has_window = a->row->tag;
    Value *x = has_window ? arg_weight(a, 3, 2 + MAX_SPATIAL_RANK) : arg_weight(a, 2, 2);
    int64_t groups = has_window ? arg_int_from(a, "groups", 1) : 1;
    if (!x || value_dim(x, 0).constant % groups != 0)
        return refuse(a, "groups=%" PRId64 " must divide the first dimension", groups);
    Value *output = graph_binary(g, SCALAR_REMAINDER, positions_along(g, x, 0),
                                 graph_integer(g, value_dim(x, 0).constant / groups));
    Value *is_one = graph_binary(g, SCALAR_EQUAL, output, positions_along(g, x, 1));
    for (int axis = 2; axis < value_rank(x); axis++) {
        Value *middle = graph_integer(g, value_dim(x, axis).constant / 2);
        is_one = graph_binary(g, SCALAR_AND, is_one,
                              graph_binary(g, SCALAR_EQUAL, positions_along(g, x, axis), middle));
    }
    return assign(a, is_one);
}

/* Takes (a basis with rows of zeros still to fill, a vector, its row). */
static Values extend_basis(Graph *g, Value *const *arguments, void *context)
{
    Value *basis = arguments[0], *vector = arguments[1];
    Value *rest = graph_sub(g, vector, graph_matmul(g, graph_matmul(g, basis, vector), basis));
    Value *unit = graph_div(g, rest, vector_norm(g, rest, 2, INTS(0), KEEP_DIMS));
    return value_list(g, VALUES(graph_index_put(g, basis, 0, arguments[2], unit)));
}

/* Gram and Schmidt's method, in doubles, gives the factor Q that PyTorch takes. */
static Object fill_orthogonal(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_weight(a, 2, MAX_RANK);
    if (!x)
        return NONE;
    Value *vectors = graph_flatten(g, draw_like(a, DISTRIBUTION_NORMAL, 0, 1), 1, -1);
    int other_axis = dim_at_most(value_dim(vectors, 1), value_dim(vectors, 0));
    vectors = graph_cast(g, graph_transpose(g, vectors, 0, other_axis), DTYPE_FLOAT64);
    Scan scan = {.length = value_dim(vectors, 0)};
    LIST_PUSH(g->arena, &scan.carries, graph_full_like(g, vectors, 0));
    LIST_PUSH(g->arena, &scan.sequences, vectors);
    LIST_PUSH(g->arena, &scan.sequences, graph_arange(g, scan.length));
    Values basis = graph_scan(g, scan, extend_basis, NULL);
    if (refused(a))
        return NONE;
    Value *q = graph_reshape(g, graph_transpose(g, basis.items[0], 0, other_axis), x->type.shape);
    return assign(a, graph_scale(g, q, arg_real(a, "gain")));
}

/* Normal numbers, with the same count of zeros in each column. */
static Object fill_sparse(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_weight(a, 2, 2);
    if (!x)
        return NONE;
    double zeros = ceil(arg_real_in(a, "sparsity", 0, 1) * (double)value_dim(x, 0).constant);
    Value *numbers = draw_like(a, DISTRIBUTION_NORMAL, 0, arg_real_in(a, "std", 0, INFINITY));
    Value *lots = graph_argsort(g, draw_like(a, DISTRIBUTION_UNIFORM, 0, 1), 0, false);
    return assign(a, fill_where(g, numbers, compare(g, lots, SCALAR_LESS, zeros), 0));
}

#define KAIMING "(tensor, a=0, mode='fan_in', nonlinearity='leaky_relu')"

static const Native functions[] = {
    {"zeros_(tensor)", fill_constant, 0},
    {"ones_(tensor)", fill_constant, 1},
    {"constant_(tensor, val)", fill_from, .data = "val"},
    {"uniform_(tensor, a=0.0, b=1.0)", fill_uniform},
    {"normal_(tensor, mean=0.0, std=1.0)", fill_normal},
    {"trunc_normal_(tensor, mean=0.0, std=1.0, a=-2.0, b=2.0)", fill_truncated_normal},
    {"xavier_uniform_(tensor, gain=1.0)", xavier, DISTRIBUTION_UNIFORM},
    {"xavier_normal_(tensor, gain=1.0)", xavier, DISTRIBUTION_NORMAL},
    {"kaiming_uniform_" KAIMING, kaiming, DISTRIBUTION_UNIFORM},
    {"kaiming_normal_" KAIMING, kaiming, DISTRIBUTION_NORMAL},
    {"eye_(tensor)", fill_identity, false},
    {"dirac_(tensor, groups=1)", fill_identity, true},
    {"orthogonal_(tensor, gain=1)", fill_orthogonal},
    {"sparse_(tensor, sparsity, std=0.01)", fill_sparse},
    {"calculate_gain(nonlinearity, param=None)", calculate_gain},
    {0},
};

static const Native methods[] = {
    {"fill_(tensor, value)", fill_from, .data = "value"},
    {"copy_(tensor, src, non_blocking=False)", fill_from, .data = "src"},
    {"uniform_(tensor, a=0.0, b=1.0)", fill_uniform},
    {"normal_(tensor, mean=0.0, std=1.0)", fill_normal},
    {"bernoulli_(tensor, p=0.5)", fill_bernoulli},
    {0},
};

static const Native both[] = {{"zero_(tensor)", fill_constant, 0}, {0}};

const Table init_tables[] = {
    {IN_TORCH_AND_TENSOR, both}, {IN_NN ".init", functions}, {IN_TENSOR, methods}, {0}};
