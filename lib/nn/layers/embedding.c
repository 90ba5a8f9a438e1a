/* Vectors that stand for integers: embeddings, bags of them, and one-hot codes. */
#include "graph/control.h"
#include "lang/interpreter.h"
#include "nn/family.h"
#include "nn/formulas.h"

#include <math.h>

static int64_t arg_padding_row(Arguments *a, int64_t rows)
{
    int64_t row = arg_int(a, "padding_idx");
    if (row < -rows || row >= rows)
        refuse(a, "padding_idx=%" PRId64 " is not among the %" PRId64 " embeddings", row, rows);
    return row < 0 && row >= -rows ? row + rows : row;
}

static Value *is_padding(Arguments *a, Value *indices, Dim rows)
{
    Value *row = graph_integer(a->g, arg_padding_row(a, rows.constant));
    return graph_unsqueeze(a->g, graph_binary(a->g, SCALAR_EQUAL, indices, row), -1);
}

/* Shortens the rows that were looked up, in the table too. An evaluating layer leaves its table
 * alone, which changes no result. */
static Value *limit_norms(Arguments *a, Value *weight, Value *indices, Value *rows)
{
    Graph *g = a->g;
    Value *most = graph_scalar(g, arg_real_in(a, "max_norm", 0, INFINITY));
    Value *length = vector_norm(g, rows, arg_real(a, "norm_type"), INTS(-1), KEEP_DIMS);
    Value *scale = fill_unless(g, graph_div(g, most, graph_shift(g, length, 1e-7)),
                               graph_less(g, most, length), 1);
    Value *limited = graph_mul(g, rows, scale);
    if (!a->self || arg_bool(a, "training")) {
        Value *table = graph_index_put(g, weight, 0, indices, limited);
        tensor_assign(a->in, arg(a, "weight"), graph_with_gradient_of(g, table, weight));
    }
    return graph_with_gradient_of(g, limited, rows);
}

/* Training keeps a "sparse" gradient by rows (train/stepper/rows.h). */
static Value *look_up(Arguments *a, Value *indices)
{
    Graph *g = a->g;
    Value *weight = arg_tensor(a, "weight");
    if (value_rank(weight) != 2)
        return graph_fail(g, "%s expects a matrix for its weight but gets %s", a->name,
                          value_shape_text(g, weight));
    Value *rows = graph_index_select(g, weight, 0, indices);
    if (arg_given(a, "max_norm"))
        rows = limit_norms(a, weight, indices, rows);
    if (!arg_bool(a, "scale_grad_by_freq"))
        return rows;
    Value *counts =
        graph_index_select(g, tally(g, indices, NULL, value_dim(weight, 0)), 0, indices);
    return graph_with_gradient_of(g, rows, graph_div(g, rows, graph_unsqueeze(g, counts, -1)));
}

static Object embed(Arguments *a)
{
    Graph *g = a->g;
    Value *indices = arg_indices(a, "input"), *y = look_up(a, indices);
    if (!arg_given(a, "padding_idx"))
        return give(a, y);
    Value *is_fixed = is_padding(a, indices, value_dim(arg_tensor(a, "weight"), 0));
    return give(a, graph_where(g, is_fixed, graph_detach(g, y), y));
}

/* ---- Bags ---- */

typedef enum { BAG_SUM, BAG_MEAN, BAG_MAX } BagMode;

static BagMode arg_bag_mode(Arguments *a)
{
    static const char *const modes[] = {"sum", "mean", "max", NULL};
    return (BagMode)arg_choice(a, "mode", modes);
}

/* Each bag's sum or maximum, of rows [bags, length, d], or of rows [n, d] that "offsets" divide. */
static Value *reduce_bags(Arguments *a, Value *rows, Scalar function)
{
    Graph *g = a->g;
    if (!arg_given(a, "offsets"))
        return graph_reduce(g, function, rows, INTS(1), DROP_DIMS);
    Value *offsets = arg_indices(a, "offsets");
    Dim count = value_dim(rows, 0), bags = value_dim(offsets, 0);
    Value *begun = graph_cumsum(g, tally(g, offsets, NULL, dim_add(count, dim_of(1))), 0);
    Value *bag = graph_sub(g, graph_narrow(g, begun, 0, dim_of(0), count), graph_integer(g, 1));
    Value *y = graph_full(g, SHAPE(bags, value_dim(rows, 1)), rows->type.dtype,
                          function == SCALAR_ADD ? 0 : -INFINITY);
    y = function == SCALAR_ADD
            ? graph_index_add(g, y, 0, bag, rows)
            : graph_apply(g, &op_index_reduce, &(IndexReduceAttributes){0, function},
                          VALUES(y, bag, rows));
    return graph_narrow(g, y, 0, dim_of(0),
                        dim_sub(bags, dim_of(arg_bool(a, "include_last_offset"))));
}

static Object embed_bags(Arguments *a)
{
    Graph *g = a->g;
    Value *indices = arg_indices(a, "input"), *offsets = arg_optional_tensor(a, "offsets");
    Value *shares = arg_optional_tensor(a, "per_sample_weights");
    BagMode mode = arg_bag_mode(a);
    if (value_rank(indices) != (offsets ? 1 : 2) || (offsets && value_rank(offsets) != 1))
        return refuse(
            a, "%s expects [bags, length], or a vector with a vector of offsets, but gets %s",
            a->name, value_shape_text(g, indices));
    if (shares && mode != BAG_SUM)
        return refuse(a, "per_sample_weights needs mode='sum'");
    Value *rows = look_up(a, indices);
    if (shares)
        rows = graph_mul(g, rows,
                         graph_unsqueeze(g, graph_reshape(g, shares, indices->type.shape), -1));
    Value *present =
        graph_unsqueeze(g, graph_full(g, indices->type.shape, rows->type.dtype, 1), -1);
    if (arg_given(a, "padding_idx")) {
        Value *is_absent = is_padding(a, indices, value_dim(arg_tensor(a, "weight"), 0));
        rows = fill_where(g, rows, is_absent, mode == BAG_MAX ? -INFINITY : 0);
        present = fill_where(g, present, is_absent, 0);
    }
    Value *y = reduce_bags(a, rows, mode == BAG_MAX ? SCALAR_MAXIMUM : SCALAR_ADD);
    if (mode == BAG_SUM)
        return give(a, y);
    Value *sizes = reduce_bags(a, present, SCALAR_ADD),
          *is_empty = compare(g, sizes, SCALAR_EQUAL, 0);
    return give(a, mode == BAG_MAX ? fill_where(g, y, is_empty, 0)
                                   : graph_div(g, y, fill_where(g, sizes, is_empty, 1)));
}

/* ---- The layers, and one-hot codes ---- */

static Value *first_table(Arguments *a, Shape shape)
{
    Graph *g = a->g;
    Value *given = arg_optional_tensor(a, "_weight");
    if (given && !shape_equal(&given->type.shape, &shape))
        refuse(a, "_weight must be %s, not %s", shape_text(a->arena, &shape),
               value_shape_text(g, given));
    if (given)
        return given;
    DType dtype = arg_dtype(a, "dtype", DTYPE_FLOAT32);
    Value *table = draw(a, (DrawAttributes){shape, dtype, DISTRIBUTION_NORMAL, 0, 1});
    if (!arg_given(a, "padding_idx"))
        return table;
    return fill_where(g, table, is_padding(a, graph_arange(g, shape.dims[0]), shape.dims[0]), 0);
}

static Object new_embedding(Arguments *a)
{
    Dim rows = arg_size(a, "num_embeddings");
    Object table = give(a, first_table(a, SHAPE(rows, arg_size(a, "embedding_dim"))));
    Module *module = module_new(a, a->row->data);
    module_set(a->in, module, "weight",
               interpreter_call(a->in, interpreter_find(a->in, "torch.nn.Parameter"),
                                OBJECTS(table, object_bool(!arg_bool(a, "_freeze")))));
    return object_module(module);
}

static Object from_pretrained(Arguments *a)
{
    Value *table = arg_tensor(a, "embeddings");
    if (value_rank(table) != 2)
        return refuse(a, "%s expects a matrix but gets %s", a->name, value_shape_text(a->g, table));
    Object layer = interpreter_find(a->in, "torch.nn.Embedding");
    return interpreter_call(a->in, layer,
                            OBJECTS(object_dim(value_dim(table, 0)),
                                    object_dim(value_dim(table, 1)), arg(a, "padding_idx"),
                                    arg(a, "max_norm"), arg(a, "norm_type"),
                                    arg(a, "scale_grad_by_freq"), arg(a, "sparse"),
                                    arg(a, "embeddings"), arg(a, "freeze")));
}

static Object one_hot(Arguments *a)
{
    Graph *g = a->g;
    Dim classes = arg_dim(a, "num_classes");
    Value *indices = arg_indices(a, "tensor");
    if (dim_is(classes, -1)) {
        Value *highest = graph_reduce(g, SCALAR_MAXIMUM, indices, (Ints){0}, DROP_DIMS);
        classes = dim_add(graph_measure(g, highest), dim_of(1));
    }
    if (dim_at_most(classes, dim_of(0)))
        return refuse(a, "num_classes must be at least 1, or -1 to count them in the data");
    indices = graph_checked_indices(g, indices, classes);
    Value *is_hot =
        graph_binary(g, SCALAR_EQUAL, graph_unsqueeze(g, indices, -1), graph_arange(g, classes));
    return give(a, graph_cast(g, is_hot, DTYPE_INT64));
}

#define OPTIONS \
    "padding_idx=None, max_norm=None, norm_type=2.0, scale_grad_by_freq=False, sparse=False"
#define BAG_OPTIONS \
    "max_norm=None, norm_type=2.0, scale_grad_by_freq=False, mode='mean', sparse=False"

static const Native bag_methods[] = {
    {"forward(input, offsets=None, per_sample_weights=None)", embed_bags},
    {0},
};

static const Native functions[] = {
    {"embedding(input, weight, " OPTIONS ")", embed},
    {"embedding_bag(input, weight, offsets=None, " BAG_OPTIONS
     ", per_sample_weights=None, include_last_offset=False, padding_idx=None)",
     embed_bags},
    {"one_hot(tensor, num_classes=-1)", one_hot},
    {0},
};

static const Native layers[] = {
    {"Embedding(num_embeddings, embedding_dim, " OPTIONS
     ", _weight=None, _freeze=False, device=None, dtype=None)",
     new_embedding, .data = FORWARD(embed)},
    {"EmbeddingBag(num_embeddings, embedding_dim, " BAG_OPTIONS
     ", _weight=None, include_last_offset=False, padding_idx=None, device=None, dtype=None)",
     new_embedding, .data = bag_methods},
    {0},
};

static const Native class_methods[] = {
    {"from_pretrained(embeddings, freeze=True, " OPTIONS ")", from_pretrained},
    {0},
};

const Table embedding_tables[] = {
    {IN_F, functions}, {IN_NN, layers}, {IN_NN ".Embedding", class_methods}, {0}};
