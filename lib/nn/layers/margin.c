/* Losses that ask for a margin: between two scores, between classes, or between distances. */
#include "graph/control.h"
#include "nn/layers/loss.h"

#include <math.h>

/* max(0, margin - lead) */
static Value *shortfall(Graph *g, Value *lead, double margin)
{
    return clamp(g, graph_sub(g, graph_scalar(g, margin), lead), graph_scalar(g, 0), NULL);
}

static Value *target_is(Graph *g, Value *target, int sign)
{
    return graph_binary(g, SCALAR_EQUAL, target, graph_integer(g, sign));
}

/* ---- Against a target of 1 or -1 ---- */

static Object ranking(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input1"), *y = arg_tensor(a, "input2");
    Value *target = arg_tensor(a, "target");
    if (value_rank(x) != value_rank(y) || value_rank(x) != value_rank(target))
        return refuse(a, "%s expects three tensors of one shape but gets %s, %s and %s", a->name,
                      value_shape_text(g, x), value_shape_text(g, y), value_shape_text(g, target));
    Value *lag = graph_mul(g, graph_unary(g, SCALAR_NEG, target), graph_sub(g, x, y));
    return give_loss(a, shortfall(g, graph_scale(g, lag, -1), arg_real(a, "margin")), NULL);
}

static Object hinge_embedding(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_floats(a, "input"), *target = arg_tensor(a, "target");
    Value *near = fill_where(g, x, target_is(g, target, -1), 0);
    Value *far = fill_where(g, shortfall(g, x, arg_real(a, "margin")), target_is(g, target, 1), 0);
    return give_loss(a, graph_add(g, near, far), NULL);
}

static Object soft_margin(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_floats(a, "input");
    Value *target = graph_expand(g, arg_tensor(a, "target"), x->type.shape);
    return give_loss(a, graph_scale(g, log_sigmoid(g, graph_mul(g, x, target)), -1), NULL);
}

static Value *inner_product(Graph *g, Value *x, Value *y)
{
    return graph_sum(g, graph_mul(g, x, y), INTS(-1), DROP_DIMS);
}

static Object cosine_embedding(Arguments *a)
{
    const double eps = 1e-12;
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input1"), *y = arg_tensor(a, "input2");
    Value *target = arg_tensor(a, "target");
    int rank = value_rank(target) + 1;
    if (rank > 2 || value_rank(x) != rank || value_rank(y) != rank)
        return refuse(a, "%s expects two of [batch, features] and [batch] but gets %s, %s and %s",
                      a->name, value_shape_text(g, x), value_shape_text(g, y),
                      value_shape_text(g, target));
    Value *squares = graph_mul(g, graph_shift(g, inner_product(g, x, x), eps),
                               graph_shift(g, inner_product(g, y, y), eps));
    Value *minus_cosine = graph_div(g, graph_scale(g, inner_product(g, x, y), -1),
                                    graph_unary(g, SCALAR_SQRT, squares));
    Value *near = fill_unless(g, graph_shift(g, minus_cosine, 1), target_is(g, target, 1), 0);
    Value *far = fill_unless(g, shortfall(g, minus_cosine, -arg_real(a, "margin")),
                             target_is(g, target, -1), 0);
    return give_loss(a, graph_add(g, near, far), NULL);
}

/* ---- Triplets ---- */

static Value *distance_of(Arguments *a, const char *from, const char *to)
{
    Value *x = arg_tensor(a, from), *y = arg_tensor(a, to);
    if (arg_given(a, "distance_function")) {
        Object result =
            interpreter_call(a->in, arg(a, "distance_function"), OBJECTS(arg(a, from), arg(a, to)));
        return object_as_tensor(a->in, result, "the result of distance_function");
    }
    return distance_between(a->g, x, y, arg_given(a, "p") ? arg_real(a, "p") : 2,
                            arg_given(a, "eps") ? arg_real(a, "eps") : 1e-6, DROP_DIMS);
}

static Object triplet(Arguments *a)
{
    Graph *g = a->g;
    Value *near = distance_of(a, "anchor", "positive"), *far = distance_of(a, "anchor", "negative");
    if (arg_bool(a, "swap"))
        far = graph_binary(g, SCALAR_MINIMUM, far, distance_of(a, "positive", "negative"));
    double margin = arg_real_in(a, "margin", 0, INFINITY);
    return give_loss(a, shortfall(g, graph_sub(g, far, near), margin), NULL);
}

/* ---- Between classes ---- */

static Object multilabel_soft_margin(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_floats(a, "input"), *weight = arg_optional_tensor(a, "weight");
    Value *rest = graph_sub(g, graph_scalar(g, 1), arg_tensor(a, "target"));
    Value *losses = graph_sub(g, graph_mul(g, rest, x), log_sigmoid(g, x));
    if (weight)
        losses = graph_mul(g, losses, weight);
    return give_loss(a, graph_mean(g, losses, INTS(-1), DROP_DIMS), NULL);
}

/* The "input" as [batch, classes], which may lack either axis. */
static Value *arg_score_rows(Arguments *a)
{
    Value *x = arg_floats(a, "input");
    if (value_rank(x) > 2)
        refuse(a, "%s expects [batch, classes] but gets %s", a->name, value_shape_text(a->g, x));
    return graph_reshape(a->g, x, SHAPE(value_dim(x, -2), value_dim(x, -1)));
}

static Object multiclass_margin(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_score_rows(a), *target = arg_indices(a, "target");
    Value *weight = arg_optional_tensor(a, "weight");
    int64_t p = arg_int(a, "p");
    if (p != 1 && p != 2)
        return refuse(a, "p must be 1 or 2, not %" PRId64, p);
    if (value_rank(target) > 0)
        check_loss_operand(a, "target", target, &SHAPE(value_dim(x, 0)));
    Value *column = graph_reshape(g, target, SHAPE(value_dim(x, 0), dim_of(1)));
    Value *excess = graph_shift(g, graph_sub(g, x, gather(g, x, 1, column)), arg_real(a, "margin"));
    Value *is_right = graph_binary(g, SCALAR_EQUAL, column, positions_along(g, x, 1));
    Value *terms = fill_where(g, graph_unary(g, SCALAR_RELU, excess), is_right, 0);
    if (p == 2)
        terms = graph_mul(g, terms, terms);
    if (weight) {
        check_loss_operand(a, "weight", weight, &SHAPE(value_dim(x, 1)));
        terms = graph_mul(g, terms, graph_index_select(g, weight, 0, column));
    }
    Value *losses = graph_mean(g, terms, INTS(1), DROP_DIMS);
    return give_loss(a, graph_reshape(g, losses, target->type.shape), NULL);
}

/* Takes (losses, a label's score in each sample). The context is the scores of the wrong classes.
 */
static Values add_label(Graph *g, Value *const *arguments, void *context)
{
    Value *excess = graph_shift(g, graph_sub(g, context, graph_unsqueeze(g, arguments[1], 1)), 1);
    Value *losses = graph_mean(g, graph_unary(g, SCALAR_RELU, excess), INTS(1), DROP_DIMS);
    return value_list(g, VALUES(graph_add(g, arguments[0], losses)));
}

/* A sample's labels end at its first -1. They are taken one at a time, to keep memory linear; and
 * infinite scores take out of the sum what does not belong in it. */
static Object multilabel_margin(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_score_rows(a), *input = arg_tensor(a, "input");
    Dim batch = value_dim(x, 0), classes = value_dim(x, 1);
    Value *target = check_loss_operand(a, "target", arg_indices(a, "target"), &input->type.shape);
    target = graph_reshape(g, target, x->type.shape);
    Value *is_label = compare(g, graph_cumsum(g, target_is(g, target, -1), 1), SCALAR_EQUAL, 0);
    Value *labels = fill_unless(g, target, is_label, 0);
    Value *right = fill_unless(g, gather(g, x, 1, labels), is_label, INFINITY);

    Value *cells = graph_multiply_add(g, positions_along(g, x, 0), graph_size(g, classes), labels);
    Value *counts = tally(g, cells, graph_cast(g, is_label, DTYPE_INT64), dim_mul(batch, classes));
    Value *is_wrong = compare(g, graph_reshape(g, counts, x->type.shape), SCALAR_EQUAL, 0);

    Scan scan = {.length = classes};
    LIST_PUSH(g->arena, &scan.carries, graph_full(g, SHAPE(batch), x->type.dtype, 0));
    LIST_PUSH(g->arena, &scan.sequences, graph_transpose(g, right, 0, 1));
    Values sums = graph_scan(g, scan, add_label, fill_unless(g, x, is_wrong, -INFINITY));
    if (refused(a))
        return NONE;
    return give_loss(a, value_rank(input) == 2 ? sums.items[0] : graph_squeeze(g, sums.items[0], 0),
                     NULL);
}

#define PAIR "input1, input2, target"
#define TRIPLET "anchor, positive, negative"
#define BY_NORM "margin=1.0, p=2.0, eps=1e-6, swap=False, " REDUCTION
#define BY_FUNCTION "*, distance_function=None, margin=1.0, swap=False, reduction='mean'"
#define MULTICLASS "p=1, margin=1.0, weight=None, " REDUCTION

static const Native functions[] = {
    {"margin_ranking_loss(" PAIR ", margin=0, " REDUCTION ")", ranking},
    {"hinge_embedding_loss(input, target, margin=1.0, " REDUCTION ")", hinge_embedding},
    {"soft_margin_loss(input, target, " REDUCTION ")", soft_margin},
    {"cosine_embedding_loss(" PAIR ", margin=0, " REDUCTION ")", cosine_embedding},
    {"triplet_margin_loss(" TRIPLET ", " BY_NORM ")", triplet},
    {"triplet_margin_with_distance_loss(" TRIPLET ", " BY_FUNCTION ")", triplet},
    {"multilabel_soft_margin_loss(input, target, weight=None, " REDUCTION ")",
     multilabel_soft_margin},
    {"multi_margin_loss(input, target, " MULTICLASS ")", multiclass_margin},
    {"multilabel_margin_loss(input, target, " REDUCTION ")", multilabel_margin},
    {0},
};

static const Native layers[] = {
    {"MarginRankingLoss(margin=0.0, " REDUCTION ")", new_loss, LOSS_UNKNOWN,
     LOSS_OF(PAIR, ranking)},
    {"HingeEmbeddingLoss(margin=1.0, " REDUCTION ")", new_loss, LOSS_VALUES,
     COMPARE(hinge_embedding)},
    {"SoftMarginLoss(" REDUCTION ")", new_loss, LOSS_VALUES, COMPARE(soft_margin)},
    {"CosineEmbeddingLoss(margin=0.0, " REDUCTION ")", new_loss, LOSS_UNKNOWN,
     LOSS_OF(PAIR, cosine_embedding)},
    {"TripletMarginLoss(" BY_NORM ")", new_loss, LOSS_UNKNOWN, LOSS_OF(TRIPLET, triplet)},
    {"TripletMarginWithDistanceLoss(" BY_FUNCTION ")", new_loss, LOSS_UNKNOWN,
     LOSS_OF(TRIPLET, triplet)},
    {"MultiLabelSoftMarginLoss(weight=None, " REDUCTION ")", new_loss, LOSS_BINARY_LOGITS,
     COMPARE(multilabel_soft_margin)},
    {"MultiMarginLoss(" MULTICLASS ")", new_loss, LOSS_CLASS_LOGITS, COMPARE(multiclass_margin)},
    {"MultiLabelMarginLoss(" REDUCTION ")", new_loss, LOSS_UNKNOWN, COMPARE(multilabel_margin)},
    {0},
};

const Table margin_tables[] = {{IN_F, functions}, {IN_NN, layers}, {0}};
