/* Multi-head attention. Operands are worked on as [batch, heads, length, head width]. */
#include "lang/interpreter.h"
#include "nn/family.h"
#include "nn/formulas.h"
#include "nn/layers/attention.h"

#include <math.h>

static const struct {
    const char *name, *weight, *width, *appended, *fixed;
} operands[OPERAND_COUNT] = {
    {"query", "q_proj_weight", "embed_dim"},
    {"key", "k_proj_weight", "kdim", "bias_k", "static_k"},
    {"value", "v_proj_weight", "vdim", "bias_v", "static_v"},
};

typedef struct {
    Dim width, count, head_width;
    Dim batch;
    bool batched;
    int batch_axis; /* of the operands, once an unbatched one has been given it */
} Heads;

static Heads arg_heads(Arguments *a, const char *width_name)
{
    int64_t width = arg_int_from(a, width_name, 1), count = arg_int_from(a, "num_heads", 1);
    if (width % count)
        refuse(a, "num_heads=%" PRId64 " must divide embed_dim=%" PRId64, count, width);
    return (Heads){dim_of(width), dim_of(count), dim_of(width / count)};
}

/* ---- Queries, keys and values ---- */

static void check_operands(Arguments *a, const Heads *heads, Value *const *x)
{
    int rank = value_rank(x[QUERY]);
    bool fits = rank == 2 || rank == 3;
    for (int i = KEY; i <= VALUE; i++)
        fits &= value_rank(x[i]) == rank;
    for (int axis = 0; axis < rank - 1; axis++)
        fits &= !dims_differ(value_dim(x[KEY], axis), value_dim(x[VALUE], axis));
    if (heads->batched)
        fits &= !dims_differ(value_dim(x[KEY], heads->batch_axis), heads->batch);
    const char *query = heads->batch_axis ? "L, batch" : "batch, L";
    const char *key = heads->batch_axis ? "S, batch" : "batch, S";
    if (!fits)
        refuse(a, "%s expects a query [%s, E] and a key and value [%s, E] but gets %s, %s and %s",
               a->name, query, key, value_shape_text(a->g, x[QUERY]),
               value_shape_text(a->g, x[KEY]), value_shape_text(a->g, x[VALUE]));
}

static Value *project(Arguments *a, const char *name, Value *x, Value *weight, Value *bias)
{
    if (dims_differ(value_dim(x, -1), value_dim(weight, -1)))
        refuse(a, "%s expects %s features in its %s but gets %s", a->name,
               dim_text(a, value_dim(weight, -1)), name, value_shape_text(a->g, x));
    return graph_linear(a->g, x, weight, bias);
}

/* `count` of the three parts that lie side by side along an axis. `packed` is optional. */
static Value *parts_of(Graph *g, const Heads *heads, Value *packed, int axis, int first, int count)
{
    return packed ? graph_narrow(g, packed, axis, dim_mul(dim_of(first), heads->width),
                                 dim_mul(dim_of(count), heads->width))
                  : NULL;
}

static Value *arg_packed(Arguments *a, const Heads *heads, const char *name)
{
    Value *packed = arg_tensor(a, name);
    if (dims_differ(value_dim(packed, 0), dim_mul(dim_of(OPERAND_COUNT), heads->width)))
        refuse(a, "%s expects 3 * embed_dim rows in its %s but gets %s", a->name, name,
               value_shape_text(a->g, packed));
    return packed;
}

/* Neighbours that are one tensor, as all three are in self-attention, share one product. */
static void project_operands(Arguments *a, const Heads *heads, Value **x)
{
    Graph *g = a->g;
    bool separate =
        a->self ? !arg_given(a, "in_proj_weight") : arg_bool(a, "use_separate_proj_weight");
    Value *packed = separate ? NULL : arg_packed(a, heads, "in_proj_weight");
    Value *bias = arg_given(a, "in_proj_bias") ? arg_packed(a, heads, "in_proj_bias") : NULL;
    for (int first = QUERY, count; first <= VALUE; first += count) {
        count = 1;
        while (packed && first + count <= VALUE && x[first + count] == x[first])
            count++;
        Value *weight = packed ? parts_of(g, heads, packed, 0, first, count)
                               : arg_tensor(a, operands[first].weight);
        Value *y = project(a, operands[first].name, x[first], weight,
                           parts_of(g, heads, bias, 0, first, count));
        for (int i = 0; i < count; i++)
            x[first + i] = count > 1 ? parts_of(g, heads, y, -1, i, 1) : y;
    }
}

static Value *split_heads(Graph *g, const Heads *heads, Value *x)
{
    x = graph_unflatten(g, x, -1, SHAPE(heads->count, heads->head_width));
    if (!heads->batched)
        x = graph_unsqueeze(g, x, heads->batch_axis);
    return graph_permute(g, x, INTS(heads->batch_axis, 2, 1 - heads->batch_axis, 3));
}

static Value *join_heads(Graph *g, const Heads *heads, Value *y)
{
    y = graph_permute(g, y, heads->batch_axis ? INTS(2, 0, 1, 3) : INTS(0, 2, 1, 3));
    y = graph_flatten(g, y, 2, 3);
    return heads->batched ? y : graph_squeeze(g, y, heads->batch_axis);
}

/* Replaces the keys or the values by static ones, and appends a learnt one and a zero, as asked. */
static Value *extend_memory(Arguments *a, const Heads *heads, int operand, Value *x)
{
    Graph *g = a->g;
    Value *fixed = arg_optional_tensor(a, operands[operand].fixed);
    Value *appended = arg_optional_tensor(a, operands[operand].appended);
    if (fixed && appended)
        refuse(a, "%s takes %s or %s, not both", a->name, operands[operand].fixed,
               operands[operand].appended);
    if (fixed)
        x = graph_unflatten(g, fixed, 0, SHAPE(heads->batch, heads->count));
    if (appended) {
        Shape one = SHAPE(heads->batch, heads->count, dim_of(1), heads->head_width);
        appended = graph_reshape(g, appended, SHAPE(heads->count, dim_of(1), heads->head_width));
        x = graph_concat(g, 2, VALUES(x, graph_expand(g, appended, one)));
    }
    return graph_pad(g, x, 2, dim_of(0), dim_of(arg_bool(a, "add_zero_attn")), 0);
}

/* ---- Masks ---- */

/* Checks the mask's shape, and gives it the `seen` one. The keys that were added are not hidden. */
static Value *fit_mask(Arguments *a, const char *name, Value *mask, Shape expected, Shape seen,
                       Dim added)
{
    if (shapes_differ(&mask->type.shape, &expected))
        refuse(a, "%s expects its %s to be %s but gets %s", a->name, name,
               shape_text(a->arena, &expected), value_shape_text(a->g, mask));
    return graph_pad(a->g, graph_reshape(a->g, mask, seen), -1, dim_of(0), added, 0);
}

static void read_masks(Arguments *a, const Heads *heads, Attention *attention)
{
    DType dtype = attention->qkv[QUERY]->type.dtype;
    Dim added = dim_of(arg_given(a, "bias_k") + arg_bool(a, "add_zero_attn")), n = heads->batch;
    Dim l = value_dim(attention->qkv[QUERY], 2);
    Dim s = dim_sub(value_dim(attention->qkv[KEY], 2), added);
    Value *mask = arg_additive_mask(a, "attn_mask", true, dtype);
    Value *padding = arg_additive_mask(a, "key_padding_mask", true, dtype);
    if (mask && value_rank(mask) == 3)
        mask = fit_mask(a, "attn_mask", mask, SHAPE(dim_mul(n, heads->count), l, s),
                        SHAPE(n, heads->count, l, s), added);
    else if (mask)
        mask = fit_mask(a, "attn_mask", mask, SHAPE(l, s), SHAPE(l, s), added);
    if (padding)
        padding = fit_mask(a, "key_padding_mask", padding, heads->batched ? SHAPE(n, s) : SHAPE(s),
                           SHAPE(n, dim_of(1), dim_of(1), s), added);

    /* is_causal promises that attn_mask is the causal one. PyTorch believes it in this case. */
    bool promised = arg_bool(a, "is_causal");
    if (promised && !mask)
        refuse(a, "is_causal only describes a mask; pass the one that "
                  "nn.Transformer.generate_square_subsequent_mask(length) makes as well");
    attention->attributes.causal = promised && !padding && !arg_bool(a, "need_weights");
    if (!attention->attributes.causal)
        attention->mask = mask && padding ? graph_add(a->g, mask, padding) : mask ? mask : padding;
}

/* ---- The function and the layer ---- */

/* They are computed beside the result, so they cost nothing unless they are used. */
static Object give_weights(Arguments *a, const Heads *heads, const Attention *attention)
{
    Graph *g = a->g;
    if (!arg_bool(a, "need_weights"))
        return NONE;
    Value *weights = graph_attention_weights(g, attention->qkv[QUERY], attention->qkv[KEY],
                                             attention->mask, attention->attributes);
    if (attention->dropout)
        weights = graph_mul(g, weights, attention->dropout);
    if (arg_bool(a, "average_attn_weights"))
        weights = graph_mean(g, weights, INTS(1), DROP_DIMS);
    return give(a, heads->batched ? weights : graph_squeeze(g, weights, 0));
}

static Object project_result(Arguments *a, Value *y)
{
    if (a->self)
        return interpreter_call(a->in, arg(a, "out_proj"), OBJECTS(give(a, y)));
    return give(a, graph_linear(a->g, y, arg_tensor(a, "out_proj_weight"),
                                arg_optional_tensor(a, "out_proj_bias")));
}

static Object multi_head_attention(Arguments *a)
{
    Graph *g = a->g;
    Heads heads = arg_heads(a, a->self ? "embed_dim" : "embed_dim_to_check");
    Attention attention = {.attributes.scale = 1 / sqrt((double)heads.head_width.constant)};
    Value **x = attention.qkv;
    for (int i = QUERY; i <= VALUE; i++)
        x[i] = arg_floats(a, operands[i].name);
    heads.batched = value_rank(x[QUERY]) == 3;
    heads.batch_axis = !arg_bool(a, "batch_first");
    heads.batch = heads.batched ? value_dim(x[QUERY], heads.batch_axis) : dim_of(1);
    check_operands(a, &heads, x);
    if (arg_given(a, "bias_k") != arg_given(a, "bias_v"))
        refuse(a, "%s takes both bias_k and bias_v, or neither", a->name);

    project_operands(a, &heads, x);
    for (int i = QUERY; i <= VALUE; i++)
        x[i] = split_heads(g, &heads, x[i]);
    for (int i = KEY; i <= VALUE; i++)
        x[i] = extend_memory(a, &heads, i, x[i]);
    read_masks(a, &heads, &attention);
    double p = arg_real_in(a, a->self ? "dropout" : "dropout_p", 0, 1);
    if (refused(a))
        return NONE;
    if (p > 0 && arg_bool(a, "training"))
        attention.dropout =
            dropout_mask(a, attention_weights_shape(&attention), x[QUERY]->type.dtype, p);
    Object result = project_result(a, join_heads(g, &heads, attend(g, attention)));
    return object_tuple(a->in, OBJECTS(result, give_weights(a, &heads, &attention)));
}

static const Native methods[] = {
    {"forward(query, key, value, key_padding_mask=None, need_weights=True, attn_mask=None, "
     "average_attn_weights=True, is_causal=False)",
     multi_head_attention},
    {0},
};

static Object initialised(Arguments *a, const char *initialiser, Shape shape)
{
    return interpreter_call(a->in, interpreter_find(a->in, initialiser),
                            OBJECTS(constant_parameter(a, shape, 0)));
}

static void set_projections(Arguments *a, Module *module, Dim width)
{
    Dim widths[OPERAND_COUNT], packed = dim_mul(dim_of(OPERAND_COUNT), width);
    bool same = true;
    for (int i = QUERY; i <= VALUE; i++) {
        widths[i] = arg_given(a, operands[i].width) ? arg_size(a, operands[i].width) : width;
        module_set(a->in, module, operands[i].width, object_dim(widths[i]));
        same &= dim_equal(widths[i], width);
    }
    const char *uniform = "torch.nn.init.xavier_uniform_";
    for (int i = QUERY; i <= VALUE; i++)
        module_set(a->in, module, operands[i].weight,
                   same ? NONE : initialised(a, uniform, SHAPE(width, widths[i])));
    module_set(a->in, module, "in_proj_weight",
               same ? initialised(a, uniform, SHAPE(packed, width)) : NONE);
    module_set(a->in, module, "in_proj_bias",
               arg_bool(a, "bias") ? constant_parameter(a, SHAPE(packed), 0) : NONE);
}

static Object new_multi_head_attention(Arguments *a)
{
    Interpreter *in = a->in;
    Heads heads = arg_heads(a, "embed_dim");
    arg_real_in(a, "dropout", 0, 1);
    Module *module = module_new(a, methods);
    module_set(in, module, "head_dim", object_dim(heads.head_width));
    /* The output's projection draws first, and then loses its bias. */
    Object width = object_dim(heads.width);
    Object output = interpreter_call(in, interpreter_find(in, "torch.nn.Linear"),
                                     OBJECTS(width, width, arg(a, "bias"), NONE, arg(a, "dtype")));
    if (arg_bool(a, "bias") && !refused(a))
        module_set(in, output.module, "bias", constant_parameter(a, SHAPE(heads.width), 0));
    module_set(in, module, "out_proj", output);
    set_projections(a, module, heads.width);
    Shape one = SHAPE(dim_of(1), dim_of(1), heads.width);
    for (int i = KEY; i <= VALUE; i++)
        module_set(in, module, operands[i].appended,
                   arg_bool(a, "add_bias_kv") ? initialised(a, "torch.nn.init.xavier_normal_", one)
                                              : NONE);
    return object_module(module);
}

static const Native functions[] = {
    {"multi_head_attention_forward(query, key, value, embed_dim_to_check, num_heads, "
     "in_proj_weight, in_proj_bias, bias_k, bias_v, add_zero_attn, dropout_p, out_proj_weight, "
     "out_proj_bias, training=True, key_padding_mask=None, need_weights=True, attn_mask=None, "
     "use_separate_proj_weight=False, q_proj_weight=None, k_proj_weight=None, v_proj_weight=None, "
     "static_k=None, static_v=None, average_attn_weights=True, is_causal=False)",
     multi_head_attention},
    {0},
};

static const Native layers[] = {
    {"MultiheadAttention(embed_dim, num_heads, dropout=0.0, bias=True, add_bias_kv=False, "
     "add_zero_attn=False, kdim=None, vdim=None, batch_first=False, device=None, dtype=None)",
     new_multi_head_attention},
    {0},
};

const Table multihead_tables[] = {{IN_F, functions}, {IN_NN, layers}, {0}};
