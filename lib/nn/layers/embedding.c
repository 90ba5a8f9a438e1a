/* Vectors that stand for integers: embeddings, and one-hot codes. */
#include "nn/family.h"
#include "nn/formulas.h"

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

static Object embed(Arguments *a)
{
    Graph *g = a->g;
    arg_unsupported(a, "max_norm");
    arg_unsupported(a, "scale_grad_by_freq");
    arg_unsupported(a, "sparse");
    Value *indices = arg_indices(a, "input"), *weight = arg_tensor(a, "weight");
    if (value_rank(weight) != 2)
        return refuse(a, "%s expects a matrix for its weight but gets %s", a->name,
                      value_shape_text(g, weight));
    Value *y = graph_index_select(g, weight, 0, indices);
    if (!arg_given(a, "padding_idx"))
        return give(a, y);
    return give(
        a, graph_where(g, is_padding(a, indices, value_dim(weight, 0)), graph_detach(g, y), y));
}

static Object new_embedding(Arguments *a)
{
    Dim rows = arg_size(a, "num_embeddings");
    Shape shape = SHAPE(rows, arg_size(a, "embedding_dim"));
    DType dtype = arg_dtype(a, "dtype", DTYPE_FLOAT32);
    Value *weight = draw(a, (DrawAttributes){shape, dtype, DISTRIBUTION_NORMAL, 0, 1});
    if (arg_given(a, "padding_idx"))
        weight = fill_where(a->g, weight, is_padding(a, graph_arange(a->g, rows), rows), 0);
    Module *module = module_new(a, a->row->data);
    module_set(a->in, module, "weight", object_parameter(a->in, weight));
    return object_module(module);
}

static Object one_hot(Arguments *a)
{
    Graph *g = a->g;
    Dim classes = arg_dim(a, "num_classes");
    if (dim_at_most(classes, dim_of(0)))
        return refuse(a, "one_hot cannot count the classes in the data; give num_classes");
    Value *indices = checked_indices(g, arg_indices(a, "tensor"), classes);
    Value *is_hot =
        graph_binary(g, SCALAR_EQUAL, graph_unsqueeze(g, indices, -1), graph_arange(g, classes));
    return give(a, graph_cast(g, is_hot, DTYPE_INT64));
}

#define OPTIONS \
    "padding_idx=None, max_norm=None, norm_type=2.0, scale_grad_by_freq=False, sparse=False"

static const Native functions[] = {
    {"embedding(input, weight, " OPTIONS ")", embed},
    {"one_hot(tensor, num_classes=-1)", one_hot},
    {0},
};

static const Native layers[] = {
    {"Embedding(num_embeddings, embedding_dim, " OPTIONS ", *, device=None, dtype=None)",
     new_embedding, .data = FORWARD(embed)},
    {0},
};

const Table embedding_tables[] = {{IN_F, functions}, {IN_NN, layers}, {0}};
