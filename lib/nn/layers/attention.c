/* Scaled dot-product attention. */
#include "nn/family.h"
#include "nn/formulas.h"

#include <math.h>

enum { QUERY, KEY, VALUE };

static void check_operands(Arguments *a, Value *const *qkv)
{
    if (value_rank(qkv[QUERY]) < 2 || value_rank(qkv[KEY]) < 2 || value_rank(qkv[VALUE]) < 2 ||
        dims_differ(value_dim(qkv[QUERY], -1), value_dim(qkv[KEY], -1)) ||
        dims_differ(value_dim(qkv[KEY], -2), value_dim(qkv[VALUE], -2)))
        refuse(a,
               "%s expects query [..., L, E], key [..., S, E] and value [..., S, V] but "
               "gets %s, %s and %s",
               a->name, value_shape_text(a->g, qkv[QUERY]), value_shape_text(a->g, qkv[KEY]),
               value_shape_text(a->g, qkv[VALUE]));
}

/* Gives each group of the query's heads its copy of a key or value head. */
static Value *share_heads(Arguments *a, Value *x, const Value *query)
{
    Dim group = dim_floor_div(value_dim(query, -3), value_dim(x, -3));
    if (value_rank(x) < 3 || dims_differ(dim_mul(group, value_dim(x, -3)), value_dim(query, -3)))
        return graph_fail(a->g, "enable_gqa needs the heads of %s to divide those of the query %s",
                          value_shape_text(a->g, x), value_shape_text(a->g, query));
    return repeat_interleave(a->g, x, value_rank(x) - 3, group);
}

/* [..., L, S], where the leading dimensions are the operands' broadcast together. */
static Shape scores_shape(Value *const *qkv)
{
    Shape shape = {0};
    for (int i = QUERY; i <= VALUE; i++)
        shape.rank = (int)max_i64(shape.rank, value_rank(qkv[i]));
    for (int axis = 0; axis < shape.rank - 2; axis++) {
        shape.dims[axis] = dim_of(1);
        for (int i = QUERY; i <= VALUE && dim_is(shape.dims[axis], 1); i++)
            shape.dims[axis] = value_dim(qkv[i], axis - shape.rank);
    }
    shape.dims[shape.rank - 2] = value_dim(qkv[QUERY], -2);
    shape.dims[shape.rank - 1] = value_dim(qkv[KEY], -2);
    return shape;
}

static Shape with_matrix(Shape shape, Dim rows, Dim columns)
{
    shape.dims[shape.rank - 2] = rows;
    shape.dims[shape.rank - 1] = columns;
    return shape;
}

/* Broadcasts to `shape`, and brings that to op_attention's four dimensions. */
static Value *as_heads(Graph *g, Value *x, Shape shape)
{
    x = graph_expand(g, x, shape);
    for (int rank = shape.rank; rank < 4; rank++)
        x = graph_unsqueeze(g, x, 0);
    return shape.rank > 4 ? graph_flatten(g, x, 0, shape.rank - 4) : x;
}

static Value *arg_additive_mask(Arguments *a, DType dtype)
{
    Graph *g = a->g;
    Value *mask = arg_optional_tensor(a, "attn_mask");
    if (!mask)
        return NULL;
    if (arg_bool(a, "is_causal"))
        refuse(a, "%s takes attn_mask or is_causal, not both", a->name);
    if (mask->type.dtype == DTYPE_BOOL)
        return fill_unless(g, graph_full(g, (Shape){0}, dtype, 0), mask, -INFINITY);
    return graph_cast(g, arg_floats(a, "attn_mask"), dtype);
}

static Object attend(Arguments *a)
{
    Graph *g = a->g;
    Value *qkv[] = {arg_floats(a, "query"), arg_floats(a, "key"), arg_floats(a, "value")};
    check_operands(a, qkv);
    for (int i = KEY; i <= VALUE && arg_bool(a, "enable_gqa"); i++)
        qkv[i] = share_heads(a, qkv[i], qkv[QUERY]);
    Dim width = value_dim(qkv[QUERY], -1);
    if (!arg_given(a, "scale") && !dim_is_known(width))
        refuse(a, "%s needs a scale when the query's last dimension is free", a->name);
    double p = arg_real_in(a, "dropout_p", 0, 1);
    AttentionAttributes attention = {
        .scale = arg_given(a, "scale") ? arg_real(a, "scale") : 1 / sqrt((double)width.constant),
        .causal = arg_bool(a, "is_causal"),
    };
    if (refused(a))
        return NONE;

    DType dtype = qkv[QUERY]->type.dtype;
    Shape scores = scores_shape(qkv);
    Value *mask = arg_additive_mask(a, dtype);
    if (p > 0)
        return give(a, graph_attention_spelt_out(g, qkv, mask, dropout_mask(a, scores, dtype, p),
                                                 attention));
    Shape result = with_matrix(scores, value_dim(qkv[QUERY], -2), value_dim(qkv[VALUE], -1));
    for (int i = QUERY; i <= VALUE; i++)
        qkv[i] =
            as_heads(g, qkv[i], with_matrix(scores, value_dim(qkv[i], -2), value_dim(qkv[i], -1)));
    mask = mask ? as_heads(g, mask, scores) : NULL;
    Value *y =
        graph_apply(g, &op_attention, &attention, VALUES(qkv[QUERY], qkv[KEY], qkv[VALUE], mask));
    return give(a, graph_reshape(g, y, result));
}

static const Native functions[] = {
    {"scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, "
     "is_causal=False, *, scale=None, enable_gqa=False)",
     attend},
    {0},
};

const Table attention_tables[] = {{IN_F, functions}, {0}};
