/* The products that only torch.linalg has. */
#include "nn/linalg/linalg.h"

#include <string.h>

static Object vecdot(Arguments *a)
{
    Graph *g = a->g;
    Value *x = graph_conj(g, arg_tensor(a, "x")), *y = arg_tensor(a, "y");
    DType dtype = graph_result_dtype(VALUES(x, y));
    Value *terms = graph_mul(g, graph_widen(g, x), y);
    return give(a, graph_cast(g, graph_sum(g, terms, INTS(arg_int(a, "dim")), DROP_DIMS), dtype));
}

static int64_t inner_size(const Value *left)
{
    Dim size = value_dim(left, -1);
    return dim_is_known(size) ? size.constant : INT64_MAX;
}

/* The longest inner dimension goes first, which keeps the matrices on the way small. */
static Object multi_dot(Arguments *a)
{
    int count;
    Value **factors = arg_tensors(a, "tensors", &count);
    if (count < 2)
        return refuse(a, "multi_dot expects at least 2 tensors");
    for (int i = 0; i < count; i++)
        if (value_rank(factors[i]) != 2 && (value_rank(factors[i]) != 1 || (i && i < count - 1)))
            return refuse(a, "multi_dot expects matrices, or a vector at either end, but gets %s",
                          value_shape_text(a->g, factors[i]));
    for (; count > 1 && !refused(a); count--) {
        int best = 0;
        for (int i = 1; i < count - 1; i++)
            best = inner_size(factors[i]) > inner_size(factors[best]) ? i : best;
        factors[best + 1] = graph_matmul(a->g, factors[best], factors[best + 1]);
        memmove(factors + best, factors + best + 1, (size_t)(count - best - 1) * sizeof(Value *));
    }
    return give(a, factors[0]);
}

/* Each round doubles the columns. */
static Object vander(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "x");
    x = value_rank(x) ? x : flattened(g, x);
    int64_t count = arg_given(a, "N") ? arg_int(a, "N")
                                      : object_as_int(a->in, object_dim(value_dim(x, -1)), "N");
    if (count < 2 || count > MAX_ELEMENTS)
        return refuse(a, "vander expects N above 1, not %" PRId64, count);
    Value *power =
        graph_unsqueeze(g, dtype_is_inexact(x->type.dtype) ? x : graph_cast(g, x, DTYPE_INT64), -1);
    Value *y = graph_full_like(g, power, 1);
    for (int64_t done = 1; done < count; done *= 2) {
        Value *first = graph_narrow(g, y, -1, dim_of(0), dim_of(min_i64(done, count - done)));
        y = graph_concat(g, -1, VALUES(y, graph_mul(g, first, power)));
        power = graph_mul(g, power, power);
    }
    return give(a, y);
}

static const Native functions[] = {
    {"vecdot(x, y, *, dim=-1)", vecdot},
    {"multi_dot(tensors)", multi_dot},
    {"vander(x, *, N=None)", vander},
    {0},
};

const Table chains_tables[] = {{IN_LINALG, functions}, {0}};
