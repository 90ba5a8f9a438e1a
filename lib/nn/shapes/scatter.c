/* Gathering elements by their positions, and scattering them. Each scatter is spelt as a write
 * through the matching gather. */
#include "graph/view.h"
#include "nn/shapes/index.h"

#include <math.h>

/* ---- Combining rows with what an index_select picked ---- */

static Value *rows_for(Graph *g, const Value *picked, Value *rows)
{
    return graph_expand(g, graph_cast(g, rows, picked->type.dtype), picked->type.shape);
}

/* `whole` stands for the first input of the index_select `pick`. */
static Value *combined(Graph *g, const Node *pick, Value *whole, Value *rows, Combination how)
{
    static const Scalar functions[] = {[COMBINE_PRODUCT] = SCALAR_MUL,
                                       [COMBINE_MAXIMUM] = SCALAR_MAXIMUM,
                                       [COMBINE_MINIMUM] = SCALAR_MINIMUM};
    int axis = (int)((const AxisAttributes *)pick->attributes)->axis;
    Value *indices = pick->inputs[1];
    rows = rows_for(g, pick->outputs[0], rows);
    if (how == COMBINE_SUM)
        return graph_index_add(g, whole, axis, indices, rows);
    if (how == COMBINE_REPLACE)
        return graph_index_put(g, whole, axis, indices, rows);
    IndexReduceAttributes reduce = {axis, functions[how]};
    return graph_apply(g, &op_index_reduce, &reduce, VALUES(whole, indices, rows));
}

/* What to put in the picked places so that their old contents do not count. */
static Value *neutral_rows(Graph *g, Value *rows, Combination how)
{
    static const double neutral[] = {[COMBINE_PRODUCT] = 1,
                                     [COMBINE_MAXIMUM] = -INFINITY,
                                     [COMBINE_MINIMUM] = INFINITY,
                                     [COMBINE_MEAN] = 0};
    /* Integers have no infinity, but any of the candidates for an extreme will do. */
    bool lacks_it = isinf(neutral[how]) && !dtype_is_float(rows->type.dtype);
    return lacks_it ? rows : graph_scalar(g, neutral[how]);
}

static Value *averaged(Graph *g, const Node *pick, Value *whole, Value *rows, bool include_self)
{
    Value *sums = combined(g, pick, whole, rows, COMBINE_SUM);
    Value *counts = combined(g, pick, graph_full_like(g, whole, include_self), graph_integer(g, 1),
                             COMBINE_SUM);
    counts = fill_where(g, counts, compare(g, counts, SCALAR_EQUAL, 0), 1);
    return graph_binary(g, dtype_is_inexact(whole->type.dtype) ? SCALAR_DIV : SCALAR_FLOOR_DIV,
                        sums, counts);
}

static Value *reduce_into(Graph *g, const Value *base, Value *view, Value *rows, Combination how,
                          bool include_self)
{
    if (how == COMBINE_REPLACE || failed(g->error))
        return graph_overwrite_view(g, base, view, rows);
    const Node *pick = view->node;
    Value *whole = pick->inputs[0];
    if (!include_self)
        whole = combined(g, pick, whole, neutral_rows(g, rows, how), COMBINE_REPLACE);
    whole = how == COMBINE_MEAN ? averaged(g, pick, whole, rows, include_self)
                                : combined(g, pick, whole, rows, how);
    return graph_overwrite_view(g, base, pick->inputs[0], whole);
}

Value *combine_into(Graph *g, const Value *base, Value *view, Value *rows, Combination how)
{
    return reduce_into(g, base, view, rows, how, true);
}

/* ---- Arguments ---- */

Value *arg_like_input(Arguments *a, const char *name)
{
    DType dtype = arg_tensor(a, "input")->type.dtype;
    Value *x = arg_tensor(a, name);
    if (x->type.dtype != dtype)
        refuse(a, "%s expects %s for its %s but gets %s; convert it with .to(input.dtype)", a->name,
               dtype_names[dtype], name, type_text(a->arena, &x->type));
    return x;
}

void expect_shape_of(Arguments *a, const char *name, const Value *given, const Value *expected)
{
    if (shapes_differ(&given->type.shape, &expected->type.shape))
        refuse(a, "%s expects a %s of shape %s but gets %s", a->name, name,
               value_shape_text(a->g, expected), value_shape_text(a->g, given));
}

/* The tag of a row whose "reduce" names the combination. */
enum { COMBINE_AS_TOLD = -1 };

static Combination arg_combination(Arguments *a)
{
    static const char *const names[] = {"sum", "prod", "amax", "amin", "mean", NULL};
    static const char *const old_names[] = {"add", "multiply", NULL};
    if (!arg_given(a, "reduce") && a->row->tag != COMBINE_AS_TOLD)
        return (Combination)a->row->tag;
    return (Combination)arg_choice(a, "reduce", a->row->tag == COMBINE_AS_TOLD ? names : old_names);
}

/* These functions take a tensor of no dimensions for a vector of one element. */
static Value *as_vector(Arguments *a, Value *x)
{
    return with_rank_at_least(a->g, x, 1);
}

static Value *arg_base(Arguments *a)
{
    return graph_view_base(a->g, as_vector(a, arg_tensor(a, "input")));
}

static Object give_combined(Arguments *a, const Value *base, Value *view, Value *rows)
{
    bool include_self = !arg_given(a, "include_self") || arg_bool(a, "include_self");
    Value *result = reduce_into(a->g, base, view, rows, arg_combination(a), include_self);
    return give(a, graph_reshape(a->g, result, arg_tensor(a, "input")->type.shape));
}

/* ---- Whole slices along an axis ---- */

static Value *arg_index_vector(Arguments *a)
{
    Value *indices = arg_indices(a, "index");
    if (value_rank(indices) > 1)
        refuse(a, "%s expects a vector of indices but gets %s; use a subscript", a->name,
               value_shape_text(a->g, indices));
    return as_vector(a, indices);
}

static Object index_select(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    Value *y = graph_index_select(a->g, as_vector(a, x), arg_int(a, "dim"), arg_index_vector(a));
    return give(a, value_rank(x) ? y : graph_squeeze(a->g, y, 0));
}

static Object index_combine(Arguments *a)
{
    Graph *g = a->g;
    Value *base = arg_base(a), *rows = as_vector(a, arg_like_input(a, "source"));
    Value *view = graph_index_select(g, base, arg_int(a, "dim"), arg_index_vector(a));
    expect_shape_of(a, "source", rows, view);
    Object alpha = arg(a, "alpha");
    if (alpha.kind != OBJECT_NONE && (alpha.kind != OBJECT_INT || !dim_is(alpha.integer, 1)))
        rows = graph_mul(g, rows, graph_cast(g, arg_one_number(a, "alpha"), rows->type.dtype));
    return give_combined(a, base, view, rows);
}

/* A `where`, so that the value's gradient counts a repeated index once. */
static Object index_fill(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    int axis = arg_axis(a, "dim", x);
    Dim size = value_dim(x, axis);
    Value *marks = graph_view_base(g, graph_full(g, SHAPE(size), DTYPE_BOOL, 0));
    Value *indices = wrap_negative_indices(g, arg_index_vector(a), size);
    Value *mask = graph_overwrite_view(g, marks, graph_index_select(g, marks, 0, indices),
                                       graph_integer(g, 1));
    mask = graph_reshape(g, mask, positions_along(g, as_vector(a, x), axis)->type.shape);
    Value *number = graph_cast(g, arg_one_number(a, "value"), x->type.dtype);
    return give(a, graph_reshape(g, graph_where(g, mask, number, x), x->type.shape));
}

/* ---- An index for each element ---- */

static bool is_empty(const Value *x)
{
    return dim_is(shape_count(&x->type.shape), 0);
}

/* Refuses indices that exceed x along any axis but `axis`, which may be -1 for none. */
static void expect_within(Arguments *a, const Value *indices, const Value *x, int axis)
{
    bool fits = value_rank(indices) == value_rank(x);
    for (int i = 0; fits && i < value_rank(x); i++)
        fits =
            i == axis || !dim_at_most(dim_add(value_dim(x, i), dim_of(1)), value_dim(indices, i));
    if (!fits)
        refuse(a, "%s's index %s must have the rank of %s, and be no larger%s", a->name,
               value_shape_text(a->g, indices), value_shape_text(a->g, x),
               axis < 0 ? "" : text_format(a->arena, " except along dimension %d", axis));
}

static Value *gathered(Arguments *a, Value *x, Value *indices)
{
    int axis = arg_axis(a, "dim", x);
    if (is_empty(indices))
        return graph_index_select(a->g, graph_flatten(a->g, x, 0, -1), 0, indices);
    expect_within(a, indices, x, axis);
    return gather(a->g, x, axis, indices);
}

static Object gather_along(Arguments *a)
{
    arg_unsupported(a, "sparse_grad");
    Value *indices = arg_indices(a, "index");
    Value *y = gathered(a, as_vector(a, arg_tensor(a, "input")), as_vector(a, indices));
    return give(a, graph_reshape(a->g, y, indices->type.shape));
}

/* One number, or the corner of "src" that has the indices' shape. */
static Value *arg_scattered(Arguments *a, const Value *indices)
{
    if (arg_given(a, "value") == arg_given(a, "src"))
        return graph_fail(a->g, "%s needs either a src or a value", a->name);
    if (arg(a, "src").kind != OBJECT_TENSOR && a->row->tag == COMBINE_REPLACE)
        return arg_one_number(a, arg_given(a, "src") ? "src" : "value");
    Value *source = as_vector(a, arg_like_input(a, "src"));
    if (is_empty(indices))
        return graph_reshape(a->g, graph_narrow(a->g, source, 0, dim_of(0), dim_of(0)),
                             indices->type.shape);
    expect_within(a, indices, source, -1);
    for (int axis = 0; axis < value_rank(indices); axis++)
        source = graph_narrow(a->g, source, axis, dim_of(0), value_dim(indices, axis));
    return source;
}

static Object scatter_along(Arguments *a)
{
    Value *base = arg_base(a), *indices = as_vector(a, arg_indices(a, "index"));
    Value *view = gathered(a, base, indices);
    return give_combined(a, base, view, arg_scattered(a, indices));
}

/* ---- Indices that may be negative ---- */

static Value *taken(Graph *g, Value *x, Value *indices)
{
    x = graph_flatten(g, x, 0, -1);
    return graph_index_select(g, x, 0, wrap_negative_indices(g, indices, value_dim(x, 0)));
}

static Object take(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, taken(a->g, x, arg_indices(a, "index")));
}

static Object put(Arguments *a)
{
    Graph *g = a->g;
    Value *base = graph_view_base(g, arg_tensor(a, "input"));
    Value *view = taken(g, base, arg_indices(a, "index"));
    Value *rows = graph_reshape(g, arg_like_input(a, "source"), view->type.shape);
    Combination how = arg_bool(a, "accumulate") ? COMBINE_SUM : COMBINE_REPLACE;
    return give(a, combine_into(g, base, view, rows, how));
}

static Object take_along_dim(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input"), *indices = arg_indices(a, "indices");
    if (!arg_given(a, "dim"))
        return give(a, taken(g, x, graph_flatten(g, indices, 0, -1)));
    int axis = arg_axis(a, "dim", x);
    if (value_rank(indices) != value_rank(x))
        return refuse(a, "take_along_dim's indices %s must have the rank of %s",
                      value_shape_text(g, indices), value_shape_text(g, x));
    if (!value_rank(x))
        return give(a, taken(g, x, indices));
    Shape wide = x->type.shape, picked = indices->type.shape;
    for (int i = 0; i < wide.rank; i++)
        if (i != axis)
            wide.dims[i] = picked.dims[i] = dim_is(wide.dims[i], 1) ? picked.dims[i] : wide.dims[i];
    indices = graph_expand(g, wrap_negative_indices(g, indices, wide.dims[axis]), picked);
    return give(a, gather(g, graph_expand(g, x, wide), axis, indices));
}

static const Native functions[] = {
    {"index_select(input, dim, index)", index_select},
    {"index_add(input, dim, index, source, *, alpha=1)", index_combine, COMBINE_SUM},
    {"index_copy(input, dim, index, source)", index_combine, COMBINE_REPLACE},
    {"index_reduce(input, dim, index, source, reduce, *, include_self=True)", index_combine,
     COMBINE_AS_TOLD},
    {"index_fill(input, dim, index, value)", index_fill},
    {"gather(input, dim, index, *, sparse_grad=False)", gather_along},
    {"scatter(input, dim, index, src=None, *, value=None, reduce=None)", scatter_along,
     COMBINE_REPLACE},
    {"scatter_add(input, dim, index, src)", scatter_along, COMBINE_SUM},
    {"scatter_reduce(input, dim, index, src, reduce, *, include_self=True)", scatter_along,
     COMBINE_AS_TOLD},
    {"take(input, index)", take},
    {"put(input, index, source, accumulate=False)", put},
    {"take_along_dim(input, indices, dim=None)", take_along_dim},
    {0},
};

const Table scatter_tables[] = {{IN_TORCH_AND_TENSOR, functions}, {0}};
