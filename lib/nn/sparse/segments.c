/* Builds offsets, and sizes that depend on data. */
#include "nn/sparse/segments.h"

#include "graph/control.h"

Dim size_held(Arguments *a, Value *count)
{
    return a->generator ? object_as_dim(a->in, tensor_to_list(a->in, count), "a size")
                        : graph_measure(a->g, count);
}

Value *true_positions(Arguments *a, Value *mask)
{
    Graph *g = a->g;
    if (!a->generator)
        return graph_nonzero(g, mask);
    Value *ones = graph_cast(g, mask, DTYPE_INT64);
    Dim count = size_held(a, graph_sum(g, ones, (Ints){0}, DROP_DIMS));
    return graph_narrow(g, graph_argsort(g, ones, 0, true), 0, dim_of(0), count);
}

Value *offsets_of(Graph *g, Value *lengths)
{
    return graph_pad(g, graph_cumsum(g, lengths, 0), 0, dim_of(1), dim_of(0), 0);
}

Value *arg_offsets(Arguments *a, const char *name, Dim total)
{
    Graph *g = a->g;
    Value *offsets = arg_indices(a, name);
    if (value_rank(offsets) != 1 || dim_is(value_dim(offsets, 0), 0))
        return graph_fail(g, "%s expects a vector that starts with 0 for its %s but gets %s",
                          a->name, name, value_shape_text(g, offsets));
    Dim count = value_dim(offsets, 0);
    Value *steps = graph_arange(g, count), *end = graph_size(g, total);
    Value *least =
        graph_narrow(g, graph_pad(g, offsets, 0, dim_of(1), dim_of(0), 0), 0, dim_of(0), count);
    Value *is_last = graph_binary(g, SCALAR_EQUAL, steps, graph_size(g, dim_sub(count, dim_of(1))));
    least = graph_where(g, is_last, end, least);
    Value *most = graph_where(g, compare(g, steps, SCALAR_EQUAL, 0), graph_integer(g, 0), end);
    Value *rises = graph_binary(g, SCALAR_AND, graph_binary(g, SCALAR_LESS_EQUAL, least, offsets),
                                graph_binary(g, SCALAR_LESS_EQUAL, offsets, most));
    return graph_checked(
        a->g, offsets, rises,
        text_format(a->arena, "%s must rise from 0 to the number of values", name));
}

Value *segment_owners(Graph *g, Value *offsets, Dim total)
{
    Value *ended = tally(g, trimmed(g, offsets, 0, 1, 0), NULL, dim_add(total, dim_of(1)));
    return graph_narrow(g, graph_cumsum(g, ended, 0), 0, dim_of(0), total);
}
