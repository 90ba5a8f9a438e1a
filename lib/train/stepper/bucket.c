/* Accumulates and clips gradients. */
#include "train/stepper/bucket.h"

#include "graph/collectives.h"
#include "graph/complex.h"

Blend bucket_blend(Graph *g, Slot *total, Value *weight, bool is_summed)
{
    Value *zero = graph_scalar(g, 0);
    Value *before = graph_slot(g, total), *after = graph_add(g, before, weight);
    graph_update(g, total, after);
    Value *is_ignored = graph_binary(g, SCALAR_EQUAL, weight, zero);
    Value *is_first = graph_binary(g, SCALAR_EQUAL, before, zero);
    if (is_summed)
        return (Blend){is_ignored, is_first, graph_scalar(g, 1), graph_scalar(g, 1)};
    return (Blend){is_ignored, is_first, graph_div(g, before, after), graph_div(g, weight, after)};
}

Value *bucket_add(Graph *g, const Blend *blend, Slot *slot, Value *gradient)
{
    Value *old = graph_slot(g, slot);
    Value *kept =
        graph_where(g, blend->is_first, graph_scalar(g, 0), graph_mul(g, old, blend->old_share));
    Value *sum = graph_multiply_add(g, gradient, blend->new_share, kept);
    return graph_where(g, blend->is_ignored, old, graph_cast(g, sum, old->type.dtype));
}

Value *bucket_sum(Graph *g, const Trainables *parameters, bool of_squares)
{
    Value *zero = graph_full(g, (Shape){0}, DTYPE_FLOAT32, 0), *of_wholes = zero, *of_shards = zero;
    LIST_EACH (member, parameters) {
        if (!member->gradient)
            continue;
        const RowList *rows = member->rows;
        Value *x =
            graph_widen(g, rows ? graph_where(g, rows->is_real, rows->gradients, graph_scalar(g, 0))
                                : graph_slot(g, member->gradient));
        x = value_is_complex(x) ? graph_view_as_real(g, x) : x;
        Value **total = member->parameter->shard ? &of_shards : &of_wholes;
        *total = graph_add(g, *total,
                           graph_sum(g, of_squares ? graph_mul(g, x, x) : x, (Ints){0}, DROP_DIMS));
    }
    return of_shards == zero ? of_wholes : graph_add(g, of_wholes, graph_team_sum(g, of_shards));
}

void bucket_clip(Graph *g, const Trainables *parameters, double largest_norm)
{
    Value *squares = bucket_sum(g, parameters, true);
    Value *norm = graph_shift(g, graph_unary(g, SCALAR_SQRT, squares), 1e-6);
    Value *factor = graph_binary(
        g, SCALAR_MINIMUM, graph_div(g, graph_scalar(g, largest_norm), norm), graph_scalar(g, 1));
    LIST_EACH (member, parameters) {
        if (member->rows)
            member->rows->gradients = graph_mul(g, member->rows->gradients, factor);
        if (!member->gradient || member->rows)
            continue;
        Value *x = graph_slot(g, member->gradient);
        graph_update(g, member->gradient, graph_cast(g, graph_mul(g, x, factor), x->type.dtype));
    }
}
