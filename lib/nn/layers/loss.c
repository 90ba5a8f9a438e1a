/* Losses between values, between distributions, and over classes. */
#include "nn/layers/loss.h"
#include "graph/complex.h"

#include <math.h>

Reduction arg_loss_reduction(Arguments *a)
{
    static const char *const names[] = {"none", "mean", "sum", NULL};
    static const char *const divergence_names[] = {"none", "mean", "sum", "batchmean", NULL};
    if (arg_given(a, "size_average") || arg_given(a, "reduce"))
        refuse(a, "size_average and reduce are obsolete; write reduction='mean', 'sum' or 'none'");
    return (Reduction)arg_choice(a, "reduction",
                                 arg_given(a, "log_target") ? divergence_names : names);
}

Object give_loss(Arguments *a, Value *losses, Value *shares)
{
    Graph *g = a->g;
    const Ints all = {0};
    Reduction reduction = arg_loss_reduction(a);
    if (reduction == REDUCE_NONE)
        return give(a, losses);
    if (reduction == REDUCE_MEAN && !shares)
        return give(a, graph_mean(g, losses, all, DROP_DIMS));
    Value *sum = graph_sum(g, losses, all, DROP_DIMS);
    if (reduction == REDUCE_SUM)
        return give(a, sum);
    if (reduction == REDUCE_BATCH_MEAN)
        return give(a, graph_div(g, sum, graph_size(g, value_dim(arg_tensor(a, "input"), 0))));
    /* When every target is ignored the loss is 0, where PyTorch's is NaN. */
    Value *total = graph_sum(g, shares, all, DROP_DIMS);
    return give(a, graph_div(g, sum, fill_where(g, total, compare(g, total, SCALAR_EQUAL, 0), 1)));
}

Value *check_loss_operand(Arguments *a, const char *name, Value *x, const Shape *shape)
{
    if (shapes_differ(&x->type.shape, shape))
        refuse(a, "%s expects a %s of shape %s but gets %s", a->name, name,
               shape_text(a->arena, shape), value_shape_text(a->g, x));
    return x;
}

/* Times the "weight", if there is one. */
static Value *weigh(Arguments *a, Value *losses)
{
    Value *weight = arg_optional_tensor(a, "weight");
    return weight ? graph_mul(a->g, losses, weight) : losses;
}

/* ---- Between values ---- */

static Object give_weighted_mean(Arguments *a, Value *losses)
{
    Value *weight = arg_optional_tensor(a, "weight");
    if (weight)
        check_loss_operand(a, "weight", weight, &losses->type.shape);
    return give_loss(a, weigh(a, losses), weight);
}

static Value *arg_difference(Arguments *a)
{
    Value *x = arg_floats(a, "input"), *target = arg_tensor(a, "target");
    return graph_sub(a->g, x, value_is_complex(target) ? arg_floats(a, "target") : target);
}

static Object squared_error(Arguments *a)
{
    Value *difference = arg_difference(a);
    return give_weighted_mean(a, graph_mul(a->g, difference, difference));
}

static Object absolute_error(Arguments *a)
{
    Value *x = arg_inexact(a, "input");
    Value *difference = graph_sub(a->g, x, arg_tensor(a, "target"));
    return give_weighted_mean(a, graph_unary(a->g, SCALAR_ABS, difference));
}

/* |x| - width / 2, rounded off to a parabola where |x| < width. */
static Value *rounded_distance(Graph *g, Value *x, double width)
{
    Value *size = graph_unary(g, SCALAR_ABS, x);
    if (width == 0)
        return size;
    return graph_where(g, compare(g, size, SCALAR_LESS, width),
                       graph_scale(g, graph_mul(g, x, x), 0.5 / width),
                       graph_shift(g, size, -width / 2));
}

static Object smooth_absolute_error(Arguments *a)
{
    double beta = arg_real_in(a, "beta", 0, INFINITY);
    return give_loss(a, rounded_distance(a->g, arg_difference(a), beta), NULL);
}

static Object huber(Arguments *a)
{
    double delta = arg_real_in(a, "delta", 0, INFINITY);
    Value *distance = rounded_distance(a->g, arg_difference(a), delta);
    return give_loss(a, weigh(a, graph_scale(a->g, distance, delta)), NULL);
}

/* ---- Between distributions ---- */

static Value *logarithm(Graph *g, Value *x)
{
    return graph_unary(g, SCALAR_LOG, x);
}

static Value *arg_target_like(Arguments *a, const Value *x)
{
    return check_loss_operand(a, "target", arg_floats(a, "target"), &x->type.shape);
}

/* -t log p - (1 - t) log(1 - p). As in PyTorch, a logarithm is at least -100, and the divisor in
 * the gradient (p - t) / (p (1 - p)) is at least 1e-12. */
static Object binary_cross_entropy(Arguments *a)
{
    const double least_divisor = 1e-12;
    Graph *g = a->g;
    Value *p = arg_floats(a, "input"), *target = arg_target_like(a, p);
    Value *one = graph_scalar(g, 1), *least = graph_scalar(g, -100), *fixed = graph_detach(g, p);
    Value *is_edge =
        compare(g, graph_mul(g, fixed, graph_sub(g, one, fixed)), SCALAR_LESS, least_divisor);
    Value *inner = graph_where(g, is_edge, fixed, p);
    Value *log_p = clamp(g, logarithm(g, inner), least, NULL);
    Value *log_q = clamp(g, graph_unary(g, SCALAR_LOG1P, graph_scale(g, inner, -1)), least, NULL);
    Value *losses =
        graph_sub(g, graph_mul(g, graph_shift(g, target, -1), log_q), graph_mul(g, target, log_p));
    Value *step = graph_mul(g, graph_sub(g, p, fixed), graph_sub(g, fixed, target));
    Value *edge = fill_unless(g, graph_scale(g, step, 1 / least_divisor), is_edge, 0);
    return give_loss(a, weigh(a, graph_add(g, losses, edge)), NULL);
}

/* (1 - t) x - (1 + (pos_weight - 1) t) log sigmoid(x) */
static Object binary_cross_entropy_of_logits(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_floats(a, "input"), *target = arg_target_like(a, x);
    Value *log_p = log_sigmoid(g, x), *positive = arg_optional_tensor(a, "pos_weight");
    if (positive)
        log_p = graph_mul(g, log_p,
                          graph_shift(g, graph_mul(g, graph_shift(g, positive, -1), target), 1));
    Value *losses = graph_sub(g, graph_mul(g, graph_sub(g, graph_scalar(g, 1), target), x), log_p);
    return give_loss(a, weigh(a, losses), NULL);
}

/* t (log t - x) */
static Object divergence(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_floats(a, "input"), *target = arg_floats(a, "target"), *log_target = target;
    if (arg_bool(a, "log_target"))
        target = graph_unary(g, SCALAR_EXP, log_target);
    else
        log_target = logarithm(g, fill_where(g, target, compare(g, target, SCALAR_EQUAL, 0), 1));
    return give_loss(a, graph_mul(g, target, graph_sub(g, log_target, x)), NULL);
}

/* Stirling's log(n!) = n log n - n + log(2 pi n) / 2, and 0 up to n = 1. */
static Value *log_factorial(Graph *g, Value *n)
{
    Value *is_small = compare(g, n, SCALAR_LESS_EQUAL, 1);
    n = fill_where(g, n, is_small, 1);
    Value *main_term = graph_sub(g, graph_mul(g, n, logarithm(g, n)), n);
    Value *correction = graph_scale(g, logarithm(g, graph_scale(g, n, 2 * M_PI)), 0.5);
    return fill_where(g, graph_add(g, main_term, correction), is_small, 0);
}

/* rate - t log rate */
static Object poisson_likelihood(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input"), *target = arg_tensor(a, "target");
    bool is_log = arg_bool(a, "log_input");
    Value *rate = is_log ? graph_unary(g, SCALAR_EXP, x) : x;
    Value *log_rate = is_log ? x : logarithm(g, graph_shift(g, x, arg_real(a, "eps")));
    Value *losses = graph_sub(g, rate, graph_mul(g, target, log_rate));
    if (arg_bool(a, "full"))
        losses = graph_add(g, losses, log_factorial(g, target));
    return give_loss(a, losses, NULL);
}

/* (log var + (x - t)² / var) / 2 */
static Object gaussian_likelihood(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_floats(a, "input"), *difference = arg_difference(a);
    Value *variance = object_is_number(arg(a, "var"))
                          ? graph_full_like(g, x, arg_real_in(a, "var", 0, INFINITY))
                          : arg_floats(a, "var");
    if (value_rank(variance) == value_rank(x) - 1)
        variance = graph_unsqueeze(g, variance, -1);
    if (value_rank(variance) != value_rank(x))
        check_loss_operand(a, "var", variance, &x->type.shape);
    variance = raise_quietly(g, variance, arg_real(a, "eps"));
    Value *twice = graph_add(g, logarithm(g, variance),
                             graph_div(g, graph_mul(g, difference, difference), variance));
    double constant = arg_bool(a, "full") ? log(2 * M_PI) : 0;
    return give_loss(a, graph_scale(g, graph_shift(g, twice, constant), 0.5), NULL);
}

/* ---- Over classes ---- */

/* Scores as a matrix [samples, classes], and what goes with them. */
typedef struct {
    Value *rows;
    Shape samples; /* the input's shape, less its classes */
    Value *weight; /* optional; one for each class */
    /* For a target of class indices: */
    Value *indices, *is_counted;
    Value *safe_indices; /* with 0 for the ignored ones */
    Value *shares;       /* each sample's weight; 0 for the ignored ones */
} Scores;

static Value *as_rows(Graph *g, Value *x, Shape *samples)
{
    x = graph_move_axis(g, x, value_rank(x) > 1, -1);
    *samples = x->type.shape;
    samples->rank = (int)max_i64(samples->rank - 1, 0);
    return graph_reshape(g, x, SHAPE(shape_count(samples), value_dim(x, -1)));
}

static Scores arg_scores(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_floats(a, "input"), *weight = arg_optional_tensor(a, "weight");
    if (value_rank(x) == 0)
        refuse(a, "%s expects [batch, classes, ...] but gets a scalar", a->name);
    Scores scores = {.weight = weight ? graph_cast(g, weight, x->type.dtype) : NULL};
    scores.rows = as_rows(g, x, &scores.samples);
    if (weight && shapes_differ(&weight->type.shape, &SHAPE(value_dim(scores.rows, 1))))
        refuse(a, "%s expects a weight for each of the %s classes but gets %s", a->name,
               dim_text(a, value_dim(scores.rows, 1)), value_shape_text(g, weight));
    return scores;
}

static void read_indices(Arguments *a, Scores *scores)
{
    Graph *g = a->g;
    Value *target = arg_indices(a, "target");
    if (shapes_differ(&target->type.shape, &scores->samples))
        refuse(a,
               "%s takes the classes of %s to be dimension 1, so it expects a target of shape "
               "%s but gets %s",
               a->name, value_shape_text(g, arg_tensor(a, "input")),
               shape_text(a->arena, &scores->samples), value_shape_text(g, target));
    scores->indices = graph_reshape(g, target, SHAPE(shape_count(&scores->samples)));
    scores->is_counted = graph_binary(g, SCALAR_NOT_EQUAL, scores->indices,
                                      graph_integer(g, arg_int(a, "ignore_index")));
    scores->safe_indices = fill_unless(g, scores->indices, scores->is_counted, 0);
    scores->shares = graph_cast(g, scores->is_counted, scores->rows->type.dtype);
    if (scores->weight)
        scores->shares = graph_mul(g, scores->shares,
                                   graph_index_select(g, scores->weight, 0, scores->safe_indices));
}

static Object give_for_samples(Arguments *a, const Scores *scores, Value *losses)
{
    return give_loss(a, graph_reshape(a->g, losses, scores->samples), scores->shares);
}

static Object negative_log_likelihood(Arguments *a)
{
    Graph *g = a->g;
    Scores scores = arg_scores(a);
    read_indices(a, &scores);
    Value *log_p =
        graph_squeeze(g, gather(g, scores.rows, 1, graph_unsqueeze(g, scores.safe_indices, 1)), 1);
    Value *losses = graph_mul(g, graph_unary(g, SCALAR_NEG, log_p), scores.shares);
    return give_for_samples(a, &scores, fill_unless(g, losses, scores.is_counted, 0));
}

/* -sum(weight * probabilities * log_softmax(rows)), for each row. */
static Value *against_probabilities(Graph *g, const Scores *scores, Value *probabilities)
{
    Value *terms = graph_mul(g, graph_log_softmax(g, scores->rows, 1), probabilities);
    if (scores->weight)
        terms = graph_mul(g, terms, scores->weight);
    return graph_unary(g, SCALAR_NEG, graph_sum(g, terms, INTS(1), DROP_DIMS));
}

static Object cross_entropy(Arguments *a)
{
    Graph *g = a->g;
    Scores scores = arg_scores(a);
    Value *target = arg_tensor(a, "target");
    double smoothing = arg_real_in(a, "label_smoothing", 0, 1);
    Value *least = graph_div(g, graph_full(g, (Shape){0}, scores.rows->type.dtype, smoothing),
                             graph_size(g, value_dim(scores.rows, 1)));
    if (dtype_is_float(target->type.dtype) &&
        !shapes_differ(&target->type.shape, &arg_tensor(a, "input")->type.shape)) {
        Value *p = as_rows(g, target, &scores.samples);
        if (smoothing > 0)
            p = graph_add(g, graph_scale(g, p, 1 - smoothing), least);
        return give_for_samples(a, &scores, against_probabilities(g, &scores, p));
    }
    read_indices(a, &scores);
    CrossEntropyAttributes attributes = {arg_int(a, "ignore_index")};
    Value *losses =
        graph_apply(g, &op_cross_entropy, &attributes, VALUES(scores.rows, scores.indices));
    losses = graph_cast(g, losses, scores.rows->type.dtype);
    if (scores.weight)
        losses = graph_mul(g, losses, scores.shares);
    if (smoothing > 0) {
        Value *spread =
            fill_unless(g, against_probabilities(g, &scores, least), scores.is_counted, 0);
        losses = graph_add(g, graph_scale(g, losses, 1 - smoothing), spread);
    }
    return give_for_samples(a, &scores, losses);
}

/* ---- The layers ---- */

Object new_loss(Arguments *a)
{
    static const char *const buffers[] = {"weight", "pos_weight"};
    Module *module = module_new(a, a->row->data);
    arg_loss_reduction(a);
    for (int i = 0; i < COUNT_OF(buffers); i++)
        if (arg_given(a, buffers[i]))
            module_set(a->in, module, buffers[i], object_buffer(a->in, arg_floats(a, buffers[i])));
    return object_module(module);
}

#define CLASSES "weight=None, size_average=None, ignore_index=-100, reduce=None, reduction='mean'"
#define POISSON \
    "log_input=True, full=False, size_average=None, eps=1e-8, reduce=None, reduction='mean'"
#define GAUSSIAN "full=False, eps=1e-6, reduction='mean'"

static const Native functions[] = {
    {"mse_loss(input, target, " REDUCTION ", weight=None)", squared_error},
    {"l1_loss(input, target, " REDUCTION ", weight=None)", absolute_error},
    {"smooth_l1_loss(input, target, " REDUCTION ", beta=1.0)", smooth_absolute_error},
    {"huber_loss(input, target, reduction='mean', delta=1.0, weight=None)", huber},
    {"binary_cross_entropy(input, target, weight=None, " REDUCTION ")", binary_cross_entropy},
    {"binary_cross_entropy_with_logits(input, target, weight=None, " REDUCTION ", pos_weight=None)",
     binary_cross_entropy_of_logits},
    {"kl_div(input, target, " REDUCTION ", log_target=False)", divergence},
    {"poisson_nll_loss(input, target, " POISSON ")", poisson_likelihood},
    {"gaussian_nll_loss(input, target, var, " GAUSSIAN ")", gaussian_likelihood},
    {"nll_loss(input, target, " CLASSES ")", negative_log_likelihood},
    {"cross_entropy(input, target, " CLASSES ", label_smoothing=0.0)", cross_entropy},
    {0},
};

static const Native layers[] = {
    {"MSELoss(" REDUCTION ")", new_loss, LOSS_VALUES, COMPARE(squared_error)},
    {"L1Loss(" REDUCTION ")", new_loss, LOSS_VALUES, COMPARE(absolute_error)},
    {"SmoothL1Loss(" REDUCTION ", beta=1.0)", new_loss, LOSS_VALUES,
     COMPARE(smooth_absolute_error)},
    {"HuberLoss(reduction='mean', delta=1.0)", new_loss, LOSS_VALUES, COMPARE(huber)},
    {"BCEWithLogitsLoss(weight=None, " REDUCTION ", pos_weight=None)", new_loss, LOSS_BINARY_LOGITS,
     COMPARE(binary_cross_entropy_of_logits)},
    {"BCELoss(weight=None, " REDUCTION ")", new_loss, LOSS_PROBABILITIES,
     COMPARE(binary_cross_entropy)},
    {"KLDivLoss(" REDUCTION ", log_target=False)", new_loss, LOSS_VALUES, COMPARE(divergence)},
    {"PoissonNLLLoss(" POISSON ")", new_loss, LOSS_VALUES, COMPARE(poisson_likelihood)},
    {"GaussianNLLLoss(*, " GAUSSIAN ")", new_loss, LOSS_UNKNOWN,
     LOSS_OF("input, target, var", gaussian_likelihood)},
    {"NLLLoss(" CLASSES ")", new_loss, LOSS_LOG_PROBABILITIES, COMPARE(negative_log_likelihood)},
    {"CrossEntropyLoss(" CLASSES ", label_smoothing=0.0)", new_loss, LOSS_CLASS_LOGITS,
     COMPARE(cross_entropy)},
    {0},
};

const Table loss_tables[] = {{IN_F, functions}, {IN_NN, layers}, {0}};

LossKind loss_kind(Object loss)
{
    const Native *row = loss.kind == OBJECT_MODULE ? loss.module->made_with.row : NULL;
    return row && row->run == new_loss ? (LossKind)row->tag : LOSS_UNKNOWN;
}
