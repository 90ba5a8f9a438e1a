/* Scaled dot-product attention. */
#include "nn/layers/attention.h"

#include "nn/formulas.h"

#include <math.h>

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

Shape attention_weights_shape(const Attention *attention)
{
    Value *const *qkv = attention->qkv;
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

Value *attend(Graph *g, Attention attention)
{
    Value **qkv = attention.qkv;
    if (attention.dropout)
        return graph_attention_spelt_out(g, qkv, attention.mask, attention.dropout,
                                         attention.attributes);
    Shape scores = attention_weights_shape(&attention);
    Shape result = with_matrix(scores, value_dim(qkv[QUERY], -2), value_dim(qkv[VALUE], -1));
    for (int i = QUERY; i <= VALUE; i++)
        qkv[i] =
            as_heads(g, qkv[i], with_matrix(scores, value_dim(qkv[i], -2), value_dim(qkv[i], -1)));
    Value *mask = attention.mask ? as_heads(g, attention.mask, scores) : NULL;
    Value *y = graph_apply(g, &op_attention, &attention.attributes,
                           VALUES(qkv[QUERY], qkv[KEY], qkv[VALUE], mask));
    return graph_reshape(g, y, result);
}

Value *arg_additive_mask(Arguments *a, const char *name, bool hiding, DType dtype)
{
    Graph *g = a->g;
    Value *mask = arg_optional_tensor(a, name);
    if (!mask)
        return NULL;
    if (mask->type.dtype == DTYPE_BOOL)
        return (hiding ? fill_where : fill_unless)(g, graph_full(g, (Shape){0}, dtype, 0), mask,
                                                   -INFINITY);
    if (!dtype_is_float(mask->type.dtype))
        refuse(a, "%s expects bools or floats for its %s but gets %s; convert it with .bool()",
               a->name, name, type_text(a->arena, &mask->type));
    return graph_cast(g, mask, dtype);
}

/* The default is 1 / sqrt(E). Where E is free, the query takes it. */
static double arg_scale(Arguments *a, Value **query)
{
    Graph *g = a->g;
    Dim width = value_dim(*query, -1);
    if (arg_given(a, "scale"))
        return arg_real(a, "scale");
    if (dim_is_known(width))
        return 1 / sqrt((double)max_i64(width.constant, 1));
    Value *size = graph_cast(g, graph_size(g, width), (*query)->type.dtype);
    *query = graph_mul(g, *query, graph_unary(g, SCALAR_RSQRT, size));
    return 1;
}

static Object scaled_dot_product_attention(Arguments *a)
{
    Attention attention = {{arg_floats(a, "query"), arg_floats(a, "key"), arg_floats(a, "value")}};
    Value **qkv = attention.qkv;
    DType dtype = qkv[QUERY]->type.dtype;
    check_operands(a, qkv);
    for (int i = KEY; i <= VALUE && arg_bool(a, "enable_gqa"); i++)
        qkv[i] = share_heads(a, qkv[i], qkv[QUERY]);
    attention.attributes =
        (AttentionAttributes){arg_scale(a, &qkv[QUERY]), arg_bool(a, "is_causal")};
    attention.mask = arg_additive_mask(a, "attn_mask", false, dtype);
    if (attention.mask && attention.attributes.causal)
        refuse(a, "%s takes attn_mask or is_causal, not both", a->name);
    double p = arg_real_in(a, "dropout_p", 0, 1);
    if (refused(a))
        return NONE;
    if (p > 0)
        attention.dropout = dropout_mask(a, attention_weights_shape(&attention), dtype, p);
    return give(a, attend(a->g, attention));
}

static const Native functions[] = {
    {"scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, "
     "is_causal=False, *, scale=None, enable_gqa=False)",
     scaled_dot_product_attention},
    {0},
};

const Table attention_tables[] = {{IN_F, functions}, {0}};
