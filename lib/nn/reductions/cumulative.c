/* Running sums, products and extremes along an axis. */
#include "nn/reductions/along.h"

#include <math.h>

static Object cumsum(Arguments *a)
{
    Along along = arg_along(a, arg_input_as_dtype(a));
    Value *y = graph_cumsum(a->g, along.x, along.axis);
    return give_along(a, graph_cast(a->g, y, arg_dtype(a, "dtype", y->type.dtype)));
}

/* Each step is (state, item) -> (next state, item of the result), and here the two are one. */

static Values multiply_step(Graph *g, Value *const *arguments, void *context)
{
    Value *product = graph_mul(g, arguments[0], arguments[1]);
    return value_list(g, VALUES(product, product));
}

static Values log_add_exp_step(Graph *g, Value *const *arguments, void *context)
{
    Value *total = graph_log_sum_exp(g, graph_stack(g, 0, 2, arguments), INTS(0), DROP_DIMS);
    return value_list(g, VALUES(total, total));
}

static Object give_running(Arguments *a, Value *x, DType dtype, Body *step, double identity)
{
    Graph *g = a->g;
    Along along = arg_along(a, graph_widen(g, x));
    Value *items = graph_move_axis(g, along.x, along.axis, 0);
    Value *start = graph_full(g, item_type(items).shape, items->type.dtype, identity);
    Scan scan = {along.length, value_list(g, VALUES(start)), value_list(g, VALUES(items))};
    Value *y = graph_scan(g, scan, step, NULL).items[1];
    return give_along(a, graph_cast(g, graph_move_axis(g, y, 0, along.axis), dtype));
}

static Object cumprod(Arguments *a)
{
    Value *x = arg_input_as_dtype(a);
    if (!dtype_is_inexact(x->type.dtype))
        x = graph_cast(a->g, x, DTYPE_INT64);
    return give_running(a, x, arg_dtype(a, "dtype", x->type.dtype), multiply_step, 1);
}

static Object logcumsumexp(Arguments *a)
{
    Value *x = arg_floats(a, "input");
    return give_running(a, x, x->type.dtype, log_add_exp_step, -INFINITY);
}

/* (best, its position, item, its position) -> (best, its position, that position again). The later
 * of two equals wins, and so does any NaN. */
static Values extreme_step(Graph *g, Value *const *arguments, void *extreme)
{
    Value *item = arguments[2], *position = arguments[3];
    Value *best = graph_binary(g, *(const Scalar *)extreme, arguments[0], item);
    best = graph_where(g, compare(g, position, SCALAR_EQUAL, 0), item, best);
    Value *wins =
        graph_binary(g, SCALAR_OR, graph_binary(g, SCALAR_EQUAL, item, best), test_nan(g, item));
    Value *index = graph_where(g, wins, position, arguments[1]);
    return value_list(g, VALUES(best, index, index));
}

static Object running_extreme(Arguments *a)
{
    Graph *g = a->g;
    Along along = arg_along(a, arg_tensor(a, "input"));
    Scalar extreme = (Scalar)a->row->tag;
    Value *items = graph_move_axis(g, graph_detach(g, along.x), along.axis, 0);
    Type item = item_type(items);
    Scan scan = {along.length,
                 value_list(g, VALUES(graph_full(g, item.shape, item.dtype, 0),
                                      graph_full(g, item.shape, DTYPE_INT64, 0))),
                 value_list(g, VALUES(items, graph_arange(g, along.length)))};
    Value *indices = graph_scan(g, scan, extreme_step, &extreme).items[2];
    return give_picked(a, along, graph_move_axis(g, indices, 0, along.axis), give_along);
}

static const Native functions[] = {
    {"cumsum(input, dim, *, dtype=None)", cumsum},
    {"cumprod(input, dim, *, dtype=None)", cumprod},
    {"logcumsumexp(input, dim)", logcumsumexp},
    {"cummax(input, dim)", running_extreme, SCALAR_MAXIMUM},
    {"cummin(input, dim)", running_extreme, SCALAR_MINIMUM},
    {0},
};

const Table cumulative_tables[] = {{IN_TORCH_AND_TENSOR, functions}, {0}};
