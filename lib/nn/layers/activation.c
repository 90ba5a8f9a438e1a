/* Activations, and softmax. At a kink each takes the gradient that PyTorch takes. */
#include "graph/complex.h"
#include "nn/family.h"
#include "nn/formulas.h"

#include <float.h>
#include <math.h>

static Object unary(Arguments *a)
{
    return give_in_place(a, graph_unary(a->g, (Scalar)a->row->tag, arg_tensor(a, "input")));
}

/* ---- Straight pieces ---- */

static Value *leak(Graph *g, Value *x, Value *slope)
{
    return graph_where(g, compare(g, x, SCALAR_LESS_EQUAL, 0), graph_mul(g, x, slope), x);
}

static Object leaky_relu(Arguments *a)
{
    Value *x = arg_floats(a, "input");
    return give_in_place(a, leak(a->g, x, graph_scalar(a->g, arg_real(a, "negative_slope"))));
}

/* The slope is random in training, and otherwise its mean. */
static Object rrelu(Arguments *a)
{
    Value *x = arg_floats(a, "input");
    double least = arg_real(a, "lower"), most = arg_real_in(a, "upper", least, INFINITY);
    DrawAttributes slopes = {x->type.shape, x->type.dtype, DISTRIBUTION_UNIFORM, least, most};
    Value *slope =
        arg_bool(a, "training") ? draw(a, slopes) : graph_scalar(a->g, (least + most) / 2);
    return give_in_place(a, leak(a->g, x, slope));
}

static Object prelu(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_floats(a, "input"), *slope = arg_tensor(a, "weight");
    Dim count = shape_count(&slope->type.shape);
    if (dim_is(count, 1))
        return give(a, leak(g, x, graph_reshape(g, slope, (Shape){0})));
    if (dims_differ(count, value_dim(x, 1)))
        return refuse_size(a, count, "channels", "%s", dim_text(a, value_dim(x, 1)));
    return give(a, leak(g, x, graph_along_channels(g, slope, value_rank(x))));
}

static Object new_prelu(Arguments *a)
{
    Module *module = module_new(a, a->row->data);
    Shape shape = SHAPE(arg_size(a, "num_parameters"));
    module_set(a->in, module, "weight", constant_parameter(a, shape, arg_real(a, "init")));
    return object_module(module);
}

/* Unlike clamp, it has no gradient at its bounds. */
static Value *saturate(Graph *g, Value *x, double least, double most)
{
    Value *raised = least == 0 ? graph_unary(g, SCALAR_RELU, x)
                               : fill_where(g, x, compare(g, x, SCALAR_LESS_EQUAL, least), least);
    Value *is_high = graph_binary(g, SCALAR_LESS_EQUAL, graph_scalar(g, most), raised);
    return fill_where(g, raised, is_high, most);
}

static Object hardtanh(Arguments *a)
{
    double least = arg_real(a, "min_val"), most = arg_real(a, "max_val");
    if (least > most)
        return refuse(a, "min_val must be at most max_val");
    return give_in_place(a, saturate(a->g, arg_tensor(a, "input"), least, most));
}

static Object relu6(Arguments *a)
{
    return give_in_place(a, saturate(a->g, arg_tensor(a, "input"), 0, 6));
}

static Value *hard_sigmoid(Graph *g, Value *x)
{
    return graph_scale(g, saturate(g, graph_shift(g, x, 3), 0, 6), 1.0 / 6);
}

static Object hardsigmoid(Arguments *a)
{
    return give_in_place(a, hard_sigmoid(a->g, arg_floats(a, "input")));
}

static Object hardswish(Arguments *a)
{
    Value *x = arg_floats(a, "input");
    return give_in_place(a, graph_mul(a->g, x, hard_sigmoid(a->g, x)));
}

static Object threshold(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    Value *is_low = compare(a->g, x, SCALAR_LESS_EQUAL, arg_real(a, "threshold"));
    return give_in_place(a, fill_where(a->g, x, is_low, arg_real(a, "value")));
}

/* `y` where x is further than `width` from 0, and 0 elsewhere. */
static Value *outside(Graph *g, Value *x, double width, Value *y)
{
    return fill_where(g, y, compare(g, graph_unary(g, SCALAR_ABS, x), SCALAR_LESS_EQUAL, width), 0);
}

static Object hardshrink(Arguments *a)
{
    Value *x = arg_floats(a, "input");
    return give(a, outside(a->g, x, arg_real(a, "lambd"), x));
}

static Object softshrink(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_floats(a, "input");
    double width = arg_real_in(a, "lambd", 0, INFINITY);
    Value *nearer = graph_sub(g, x, graph_scale(g, graph_unary(g, SCALAR_SIGN, x), width));
    return give(a, outside(g, x, width, nearer));
}

/* ---- Curves. The side that `where` does not take is kept finite, or its gradient would be NaN.
 * ---- */

/* x where it is positive; elsewhere alpha * (exp(rate * x) - 1). */
static Value *exponential_unit(Graph *g, Value *x, double alpha, double rate)
{
    Value *is_low = compare(g, x, SCALAR_LESS_EQUAL, 0);
    Value *low = graph_unary(g, SCALAR_EXPM1, graph_scale(g, fill_unless(g, x, is_low, 0), rate));
    return graph_where(g, is_low, graph_scale(g, low, alpha), x);
}

static Object elu(Arguments *a)
{
    return give_in_place(a,
                         exponential_unit(a->g, arg_floats(a, "input"), arg_real(a, "alpha"), 1));
}

static Object celu(Arguments *a)
{
    double alpha = arg_real(a, "alpha");
    if (alpha == 0)
        return refuse(a, "%s's alpha must not be 0", a->name);
    return give_in_place(a, exponential_unit(a->g, arg_floats(a, "input"), alpha, 1 / alpha));
}

static Object selu(Arguments *a)
{
    const double alpha = 1.6732632423543772, scale = 1.0507009873554805;
    Value *y = exponential_unit(a->g, arg_floats(a, "input"), alpha, 1);
    return give_in_place(a, graph_scale(a->g, y, scale));
}

static Object gelu(Arguments *a)
{
    static const char *const approximations[] = {"none", "tanh", NULL};
    Graph *g = a->g;
    Value *x = arg_floats(a, "input");
    if (arg_choice(a, "approximate", approximations) == 0)
        return give(a, graph_unary(g, SCALAR_GELU, x));
    Value *cubic = graph_mul(g, x, graph_shift(g, graph_scale(g, graph_mul(g, x, x), 0.044715), 1));
    Value *curve = graph_unary(g, SCALAR_TANH, graph_scale(g, cubic, sqrt(2 / M_PI)));
    return give(a, graph_mul(g, graph_scale(g, x, 0.5), graph_shift(g, curve, 1)));
}

static Object silu(Arguments *a)
{
    Value *x = arg_inexact(a, "input");
    return give_in_place(a, graph_mul(a->g, x, graph_unary(a->g, SCALAR_SIGMOID, x)));
}

/* log(1 + exp(beta * x)) / beta, or x itself beyond the threshold. */
static Value *soft_plus(Graph *g, Value *x, double beta, double threshold)
{
    Value *scaled = graph_scale(g, x, beta);
    Value *is_low = compare(g, scaled, SCALAR_LESS_EQUAL, threshold);
    Value *power = graph_unary(g, SCALAR_EXP, fill_unless(g, scaled, is_low, 0));
    return graph_where(g, is_low, graph_scale(g, graph_unary(g, SCALAR_LOG1P, power), 1 / beta), x);
}

static Object softplus(Arguments *a)
{
    Value *x = arg_floats(a, "input");
    return give(a, soft_plus(a->g, x, arg_real(a, "beta"), arg_real(a, "threshold")));
}

static Object mish(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_floats(a, "input");
    return give_in_place(a, graph_mul(g, x, graph_unary(g, SCALAR_TANH, soft_plus(g, x, 1, 20))));
}

static Object softsign(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    return give(a, graph_div(g, x, graph_shift(g, graph_unary(g, SCALAR_ABS, x), 1)));
}

static Object tanhshrink(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, graph_sub(a->g, x, graph_unary(a->g, SCALAR_TANH, x)));
}

static Object logsigmoid(Arguments *a)
{
    return give(a, log_sigmoid(a->g, arg_floats(a, "input")));
}

/* ---- Along an axis ---- */

static Object glu(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_floats(a, "input");
    int axis = arg_axis(a, "dim", x);
    Dim half = dim_floor_div(value_dim(x, axis), dim_of(2));
    if (dims_differ(dim_add(half, half), value_dim(x, axis)))
        return refuse(a, "%s cannot halve dimension %d of %s", a->name, axis,
                      value_shape_text(g, x));
    Value *gate = graph_unary(g, SCALAR_SIGMOID, graph_narrow(g, x, axis, half, half));
    return give(a, graph_mul(g, graph_narrow(g, x, axis, dim_of(0), half), gate));
}

enum { PLAIN, LOGARITHM, NEGATED };

static Object softmax(Arguments *a)
{
    Value *x = arg_given(a, "dtype") ? arg_tensor(a, "input") : arg_floats(a, "input");
    x = dtype_is_float(arg_dtype(a, "dtype", x->type.dtype)) ? graph_real(a->g, x) : x;
    if (a->row->tag == NEGATED)
        x = graph_unary(a->g, SCALAR_NEG, x);
    x = graph_cast(a->g, x, arg_dtype(a, "dtype", x->type.dtype));
    /* With no dim, PyTorch guesses which axis holds the channels. */
    int64_t axis =
        arg_given(a, "dim") ? arg_int(a, "dim") : value_rank(x) > 1 && value_rank(x) != 3;
    return give(a, a->row->tag == LOGARITHM ? graph_log_softmax(a->g, x, axis)
                                            : graph_softmax(a->g, x, axis));
}

static Object softmax_of_channels(Arguments *a)
{
    return give_unbatched(a, graph_softmax(a->g, arg_batched_input(a, 2), 1));
}

/* With "hard" the result is one-hot, but keeps the gradient of the soft one. */
static Object gumbel_softmax(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_floats(a, "logits");
    int axis = arg_axis(a, "dim", x);
    Value *u =
        draw(a, (DrawAttributes){x->type.shape, DTYPE_FLOAT32, DISTRIBUTION_UNIFORM, FLT_MIN, 1});
    Value *noise = graph_unary(g, SCALAR_LOG, graph_scale(g, graph_unary(g, SCALAR_LOG, u), -1));
    Value *noisy = graph_sub(g, x, graph_cast(g, noise, x->type.dtype));
    Value *y = graph_softmax(g, graph_div(g, noisy, arg_operand(a, "tau")), axis);
    if (!arg_bool(a, "hard"))
        return give(a, y);
    Value *fixed = graph_detach(g, y), *positions = positions_along(g, y, axis);
    Value *is_beaten =
        graph_less(g, fixed, graph_reduce(g, SCALAR_MAXIMUM, fixed, INTS(axis), KEEP_DIMS));
    Value *winner = graph_reduce(g, SCALAR_MAXIMUM, fill_where(g, positions, is_beaten, 0),
                                 INTS(axis), KEEP_DIMS);
    return give(
        a, graph_add(g, graph_sub(g, y, fixed), graph_binary(g, SCALAR_EQUAL, positions, winner)));
}

static const Native functions[] = {
    {"relu(input, inplace=False)", unary, SCALAR_RELU},
    {"sigmoid(input)", unary, SCALAR_SIGMOID},
    {"tanh(input)", unary, SCALAR_TANH},
    {"leaky_relu(input, negative_slope=0.01, inplace=False)", leaky_relu},
    {"leaky_relu_(input, negative_slope=0.01)", leaky_relu},
    {"hardtanh(input, min_val=-1.0, max_val=1.0, inplace=False)", hardtanh},
    {"relu6(input, inplace=False)", relu6},
    {"hardsigmoid(input, inplace=False)", hardsigmoid},
    {"hardswish(input, inplace=False)", hardswish},
    {"elu(input, alpha=1.0, inplace=False)", elu},
    {"elu_(input, alpha=1.0)", elu},
    {"gelu(input, approximate='none')", gelu},
    {"silu(input, inplace=False)", silu},
    {"softplus(input, beta=1.0, threshold=20.0)", softplus},
    {"mish(input, inplace=False)", mish},
    {"softsign(input)", softsign},
    {"softshrink(input, lambd=0.5)", softshrink},
    {"tanhshrink(input)", tanhshrink},
    {"logsigmoid(input)", logsigmoid},
    {"glu(input, dim=-1)", glu},
    {"softmax(input, dim=None, *, dtype=None)", softmax, PLAIN},
    {"log_softmax(input, dim=None, *, dtype=None)", softmax, LOGARITHM},
    {"softmin(input, dim=None, *, dtype=None)", softmax, NEGATED},
    {"gumbel_softmax(logits, tau=1, hard=False, *, dim=-1)", gumbel_softmax},
    {0},
};

static const Native torch_functions[] = {
    {"relu_(input)", unary, SCALAR_RELU},
    {"prelu(input, weight)", prelu},
    {"rrelu(input, lower=1 / 8, upper=1 / 3, training=False, inplace=False)", rrelu},
    {"threshold(input, threshold, value, inplace=False)", threshold},
    {"celu(input, alpha=1.0, inplace=False)", celu},
    {"selu(input, inplace=False)", selu},
    {0},
};

static const Native tensor_functions[] = {
    {"softmax(input, dim, dtype=None)", softmax, PLAIN},
    {"log_softmax(input, dim, dtype=None)", softmax, LOGARITHM},
    {0},
};

static const Native everywhere[] = {{"hardshrink(input, lambd=0.5)", hardshrink}, {0}};

static const Native layers[] = {
    {"ReLU(inplace=False)", new_layer, .data = FORWARD(unary, SCALAR_RELU)},
    {"Sigmoid()", new_layer, .data = FORWARD(unary, SCALAR_SIGMOID)},
    {"Tanh()", new_layer, .data = FORWARD(unary, SCALAR_TANH)},
    {"LeakyReLU(negative_slope=0.01, inplace=False)", new_layer, .data = FORWARD(leaky_relu)},
    {"PReLU(num_parameters=1, init=0.25, device=None, dtype=None)", new_prelu,
     .data = FORWARD(prelu)},
    {"RReLU(lower=1 / 8, upper=1 / 3, inplace=False)", new_layer, .data = FORWARD(rrelu)},
    {"Threshold(threshold, value, inplace=False)", new_layer, .data = FORWARD(threshold)},
    {"Hardshrink(lambd=0.5)", new_layer, .data = FORWARD(hardshrink)},
    {"Softshrink(lambd=0.5)", new_layer, .data = FORWARD(softshrink)},
    {"Tanhshrink()", new_layer, .data = FORWARD(tanhshrink)},
    {"Hardtanh(min_val=-1.0, max_val=1.0, inplace=False)", new_layer, .data = FORWARD(hardtanh)},
    {"ReLU6(inplace=False)", new_layer, .data = FORWARD(relu6)},
    {"Hardsigmoid(inplace=False)", new_layer, .data = FORWARD(hardsigmoid)},
    {"Hardswish(inplace=False)", new_layer, .data = FORWARD(hardswish)},
    {"ELU(alpha=1.0, inplace=False)", new_layer, .data = FORWARD(elu)},
    {"CELU(alpha=1.0, inplace=False)", new_layer, .data = FORWARD(celu)},
    {"SELU(inplace=False)", new_layer, .data = FORWARD(selu)},
    {"GELU(approximate='none')", new_layer, .data = FORWARD(gelu)},
    {"SiLU(inplace=False)", new_layer, .data = FORWARD(silu)},
    {"Softplus(beta=1.0, threshold=20.0)", new_layer, .data = FORWARD(softplus)},
    {"Mish(inplace=False)", new_layer, .data = FORWARD(mish)},
    {"Softsign()", new_layer, .data = FORWARD(softsign)},
    {"LogSigmoid()", new_layer, .data = FORWARD(logsigmoid)},
    {"GLU(dim=-1)", new_layer, .data = FORWARD(glu)},
    {"Softmax(dim=None)", new_layer, .data = FORWARD(softmax, PLAIN)},
    {"Softmin(dim=None)", new_layer, .data = FORWARD(softmax, NEGATED)},
    {"Softmax2d()", new_layer, .data = FORWARD(softmax_of_channels)},
    {"LogSoftmax(dim=None)", new_layer, .data = FORWARD(softmax, LOGARITHM)},
    {0},
};

const Table activation_tables[] = {{IN_F, functions},
                                   {IN_F " " IN_TORCH, torch_functions},
                                   {IN_TORCH_AND_TENSOR, tensor_functions},
                                   {IN_F " " IN_TORCH_AND_TENSOR, everywhere},
                                   {IN_NN, layers},
                                   {0}};
