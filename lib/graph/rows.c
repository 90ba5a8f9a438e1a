/* Follows the rows of a batch through a graph. A value that has them has one axis whose size
 * depends on their number, and position p of that axis belongs to row p / run % rows. */
#include "graph/rows.h"

#include "graph/axes.h"
#include "graph/rewrite.h"

enum { NO_AXIS = -1, MANY_AXES = -2 };

typedef struct {
    Dim rows;
    Bindings one_row;
    Dim *runs; /* by value id; 0 for a value that has no rows */
} Trail;

static bool counts_rows(const Trail *trail, Dim size)
{
    return !dim_equal(size, dim_substitute(size, &trail->one_row));
}

static int axis_of_rows(const Trail *trail, const Value *value)
{
    int found = NO_AXIS;
    for (int axis = 0; axis < value_rank(value); axis++)
        if (counts_rows(trail, value_dim(value, axis)))
            found = found == NO_AXIS ? axis : MANY_AXES;
    return found;
}

/* 0 if there may be a remainder. */
static Dim divide_exactly(Dim a, Dim b)
{
    Dim quotient = dim_floor_div(a, b);
    return dim_is_valid(quotient) && dim_equal(dim_mul(quotient, b), a) ? quotient : dim_of(0);
}

static Dim elements_after_rows(const Trail *trail, const Value *value)
{
    return shape_product(&value->type.shape, axis_of_rows(trail, value) + 1, value_rank(value));
}

/* Whether its result depends on the number of rows, or on chance, other than by its inputs. */
static bool has_hidden_input(const Trail *trail, const Node *node)
{
    if (node->op == &op_size)
        return counts_rows(trail, ((const SizeAttributes *)node->attributes)->size);
    if (node->op == &op_slice)
        return counts_rows(trail, ((const SliceAttributes *)node->attributes)->start);
    bool has_graph = false;
    for (const Field *field = node->op->fields; field && field->name; field++)
        has_graph |= field->kind == FIELD_GRAPH;
    return has_graph || node->op == &op_random || node->op == &op_draw;
}

/* `source` is an input that has rows, or NULL. */
static bool follow_to(Trail *trail, const Node *node, const Value *source, const Value *result)
{
    int axis = axis_of_rows(trail, result);
    if (axis < 0)
        return axis == NO_AXIS && !source;
    Dim size = value_dim(result, axis), run = source ? trail->runs[source->id] : dim_of(0);
    if (!source && node->op == &op_expand)
        run = divide_exactly(size, trail->rows);
    else if (source && node->op == &op_reshape)
        run = divide_exactly(dim_mul(run, elements_after_rows(trail, source)),
                             elements_after_rows(trail, result));
    else if (source && !dim_equal(size, value_dim(source, axis_of_rows(trail, source))))
        return false;
    trail->runs[result->id] = run;
    Dim repeats = dim_is(run, 0) ? run : divide_exactly(size, dim_mul(run, trail->rows));
    return !dim_is(repeats, 0) && !counts_rows(trail, repeats) && !counts_rows(trail, run);
}

static bool follow(Trail *trail, const Node *node)
{
    const Value *source = NULL;
    for (int i = 0; i < node->input_count; i++) {
        const Value *input = node->inputs[i];
        if (!input || dim_is(trail->runs[input->id], 0))
            continue;
        /* A reshape may merge the rows with other axes. */
        if ((node->op != &op_reshape &&
             node_result_axis(node, i, axis_of_rows(trail, input)) == WHOLE) ||
            (source && !dim_equal(trail->runs[input->id], trail->runs[source->id])))
            return false;
        source = input;
    }
    for (int i = 0; i < node->output_count; i++)
        if (!follow_to(trail, node, source, node->outputs[i]))
            return false;
    return !has_hidden_input(trail, node);
}

static bool starts_with_rows(const Trail *trail, const Value *value)
{
    return axis_of_rows(trail, value) == 0 && dim_equal(value_dim(value, 0), trail->rows);
}

bool graph_keeps_rows_apart(const Graph *g)
{
    if (g->inputs.count == 0 || g->updates.count || dim_is_known(value_dim(g->inputs.items[0], 0)))
        return false;
    Arena *arena = arena_new();
    Dim rows = value_dim(g->inputs.items[0], 0);
    Trail trail = {rows, {1, {rows}, {1}}, NEW_ARRAY(arena, Dim, g->values.count)};
    const int *uses = graph_count_uses(arena, g);
    bool keeps = true;
    LIST_EACH (input, &g->inputs) {
        keeps &= starts_with_rows(&trail, *input);
        trail.runs[(*input)->id] = dim_of(1);
    }
    LIST_EACH (node, &g->nodes)
        keeps = keeps && (!node_is_live(*node, uses) || follow(&trail, *node));
    LIST_EACH (output, &g->outputs)
        keeps &= starts_with_rows(&trail, output->value);
    arena_free(arena);
    return keeps;
}
