/* Finds the gradients that are made of lookups, and lists their rows.
 *
 * A row is listed if its seat is below the count and the list names it there. So setting the count
 * to 0 empties a list, and nothing as large as the table is ever cleared. */
#include "train/stepper/rows.h"

#include "graph/complex.h"
#include "graph/control.h"
#include "nn/formulas.h"

#include <math.h>

/* ---- Finding lookups ---- */

static bool is_zeros(const Value *x)
{
    while (x->node && x->node->op->is_view)
        x = x->node->inputs[0];
    return x->kind == VALUE_CONSTANT && tensor_count(x->constant) == 1 &&
           tensor_get(x->constant, 0) == 0;
}

/* Whether the gradient is a sum of nothing but rows that were added to zeros. */
static bool take_apart(Graph *g, Value *gradient, Lookups *lookups)
{
    Values terms = {0}, indices = {0}, rows = {0};
    LIST_PUSH(g->arena, &terms, gradient);
    while (terms.count) {
        const Value *term = terms.items[--terms.count];
        const Node *sum = value_mapped_by(term, SCALAR_ADD),
                   *node = value_made_by(term, &op_index_add);
        if (value_rank(term) != 2 || !shape_equal(&term->type.shape, &gradient->type.shape))
            return false;
        for (int i = 0; sum && i < 2; i++)
            LIST_PUSH(g->arena, &terms, sum->inputs[i]);
        if (sum)
            continue;
        if (!node || ((const AxisAttributes *)node->attributes)->axis != 0 ||
            !is_zeros(node->inputs[0]))
            return false;
        Dim count = shape_count(&node->inputs[1]->type.shape);
        LIST_PUSH(g->arena, &indices, graph_reshape(g, node->inputs[1], SHAPE(count)));
        LIST_PUSH(g->arena, &rows,
                  graph_reshape(g, node->inputs[2], SHAPE(count, value_dim(term, 1))));
    }
    *lookups = (Lookups){graph_concat(g, 0, indices.count, indices.items),
                         graph_concat(g, 0, rows.count, rows.items)};
    return true;
}

/* Whether it is the table of a layer that was made with sparse=True. */
static bool is_sparse_table(Model *model, const Slot *parameter)
{
    NamedModules modules = module_descendants(model->in, model->root);
    LIST_EACH (named, &modules) {
        Object flag = module_get(named->module, "sparse");
        if (flag.kind != OBJECT_BOOL || !flag.boolean)
            continue;
        StateDict own = module_parameters(model->in, named->module);
        if (own.count == 1 && own.items[0].slot == parameter)
            return true;
    }
    return false;
}

bool rows_find(Model *model, const Phase *phase, const Slot *parameter, Graph *g, Value *gradient,
               Lookups *lookups)
{
    RowUse use = optimizer_row_use(phase->optimizer);
    bool found = use != ROWS_USELESS && !model->job->team && !value_is_complex(gradient) &&
                 take_apart(g, gradient, lookups);
    if (use != ROWS_NEEDED)
        return found && is_sparse_table(model, parameter);
    if (model->job->team)
        return fail_usage(g->error,
                          "SparseAdam runs in one process only; use Adam, or run it alone");
    return found ||
           fail_usage(g->error,
                      "SparseAdam needs sparse gradients, but that of %s is dense; use Adam, "
                      "or freeze it here and train it in another phase",
                      parameter->name);
}

/* ---- Listing rows ---- */

static Slot *new_slot(const Slot *parameter, Graph *g, const char *part, DType dtype, int rank)
{
    Store *store = parameter->store;
    Slot *slot = store_add(store, text_format(store->arena, "%s.grad%s", parameter->name, part),
                           SLOT_STATE, dtype, rank, parameter->tensor.sizes);
    slot->transient = true;
    store_allocate(store, &slot, 1, g->error);
    return slot;
}

static RowList *new_list(Graph *g, Trainable *member)
{
    const Slot *table = member->parameter;
    member->gradient = new_slot(table, g, "", table->tensor.dtype, 2);
    member->rows = NEW(table->store->arena, RowList);
    *member->rows = (RowList){new_slot(table, g, ".rows", DTYPE_INT64, 1),
                              new_slot(table, g, ".seats", DTYPE_INT64, 1),
                              new_slot(table, g, ".count", DTYPE_INT64, 0),
                              new_slot(table, g, ".scale", DTYPE_FLOAT32, 0)};
    return member->rows;
}

static Value *read_at(Graph *g, Slot *slot, Value *indices)
{
    return graph_index_select(g, graph_slot(g, slot), 0, indices);
}

static void write_at(Graph *g, Slot *slot, Value *indices, Value *items)
{
    items = graph_cast(g, items, slot->tensor.dtype);
    graph_update(g, slot, graph_index_put(g, graph_slot(g, slot), 0, indices, items));
}

/* The number of the latest position, up to each, at which the bools hold. */
static Value *number_runs(Graph *g, Value *is_first)
{
    return graph_sub(g, graph_cumsum(g, is_first, 0), graph_integer(g, 1));
}

/* Sorts the lookups, and gives each the sum of all that have its index. */
static Lookups merge_repeats(Graph *g, Lookups lookups)
{
    Value *order = graph_argsort(g, lookups.indices, 0, false);
    Value *indices = graph_index_select(g, lookups.indices, 0, order);
    Value *rows = graph_index_select(g, lookups.rows, 0, order);
    Value *runs = number_runs(g, starts_run(g, indices));
    Value *sums = graph_index_add(g, graph_full_like(g, rows, 0), 0, runs, rows);
    return (Lookups){indices, graph_index_select(g, sums, 0, runs)};
}

/* Shrinks the list's scale in place of its rows, and gives the new rows as they are to be stored.
 */
static Value *blend_rows(Graph *g, const RowList *list, const Blend *blend, Value *rows)
{
    Value *one = graph_full(g, (Shape){0}, DTYPE_FLOAT32, 1), *old = graph_slot(g, list->scale);
    if (!blend) {
        graph_update(g, list->scale, one);
        return rows;
    }
    Value *scale = graph_where(g, blend->is_first, one, graph_mul(g, old, blend->old_share));
    graph_update(g, list->scale, scale);
    return fill_where(g, graph_mul(g, rows, graph_div(g, blend->new_share, scale)),
                      blend->is_ignored, 0);
}

void rows_add(Graph *g, Trainable *member, Lookups lookups, const Blend *blend)
{
    const RowList *list = new_list(g, member);
    Lookups merged = merge_repeats(g, lookups);
    Value *count = blend ? fill_where(g, graph_slot(g, list->count), blend->is_first, 0)
                         : graph_full(g, (Shape){0}, DTYPE_INT64, 0);
    Value *seats = read_at(g, list->seats, merged.indices);
    Value *is_listed =
        graph_binary(g, SCALAR_AND, graph_less(g, seats, count),
                     graph_binary(g, SCALAR_EQUAL, read_at(g, list->rows, seats), merged.indices));
    Value *is_new = fill_where(g, starts_run(g, merged.indices), is_listed, 0);
    seats = graph_where(g, is_listed, seats, graph_add(g, count, number_runs(g, is_new)));
    Value *earlier =
        fill_unless(g, read_at(g, member->gradient, seats), graph_unsqueeze(g, is_listed, 1), 0);
    write_at(g, member->gradient, seats,
             graph_add(g, earlier, blend_rows(g, list, blend, merged.rows)));
    write_at(g, list->seats, merged.indices, seats);
    write_at(g, list->rows, seats, merged.indices);
    Value *added = graph_sum(g, graph_cast(g, is_new, DTYPE_INT64), (Ints){0}, DROP_DIMS);
    graph_update(g, list->count,
                 graph_add(g, count, blend ? fill_where(g, added, blend->is_ignored, 0) : added));
}

/* ---- Reading them ---- */

/* A power of two that holds the longest list, so that few sizes are ever planned for. */
static Dim measure_room(Graph *g, Value *longest)
{
    Value *bits =
        graph_unary(g, SCALAR_LOG, graph_shift(g, graph_cast(g, longest, DTYPE_FLOAT64), -0.25));
    bits = graph_unary(g, SCALAR_FLOOR, graph_shift(g, graph_scale(g, bits, 1 / log(2)), 1));
    Value *room = graph_shift(g, graph_binary(g, SCALAR_POW, graph_scalar(g, 2), bits), 0.5);
    return graph_measure(g, graph_cast(g, room, DTYPE_INT64));
}

void rows_open(Graph *g, const Trainables *parameters)
{
    Value *longest = NULL;
    LIST_EACH (member, parameters)
        if (member->rows)
            longest = graph_binary(g, SCALAR_MAXIMUM, longest ? longest : graph_integer(g, 1),
                                   graph_slot(g, member->rows->count));
    Value *steps = longest ? graph_arange(g, measure_room(g, longest)) : NULL;
    LIST_EACH (member, parameters) {
        RowList *list = member->rows;
        if (!list)
            continue;
        Value *count = graph_slot(g, list->count), *is_real = graph_less(g, steps, count);
        Value *seats = fill_unless(g, steps, is_real, 0);
        list->indices = read_at(g, list->rows, seats);
        list->gradients =
            graph_mul(g, read_at(g, member->gradient, seats), graph_slot(g, list->scale));
        list->is_real = graph_unsqueeze(g, is_real, 1);
    }
}
