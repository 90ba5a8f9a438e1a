/* Connectionist temporal classification: the likelihood of a sequence of labels, summed over all
 * its alignments. The states are the labels with a blank before, between and after them. */
#include "graph/control.h"
#include "nn/layers/loss.h"

#include <math.h>

/* Stands for log 0, whose gradients would be NaN. */
static const double impossible = -1e30;

/* One for each sample, from 0 to `most`. */
static Value *arg_lengths(Arguments *a, const char *name, Dim batch, Dim most)
{
    Graph *g = a->g;
    Value *lengths = arg(a, name).kind == OBJECT_TENSOR
                         ? arg_indices(a, name)
                         : tensor_of_object(a, arg(a, name), DTYPE_INT64);
    if (dims_differ(shape_count(&lengths->type.shape), batch))
        refuse(a, "%s expects %s of shape [%s] but gets %s", a->name, name, dim_text(a, batch),
               value_shape_text(g, lengths));
    Value *fits = graph_binary(g, SCALAR_AND, graph_less(g, graph_integer(g, -1), lengths),
                               graph_binary(g, SCALAR_LESS_EQUAL, lengths, graph_size(g, most)));
    lengths = graph_checked(
        g, lengths, fits,
        text_format(a->arena, "each of %s must be from 0 to %s", name, dim_text(a, most)));
    return graph_reshape(g, lengths, SHAPE(batch, dim_of(1)));
}

/* Targets that lie end to end, as a row each. */
static Value *targets_as_rows(Graph *g, Value *targets, Value *lengths)
{
    Dim longest = graph_measure(g, graph_reduce(g, SCALAR_MAXIMUM, lengths, (Ints){0}, DROP_DIMS));
    Value *starts = graph_sub(g, graph_cumsum(g, lengths, 0), lengths);
    Value *steps = graph_arange(g, longest);
    Value *positions =
        fill_unless(g, graph_add(g, starts, steps), graph_less(g, steps, lengths), 0);
    return graph_index_select(g, targets, 0, positions);
}

/* The class of each state, [batch, 2 labels + 1]. */
static Value *classes_of_states(Graph *g, Value *targets, Value *lengths, double blank)
{
    if (value_rank(targets) == 1)
        targets = dim_is(value_dim(lengths, 0), 1) ? graph_unsqueeze(g, targets, 0)
                                                   : targets_as_rows(g, targets, lengths);
    Value *labels =
        fill_unless(g, targets, graph_less(g, positions_along(g, targets, 1), lengths), blank);
    Value *pairs = graph_stack(g, 2, VALUES(graph_full_like(g, labels, blank), labels));
    return graph_pad(g, graph_flatten(g, pairs, 1, 2), 1, dim_of(0), dim_of(1), blank);
}

/* What each state has `distance` states before it. */
static Value *earlier(Graph *g, Value *x, int distance, double outside)
{
    Value *padded = graph_pad(g, x, 1, dim_of(distance), dim_of(0), outside);
    return graph_narrow(g, padded, 1, dim_of(0), value_dim(x, 1));
}

/* Takes (log alpha, the states' log probabilities, whether each sample still runs). The context
 * tells the states that may be reached by skipping a blank. */
static Values advance(Graph *g, Value *const *arguments, void *context)
{
    Value *alpha = arguments[0];
    Value *skipped = fill_unless(g, earlier(g, alpha, 2, impossible), context, impossible);
    Value *ways = graph_stack(g, 0, VALUES(alpha, earlier(g, alpha, 1, impossible), skipped));
    Value *next = graph_add(g, graph_log_sum_exp(g, ways, INTS(0), DROP_DIMS), arguments[1]);
    return value_list(g, VALUES(graph_where(g, arguments[2], next, alpha)));
}

/* Each sample's log likelihood, [batch, 1]. */
static Value *align(Graph *g, Value *log_p, Value *is_running, Value *classes, Value *lengths)
{
    Dim time = value_dim(log_p, 0);
    Value *all =
        graph_expand(g, classes, SHAPE(time, value_dim(classes, 0), value_dim(classes, 1)));
    Value *emitted = clamp(g, gather(g, log_p, 2, all), graph_scalar(g, impossible), NULL);
    Value *state = positions_along(g, classes, 1);
    Value *start = graph_full(g, classes->type.shape, log_p->type.dtype, impossible);
    Scan scan = {.length = time};
    LIST_PUSH(g->arena, &scan.carries, fill_where(g, start, compare(g, state, SCALAR_EQUAL, 0), 0));
    LIST_PUSH(g->arena, &scan.sequences, emitted);
    LIST_PUSH(g->arena, &scan.sequences, is_running);
    Value *may_skip = graph_binary(g, SCALAR_NOT_EQUAL, classes, earlier(g, classes, 2, 0));
    Values alpha = graph_scan(g, scan, advance, may_skip);
    if (failed(g->error))
        return log_p;
    /* An alignment ends in the last label, or in the blank after it. */
    Value *left = graph_sub(g, graph_add(g, lengths, lengths), state);
    Value *is_end = graph_binary(g, SCALAR_OR, compare(g, left, SCALAR_EQUAL, 0),
                                 compare(g, left, SCALAR_EQUAL, 1));
    return graph_log_sum_exp(g, fill_unless(g, alpha.items[0], is_end, impossible), INTS(1),
                             KEEP_DIMS);
}

/* Zero. PyTorch's gradient holds that of the sum of the probabilities, which the log_softmax before
 * the loss takes out again. */
static Value *normalisation_term(Graph *g, Value *log_p, Value *is_running)
{
    Value *p = graph_unary(g, SCALAR_EXP, fill_unless(g, log_p, is_running, 0));
    Value *total = graph_sum(g, p, INTS(0, 2), DROP_DIMS);
    return graph_unsqueeze(g, graph_sub(g, total, graph_detach(g, total)), 1);
}

static Object ctc(Arguments *a)
{
    Graph *g = a->g;
    Value *input = arg_floats(a, "log_probs"), *targets = arg_indices(a, "targets");
    Value *log_p = value_rank(input) == 2 ? graph_unsqueeze(g, input, 1) : input;
    Dim time = value_dim(log_p, 0), batch = value_dim(log_p, 1);
    if (value_rank(log_p) != 3 || value_rank(targets) < 1 || value_rank(targets) > 2 ||
        (value_rank(targets) == 2 && dims_differ(value_dim(targets, 0), batch)))
        return refuse(a, "%s expects [time, batch, classes] and [batch, labels] but gets %s and %s",
                      a->name, value_shape_text(g, input), value_shape_text(g, targets));
    int64_t blank = arg_int_from(a, "blank", 0);
    if (dim_at_most(value_dim(log_p, 2), dim_of(blank)))
        return refuse(a, "blank=%" PRId64 " is not among the classes of %s", blank,
                      value_shape_text(g, input));
    log_p = graph_widen(g, log_p);
    Value *lengths = arg_lengths(a, "target_lengths", batch, value_dim(targets, -1));
    Value *is_running =
        graph_less(g, positions_along(g, log_p, 0), arg_lengths(a, "input_lengths", batch, time));
    Value *classes = classes_of_states(g, targets, lengths, (double)blank);
    Value *likelihood = align(g, log_p, is_running, classes, lengths);
    Value *losses =
        fill_where(g, graph_sub(g, normalisation_term(g, log_p, is_running), likelihood),
                   compare(g, likelihood, SCALAR_LESS, impossible / 2),
                   arg_bool(a, "zero_infinity") ? 0 : INFINITY);
    if (arg_loss_reduction(a) == REDUCE_MEAN)
        losses = graph_div(g, losses, clamp(g, lengths, graph_integer(g, 1), NULL));
    losses = graph_reshape(g, losses, value_rank(input) == 2 ? (Shape){0} : SHAPE(batch));
    return give_loss(a, graph_cast(g, losses, input->type.dtype), NULL);
}

#define OPERANDS "log_probs, targets, input_lengths, target_lengths"
#define OPTIONS "blank=0, reduction='mean', zero_infinity=False"

static const Native functions[] = {{"ctc_loss(" OPERANDS ", " OPTIONS ")", ctc}, {0}};

static const Native layers[] = {
    {"CTCLoss(" OPTIONS ")", new_loss, LOSS_UNKNOWN, LOSS_OF(OPERANDS, ctc)},
    {0},
};

const Table ctc_tables[] = {{IN_F, functions}, {IN_NN, layers}, {0}};
