/* Contractions over labelled axes: einsum, tensordot and inner. Each pair of operands becomes one
 * batched matrix product, from left to right. */
#include "nn/reductions/along.h"

#include <string.h>

/* A label is a letter, or one of the axes that an ellipsis stands for, which come after them. */
static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
enum { LETTER_COUNT = sizeof letters - 1, LABEL_COUNT = LETTER_COUNT + MAX_RANK };

typedef uint64_t LabelSet;

/* A tensor with a label for each axis. */
typedef struct {
    Value *x;
    Ints labels;
} Term;

typedef struct {
    Arguments *a;
    Dim sizes[LABEL_COUNT];
} Contraction;

static LabelSet set_of(Ints labels)
{
    LabelSet set = 0;
    for (int i = 0; i < labels.count; i++)
        set |= UINT64_C(1) << labels.items[i];
    return set;
}

static void append_label(Arguments *a, Ints *labels, int64_t label)
{
    if (labels->count < MAX_RANK)
        labels->items[labels->count++] = label;
    else
        refuse(a, "%s needs a tensor of more than %d dimensions", a->name, MAX_RANK);
}

/* Appends those of `labels` that are in the set. */
static Ints append_among(Arguments *a, Ints list, Ints labels, LabelSet set)
{
    for (int i = 0; i < labels.count; i++)
        if (set >> labels.items[i] & 1)
            append_label(a, &list, labels.items[i]);
    return list;
}

/* -1 when it is absent. */
static int find_label(Ints labels, int64_t label)
{
    for (int i = 0; i < labels.count; i++)
        if (labels.items[i] == label)
            return i;
    return -1;
}

/* ---- Contracting ---- */

Value *diagonal_of_square(Graph *g, Value *x, int first, int second)
{
    Dim size = value_dim(x, first);
    x = graph_move_axis(g, graph_move_axis(g, x, second, -1), first, -2);
    Value *stride = graph_size(g, dim_add(size, dim_of(1)));
    return graph_index_select(g, graph_flatten(g, x, -2, -1), -1,
                              graph_mul(g, graph_arange(g, size), stride));
}

/* Drops the axes of size 1, which broadcast, and holds the others to their labels' sizes. */
static Term drop_unit_axes(Contraction *c, Term term)
{
    Graph *g = c->a->g;
    Ints labels = {0};
    Shape own = {0}, agreed = {0};
    for (int axis = 0; axis < term.labels.count; axis++) {
        int64_t label = term.labels.items[axis];
        Dim size = value_dim(term.x, axis);
        if (dim_is(size, 1))
            continue;
        if (dim_is(c->sizes[label], 1))
            c->sizes[label] = size;
        if (dims_differ(size, c->sizes[label]))
            refuse(c->a, "%s expects size %s in dimension %d of %s", c->a->name,
                   dim_text(c->a, c->sizes[label]), axis, value_shape_text(g, term.x));
        labels.items[labels.count++] = label;
        own.dims[own.rank++] = size;
        agreed.dims[agreed.rank++] = c->sizes[label];
    }
    return (Term){graph_expand(g, graph_reshape(g, term.x, own), agreed), labels};
}

static Term take_diagonals(Arguments *a, Term term)
{
    for (int second = 1; second < term.labels.count; second++) {
        int64_t label = term.labels.items[second];
        int first = find_label(term.labels, label);
        if (first == second)
            continue;
        Term fewer = {diagonal_of_square(a->g, term.x, first, second)};
        for (int axis = 0; axis < term.labels.count; axis++)
            if (axis != first && axis != second)
                append_label(a, &fewer.labels, term.labels.items[axis]);
        append_label(a, &fewer.labels, label);
        return take_diagonals(a, fewer);
    }
    return term;
}

static Term sum_unneeded(Arguments *a, Term term, LabelSet needed)
{
    Ints axes = {0};
    for (int axis = 0; axis < term.labels.count; axis++)
        if (!(needed >> term.labels.items[axis] & 1))
            axes.items[axes.count++] = axis;
    return (Term){axes.count ? graph_sum(a->g, term.x, axes, DROP_DIMS) : term.x,
                  append_among(a, (Ints){0}, term.labels, needed)};
}

/* The term with its axes in this order, and one of size 1 for each label that it lacks. */
static Value *arrange(Contraction *c, Term term, Ints labels)
{
    Ints order = {0};
    Shape shape = {.rank = labels.count};
    for (int i = 0; i < labels.count; i++) {
        int axis = find_label(term.labels, labels.items[i]);
        shape.dims[i] = axis < 0 ? dim_of(1) : c->sizes[labels.items[i]];
        if (axis >= 0)
            order.items[order.count++] = axis;
    }
    return graph_reshape(c->a->g, graph_permute(c->a->g, term.x, order), shape);
}

static Shape shape_of_labels(const Contraction *c, Ints labels)
{
    Shape shape = {.rank = labels.count};
    for (int i = 0; i < labels.count; i++)
        shape.dims[i] = c->sizes[labels.items[i]];
    return shape;
}

/* The term as [batch..., rows, columns]. */
static Value *as_matrices(Contraction *c, Term term, Ints batch, Ints rows, Ints columns)
{
    Arguments *a = c->a;
    Ints order = append_among(a, append_among(a, batch, rows, UINT64_MAX), columns, UINT64_MAX);
    Shape sizes = shape_of_labels(c, order);
    int middle = (int)min_i64(batch.count + rows.count, sizes.rank);
    Dim height = shape_product(&sizes, batch.count, middle);
    Dim width = shape_product(&sizes, middle, sizes.rank);
    Shape shape = batch.count ? SHAPE(shape_product(&sizes, 0, batch.count), height, width)
                              : SHAPE(height, width);
    return graph_reshape(a->g, arrange(c, term, order), shape);
}

static Term contract_pair(Contraction *c, Term left, Term right, LabelSet needed)
{
    Arguments *a = c->a;
    LabelSet shared = set_of(left.labels) & set_of(right.labels);
    left = sum_unneeded(a, left, needed | shared);
    right = sum_unneeded(a, right, needed | shared);
    Ints batch = append_among(a, (Ints){0}, left.labels, shared & needed);
    Ints depth = append_among(a, (Ints){0}, left.labels, shared & ~needed);
    Ints rows = append_among(a, (Ints){0}, left.labels, ~shared);
    Ints columns = append_among(a, (Ints){0}, right.labels, ~shared);
    Ints labels = append_among(a, append_among(a, batch, rows, UINT64_MAX), columns, UINT64_MAX);
    Value *x = as_matrices(c, left, batch, rows, depth);
    Value *y = as_matrices(c, right, batch, depth, columns);
    Value *product = depth.count ? graph_matmul(a->g, x, y) : graph_mul(a->g, x, y);
    return (Term){graph_reshape(a->g, product, shape_of_labels(c, labels)), labels};
}

static Value *contract(Arguments *a, int count, Term *terms, Ints output)
{
    Contraction c = {a};
    for (int label = 0; label < LABEL_COUNT; label++)
        c.sizes[label] = dim_of(1);
    /* What the output and the terms after each one still use. */
    LabelSet *needed = NEW_ARRAY(a->arena, LabelSet, count);
    /* A lone operand is summed as by sum(), which widens integers even along a size of 1. */
    if (count == 1 && set_of(terms[0].labels) & ~set_of(output) &&
        !dtype_is_inexact(terms[0].x->type.dtype))
        terms[0].x = graph_cast(a->g, terms[0].x, DTYPE_INT64);
    for (int i = 0; i < count; i++)
        terms[i] = take_diagonals(a, drop_unit_axes(&c, terms[i]));
    needed[count - 1] = set_of(output);
    for (int i = count - 1; i > 0; i--)
        needed[i - 1] = needed[i] | set_of(terms[i].labels);
    Term result = terms[0];
    for (int i = 1; i < count; i++)
        result = contract_pair(&c, result, terms[i], needed[i]);
    return arrange(&c, sum_unneeded(a, result, set_of(output)), output);
}

/* ---- einsum ---- */

/* Reads subscripts up to a comma or an arrow. An ellipsis stands for `spanned` axes. */
static Ints read_subscripts(Arguments *a, const char *text, int spanned)
{
    Ints labels = {0};
    bool had_ellipsis = false;
    for (; *text && *text != ',' && !text_starts_with(text, "->"); text++) {
        const char *letter = strchr(letters, *text);
        if (letter) {
            append_label(a, &labels, letter - letters);
        } else if (text_starts_with(text, "...") && !had_ellipsis) {
            for (int i = spanned; i > 0; i--)
                append_label(a, &labels, LABEL_COUNT - i);
            had_ellipsis = true;
            text += 2;
        } else if (*text != ' ') {
            refuse(a, "einsum cannot read '%s'; a subscript is a letter, or one ...", text);
        }
    }
    return labels;
}

/* Without an arrow, the output has the ellipsis and then the letters that appear once. */
static Ints implicit_output(Arguments *a, const int *uses, int spanned)
{
    Ints output = read_subscripts(a, "...", spanned);
    for (int label = 0; label < LETTER_COUNT; label++)
        if (uses[label] == 1)
            append_label(a, &output, label);
    return output;
}

static Ints explicit_output(Arguments *a, const char *text, const int *uses, int spanned)
{
    Ints output = read_subscripts(a, text, spanned);
    bool sound = !strpbrk(text, ",>");
    for (int i = 0; i < output.count; i++)
        sound = sound && uses[output.items[i]] && find_label(output, output.items[i]) == i;
    if (!sound)
        refuse(a, "the output '%s' of einsum must list subscripts of its inputs, once each", text);
    return output;
}

static Object evaluate_equation(Arguments *a, const char *equation, Sequence operands)
{
    const char *arrow = strstr(equation, "->"), *text = equation;
    Term *terms = NEW_ARRAY(a->arena, Term, operands.count);
    int uses[LABEL_COUNT] = {0}, widest = 0, count = 0;
    for (; text && count < operands.count; count++) {
        Value *x = object_as_tensor(a->in, operands.items[count], "an operand of einsum");
        int spanned = value_rank(x) - read_subscripts(a, text, 0).count;
        terms[count] = (Term){x, read_subscripts(a, text, spanned)};
        if (terms[count].labels.count != value_rank(x))
            return refuse(a, "the subscripts in '%s' do not fit operand %d, which is %s", equation,
                          count, value_shape_text(a->g, x));
        for (int axis = 0; axis < value_rank(x); axis++)
            uses[terms[count].labels.items[axis]]++;
        widest = (int)max_i64(widest, spanned);
        text = strchr(text, ',');
        text = text && (!arrow || text < arrow) ? text + 1 : NULL;
    }
    if (text || count < operands.count)
        return refuse(a, "'%s' does not describe the %d operands that einsum gets", equation,
                      operands.count);
    Ints output =
        arrow ? explicit_output(a, arrow + 2, uses, widest) : implicit_output(a, uses, widest);
    return refused(a) ? NONE : give(a, contract(a, count, terms, output));
}

static void spell_sublist(Arguments *a, Text *equation, const char *separator, Object sublist)
{
    Sequence items = object_as_items(a->in, sublist, "a list of subscripts");
    text_append(equation, "%s", separator);
    LIST_EACH (item, &items) {
        if (item->kind == OBJECT_ELLIPSIS) {
            text_append(equation, "...");
            continue;
        }
        int64_t label = object_as_int(a->in, *item, "a subscript");
        if (label >= 0 && label < LETTER_COUNT)
            text_append(equation, "%c", letters[label]);
        else
            refuse(a, "a subscript must be from 0 to %d, not %" PRId64, LETTER_COUNT - 1, label);
    }
}

/* einsum(equation, x, y), einsum(equation, [x, y]) or einsum(x, [0, 1], y, [1, 2], [0, 2]) */
static Object einsum(Arguments *a)
{
    Sequence given = arg_items(a, "args"), operands = {0};
    if (given.count < 2)
        return refuse(a, "einsum expects an equation and at least one operand");
    if (given.items[0].kind == OBJECT_STRING) {
        operands = (Sequence){given.items + 1, given.count - 1};
        if (operands.count == 1 && object_is_sequence(operands.items[0]))
            operands = *operands.items[0].sequence;
        return evaluate_equation(a, given.items[0].string, operands);
    }
    Text equation = {.arena = a->arena};
    for (int i = 0; i + 1 < given.count; i += 2) {
        LIST_PUSH(a->arena, &operands, given.items[i]);
        spell_sublist(a, &equation, i ? "," : "", given.items[i + 1]);
    }
    if (given.count % 2)
        spell_sublist(a, &equation, "->", given.items[given.count - 1]);
    return evaluate_equation(a, text_string(&equation), operands);
}

/* ---- Contractions by position ---- */

/* Sums over pairs of axes. The result has the other axes of x, and then those of y. */
static Object give_contracted(Arguments *a, Value *x, Value *y, const Ints axes[2])
{
    Term terms[] = {{x, {value_rank(x)}}, {y, {value_rank(y)}}};
    Ints output = {0};
    for (int side = 0; side < 2; side++) {
        Ints *labels = &terms[side].labels;
        for (int axis = 0; axis < labels->count; axis++)
            labels->items[axis] = (side + 1) * MAX_RANK + axis;
        for (int pair = 0; pair < axes[side].count; pair++) {
            int axis = graph_axis(a->g, axes[side].items[pair], labels->count);
            if (labels->items[axis] < MAX_RANK)
                return refuse(a, "%s cannot sum over dimension %d of %s%s", a->name, axis,
                              value_shape_text(a->g, terms[side].x), labels->count ? " twice" : "");
            labels->items[axis] = pair;
        }
        output = append_among(a, output, *labels, UINT64_MAX << MAX_RANK);
    }
    DType dtype = graph_result_dtype(VALUES(x, y));
    return refused(a) ? NONE : give(a, graph_cast(a->g, contract(a, 2, terms, output), dtype));
}

static Ints axes_of_object(Arguments *a, Object list)
{
    Ints axes = {0};
    Sequence items = object_as_items(a->in, list, "each half of dims");
    LIST_EACH (item, &items)
        append_label(a, &axes, object_as_int(a->in, *item, "a dimension"));
    return axes;
}

static Object tensordot(Arguments *a)
{
    Value *x = arg_tensor(a, "a"), *y = arg_tensor(a, "b");
    Ints axes[2] = {{0}, {0}};
    if (object_is_sequence(arg(a, "dims"))) {
        Sequence halves = arg_items(a, "dims");
        for (int side = 0; side < 2 && side < halves.count; side++)
            axes[side] = axes_of_object(a, halves.items[side]);
        if (halves.count != 2 || axes[0].count != axes[1].count)
            return refuse(a, "dims must be an int, or two equally long lists of dimensions");
    } else {
        int64_t count = arg_int_from(a, "dims", 0);
        if (count > value_rank(x) || count > value_rank(y))
            return refuse(a, "tensordot cannot sum over %" PRId64 " dimensions of %s and %s", count,
                          value_shape_text(a->g, x), value_shape_text(a->g, y));
        for (int64_t i = 0; i < count; i++) {
            append_label(a, &axes[0], i - count);
            append_label(a, &axes[1], i);
        }
    }
    return give_contracted(a, x, y, axes);
}

static Object inner(Arguments *a)
{
    Value *x = arg_tensor(a, "input"), *y = arg_tensor(a, "other");
    if (!value_rank(x) || !value_rank(y))
        return give(a, graph_mul(a->g, x, y));
    if (dims_differ(value_dim(x, -1), value_dim(y, -1)))
        return refuse(a, "inner expects equal last dimensions but gets %s and %s",
                      value_shape_text(a->g, x), value_shape_text(a->g, y));
    return give_contracted(a, x, y, (Ints[]){INTS(-1), INTS(-1)});
}

static const Native functions[] = {
    {"einsum(*args)", einsum},
    {"tensordot(a, b, dims=2)", tensordot},
    {0},
};

static const Native methods[] = {{"inner(input, other)", inner}, {0}};

const Table einsum_tables[] = {{IN_TORCH, functions}, {IN_TORCH_AND_TENSOR, methods}, {0}};
