/* Random tensors. While modules are built they take from PyTorch's generator what PyTorch takes. */
#include "nn/elementwise/operands.h"
#include "nn/formulas.h"
#include "nn/tensor/factory.h"

#include <math.h>

static Value *draw_standard(Arguments *a, Shape shape, DType dtype, Distribution distribution)
{
    arg_unsupported(a, "generator");
    return draw(a, (DrawAttributes){shape, dtype, distribution, 0, 1});
}

/* In [0, 1). PyTorch draws doubles for most distributions; a trace has no use for them. */
static Value *draw_unit(Arguments *a, Shape shape, DType wanted)
{
    DType dtype = a->generator || wanted == DTYPE_FLOAT64 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    return draw_standard(a, shape, dtype, DISTRIBUTION_UNIFORM);
}

/* ---- Real numbers ---- */

/* The tag is the distribution. */
static Object standard_random(Arguments *a)
{
    Type type = arg_new_type(a, DTYPE_FLOAT32);
    return give(a, draw_standard(a, type.shape, type.dtype, (Distribution)a->row->tag));
}

static Object normal(Arguments *a)
{
    Graph *g = a->g;
    if (arg(a, "std").kind != OBJECT_TENSOR)
        arg_real_in(a, "std", 0, INFINITY);
    Operands o = arg_operands(a, 2, DOMAIN_FLOAT);
    bool has_tensor = arg(a, "mean").kind == OBJECT_TENSOR || arg(a, "std").kind == OBJECT_TENSOR;
    if (has_tensor == arg_given(a, "size"))
        return refuse(a, "normal takes either a size, or a tensor for its mean or std");
    Type type = arg_new_type(a, o.dtype);
    Shape shape = has_tensor ? graph_add(g, o.x, o.y)->type.shape : type.shape;
    Value *noise = draw_standard(a, shape, type.dtype, DISTRIBUTION_NORMAL);
    return give_as(a, type.dtype, graph_detach(g, graph_multiply_add(g, noise, o.y, o.x)));
}

/* With a rate of 1. It is never 0, as it may be divided by. */
static Value *draw_exponential(Arguments *a, const Value *like)
{
    Graph *g = a->g;
    Value *u = draw_unit(a, like->type.shape, like->type.dtype);
    u = fill_where(g, u, compare(g, u, SCALAR_EQUAL, 0), 0x1p-24);
    return negated(g, graph_unary(g, SCALAR_LOG1P, negated(g, u)));
}

static Object overwrite(Arguments *a, Value *numbers)
{
    return tensor_assign(a->in, arg(a, "input"), numbers);
}

static Object fill_exponential(Arguments *a)
{
    Value *x = draw_exponential(a, arg_floats(a, "input"));
    return overwrite(a, graph_scale(a->g, x, 1 / arg_positive(a, "lambd")));
}

static Object fill_cauchy(Arguments *a)
{
    Graph *g = a->g;
    Type type = arg_floats(a, "input")->type;
    Value *angle = graph_scale(g, graph_shift(g, draw_unit(a, type.shape, type.dtype), -0.5), M_PI);
    Value *x = graph_div(g, graph_unary(g, SCALAR_SIN, angle), graph_unary(g, SCALAR_COS, angle));
    x = graph_scale(g, x, arg_positive(a, "sigma"));
    return overwrite(a, graph_shift(g, x, arg_real(a, "median")));
}

static Object fill_log_normal(Arguments *a)
{
    Graph *g = a->g;
    Type type = arg_floats(a, "input")->type;
    Value *x =
        draw_standard(a, type.shape, dtype_promote(type.dtype, DTYPE_FLOAT32), DISTRIBUTION_NORMAL);
    x = graph_shift(g, graph_scale(g, x, arg_positive(a, "std")), arg_real(a, "mean"));
    return overwrite(a, graph_unary(g, SCALAR_EXP, x));
}

/* ---- Whole numbers ---- */

/* 32 random bits each, as int64. */
static Value *draw_words(Arguments *a, Shape shape)
{
    Graph *g = a->g;
    if (a->generator)
        return graph_cast(g, draw_standard(a, shape, DTYPE_FLOAT64, DISTRIBUTION_WORDS),
                          DTYPE_INT64);
    Value *halves[2];
    for (int i = 0; i < COUNT_OF(halves); i++)
        halves[i] =
            graph_cast(g, graph_scale(g, draw_unit(a, shape, DTYPE_FLOAT32), 0x1p16), DTYPE_INT64);
    return graph_multiply_add(g, halves[0], graph_integer(g, 1 << 16), halves[1]);
}

/* From 0 to range - 1: the remainder of one word or, where that would be uneven, of two. */
static Value *draw_below(Arguments *a, Shape shape, Dim range)
{
    Graph *g = a->g;
    Value *divisor = graph_size(g, range);
    if (dim_is_known(range) && range.constant < 1 << 28)
        return graph_binary(g, SCALAR_REMAINDER, draw_words(a, shape), divisor);
    Value *pairs = draw_words(a, SHAPE(shape_count(&shape), dim_of(2)));
    Value *bits = graph_multiply_add(g, graph_select(g, pairs, 1, dim_of(0)),
                                     graph_integer(g, (int64_t)1 << 32),
                                     graph_select(g, pairs, 1, dim_of(1)));
    /* Read without a sign, negative bits are greater by twice 2 ** 63. */
    Value *sign_share = graph_binary(g, SCALAR_REMAINDER, graph_integer(g, INT64_MIN), divisor);
    sign_share = fill_unless(g, sign_share, compare(g, bits, SCALAR_LESS, 0), 0);
    Value *rest = graph_binary(g, SCALAR_REMAINDER, bits, divisor);
    for (int i = 0; i < 2; i++)
        rest = graph_binary(g, SCALAR_REMAINDER, graph_sub(g, rest, sign_share), divisor);
    return graph_reshape(g, rest, shape);
}

static Value *draw_between(Arguments *a, Type type, Dim low, Dim high)
{
    Graph *g = a->g;
    Dim range = dim_sub(high, low);
    if (!dim_is_valid(range) || dim_at_most(range, dim_of(0)))
        return graph_fail(g, "%s cannot draw from %s up to %s", a->name, dim_text(a, low),
                          dim_text(a, high));
    int64_t most = largest_integer(type.dtype), least = type.dtype <= DTYPE_UINT8 ? 0 : -most - 1;
    if ((dim_is_known(low) && low.constant < least) ||
        (dim_is_known(high) && high.constant - 1 > most))
        return graph_fail(g, "%s does not hold every number from %s up to %s; use a wider dtype",
                          dtype_names[type.dtype], dim_text(a, low), dim_text(a, high));
    Value *x = graph_add(g, draw_below(a, type.shape, range), graph_size(g, low));
    return graph_cast(g, x, type.dtype);
}

/* With one bound, that is the high one, and the size may have taken its place. */
static Object random_integers(Arguments *a)
{
    bool size_is_early = object_is_sequence(arg(a, "high")) && !arg_given(a, "size");
    bool has_high = arg_given(a, "high") && !size_is_early;
    if (!size_is_early && !arg_given(a, "size") && !arg_given(a, "input"))
        return refuse(a, "randint needs a size, as in randint(10, (2, 3))");
    Type type = arg_new_type(a, DTYPE_INT64);
    if (size_is_early)
        type.shape = arg_shape(a, "high");
    Dim low = has_high && arg_given(a, "low") ? arg_dim(a, "low") : dim_of(0);
    return give(a, draw_between(a, type, low, arg_dim(a, has_high ? "high" : "low")));
}

/* random_(7) draws below 7, and random_(7, None) from 7 up to all that the dtype holds. */
static Object fill_integers(Arguments *a)
{
    Type type = arg_tensor(a, "input")->type;
    Dim low = dim_of(0), high = dim_of(min_i64(largest_integer(type.dtype), INT64_MAX - 1) + 1);
    bool has_to = arg(a, "to").kind != OBJECT_ELLIPSIS;
    if (arg_given(a, "from_"))
        *(has_to ? &low : &high) = arg_dim(a, "from_");
    if (has_to && arg_given(a, "to"))
        high = arg_dim(a, "to");
    return overwrite(a, draw_between(a, type, low, high));
}

static Object permutation(Arguments *a)
{
    Shape shape = SHAPE(arg_dim(a, "n"));
    Value *order = a->generator ? draw_standard(a, shape, DTYPE_FLOAT64, DISTRIBUTION_PERMUTATION)
                                : graph_argsort(a->g, draw_words(a, shape), 0, false);
    return give_as(a, arg_new_type(a, DTYPE_INT64).dtype, order);
}

/* ---- Trials ---- */

static Object bernoulli(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_given(a, "p") ? arg_tensor(a, "input") : arg_floats(a, "input");
    Value *p = arg_given(a, "p") ? graph_scalar(g, arg_real_in(a, "p", 0, 1)) : x;
    Value *u = arg_given(a, "p")
                   ? draw_unit(a, x->type.shape, x->type.dtype)
                   : draw_standard(a, x->type.shape, dtype_promote(x->type.dtype, DTYPE_FLOAT32),
                                   DISTRIBUTION_UNIFORM);
    return give_as(a, x->type.dtype, graph_less(g, u, p));
}

/* The number of trials up to the first success. */
static Object fill_geometric(Arguments *a)
{
    Graph *g = a->g;
    Type type = arg_tensor(a, "input")->type;
    double p = arg_real(a, "p");
    if (!(p > 0 && p < 1))
        return refuse(a, "p of geometric_ must lie between 0 and 1, not %g", p);
    Value *u = draw_unit(a, type.shape, type.dtype);
    u = fill_where(g, u, compare(g, u, SCALAR_EQUAL, 0), 0x1p-24);
    Value *backwards = graph_scale(g, graph_unary(g, SCALAR_LOG, u), -1 / log1p(-p));
    return overwrite(a, negated(g, graph_unary(g, SCALAR_FLOOR, backwards)));
}

/* Each of `count` samples a row is found among the running sums of the weights, by bisection. */
static Value *sample_with_replacement(Arguments *a, Value *weights, Dim count)
{
    enum { MAX_CATEGORIES = 1 << 24 }; /* as in PyTorch */
    Graph *g = a->g;
    Dim width = value_dim(weights, 1), last = dim_sub(width, dim_of(1));
    Value *sums = graph_cumsum(g, graph_cast(g, weights, DTYPE_FLOAT64), 1);
    Shape shape = SHAPE(value_dim(weights, 0), count);
    Value *targets =
        graph_mul(g, draw_unit(a, shape, DTYPE_FLOAT64), graph_narrow(g, sums, 1, last, dim_of(1)));
    Value *found = graph_full(g, shape, DTYPE_INT64, 0);
    int64_t step = 1;
    while (step <= (dim_is_known(width) ? last.constant : MAX_CATEGORIES - 1) / 2)
        step *= 2;
    for (; step; step /= 2) {
        Value *ahead = graph_add(g, found, graph_integer(g, step - 1));
        ahead = graph_binary(g, SCALAR_MINIMUM, ahead, graph_size(g, last));
        Value *passes = graph_binary(g, SCALAR_LESS_EQUAL, gather(g, sums, 1, ahead), targets);
        found = graph_where(g, passes, graph_add(g, ahead, graph_integer(g, 1)), found);
    }
    return found;
}

/* The categories run a race, in which each one's time is exponential with its weight as rate. */
static Value *sample_without_replacement(Arguments *a, Value *weights, Dim count)
{
    Graph *g = a->g;
    Value *speeds = graph_div(g, weights, draw_exponential(a, weights));
    return graph_narrow(g, graph_argsort(g, speeds, 1, true), 1, dim_of(0), count);
}

static Object multinomial(Arguments *a)
{
    Graph *g = a->g;
    Value *given = arg_floats(a, "input");
    Dim count = arg_dim(a, "num_samples"), width = value_dim(given, -1);
    bool replaces = arg_bool(a, "replacement");
    if (value_rank(given) != 1 && value_rank(given) != 2)
        return refuse(a, "multinomial expects [categories] or [batch, categories] but gets %s",
                      value_shape_text(g, given));
    if (dim_at_most(count, dim_of(0)) ||
        (!replaces && dim_at_most(dim_add(width, dim_of(1)), count)))
        return refuse(a, "multinomial cannot take %s samples from %s categories%s",
                      dim_text(a, count), dim_text(a, width),
                      replaces ? "" : " without replacement");
    Value *weights = value_rank(given) == 1 ? graph_unsqueeze(g, given, 0) : given;
    Value *samples = replaces && !dim_is(count, 1) ? sample_with_replacement(a, weights, count)
                                                   : sample_without_replacement(a, weights, count);
    Value *most = graph_reduce(g, SCALAR_MAXIMUM, weights, INTS(1), KEEP_DIMS);
    Value *least = graph_reduce(g, SCALAR_MINIMUM, weights, INTS(1), KEEP_DIMS);
    Value *is_valid =
        test_both(g, graph_is_finite(g, most), graph_less(g, graph_integer(g, 0), most));
    is_valid =
        test_both(g, is_valid, graph_binary(g, SCALAR_LESS_EQUAL, graph_integer(g, 0), least));
    samples =
        graph_checked(g, samples, is_valid,
                      "a row of multinomial's weights must be finite, at least 0 and not all 0");
    return give(a, value_rank(given) == 1 ? graph_squeeze(g, samples, 0) : samples);
}

#define GENERATOR "generator=None"

static const Native functions[] = {
    {"rand(" SIZES GENERATOR ", " FACTORY, standard_random, DISTRIBUTION_UNIFORM},
    {"randn(" SIZES GENERATOR ", " FACTORY, standard_random, DISTRIBUTION_NORMAL},
    {"rand_like(input, *, " FACTORY_LIKE, standard_random, DISTRIBUTION_UNIFORM},
    {"randn_like(input, *, " FACTORY_LIKE, standard_random, DISTRIBUTION_NORMAL},
    {"normal(mean, std=1.0, size=None, *, " GENERATOR ", " FACTORY, normal},
    {"randint(low=None, high=None, size=None, *, " GENERATOR ", " FACTORY, random_integers},
    {"randint_like(input, low=None, high=None, *, " FACTORY_LIKE, random_integers},
    {"randperm(n, *, " GENERATOR ", " FACTORY, permutation},
    {0},
};

static const Native trials[] = {
    {"bernoulli(input, p=None, *, " GENERATOR ")", bernoulli},
    {"multinomial(input, num_samples, replacement=False, *, " GENERATOR ")", multinomial},
    {0},
};

static const Native methods[] = {
    {"exponential_(input, lambd=1.0, *, " GENERATOR ")", fill_exponential},
    {"cauchy_(input, median=0.0, sigma=1.0, *, " GENERATOR ")", fill_cauchy},
    {"log_normal_(input, mean=1.0, std=2.0, *, " GENERATOR ")", fill_log_normal},
    {"geometric_(input, p, *, " GENERATOR ")", fill_geometric},
    {"random_(input, from_=None, to=..., *, " GENERATOR ")", fill_integers},
    {0},
};

const Table random_tables[] = {
    {IN_TORCH, functions}, {IN_TORCH_AND_TENSOR, trials}, {IN_TENSOR, methods}, {0}};
