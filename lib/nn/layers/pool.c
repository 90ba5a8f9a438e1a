/* Pooling. A row's tag is its number of spatial dimensions. */
#include "nn/family.h"

static Object pool(Arguments *a, const Op *op)
{
    int rank = a->row->tag;
    arg_unsupported(a, "return_indices");
    arg_unsupported(a, "divisor_override");
    Window window = {.size = arg_extents(a, "kernel_size", rank, 1), .dilation = {rank, {1, 1, 1}}};
    window.stride = arg_given(a, "stride") ? arg_extents(a, "stride", rank, 1) : window.size;
    window.pad_before = window.pad_after = arg_extents(a, "padding", rank, 0);
    if (arg_given(a, "dilation"))
        window.dilation = arg_extents(a, "dilation", rank, 1);
    for (int i = 0; i < rank; i++)
        if (window.pad_before.items[i] > window.size.items[i] / 2)
            return refuse(a, "%s's padding must be at most half of its kernel_size", a->name);
    PoolAttributes attributes = {window, arg_bool(a, "ceil_mode"),
                                 arg_bool(a, "count_include_pad")};
    Value *x = arg_batched_input(a, rank);
    return give_unbatched(a, graph_apply(a->g, op, &attributes, VALUES(x)));
}

static Object max_pool(Arguments *a)
{
    return pool(a, &op_max_pool);
}

static Object avg_pool(Arguments *a)
{
    return pool(a, &op_avg_pool);
}

static Object adaptive_avg_pool(Arguments *a)
{
    int rank = a->row->tag;
    Value *x = arg_batched_input(a, rank);
    Object given = arg(a, "output_size");
    if (object_is_sequence(given) && given.sequence->count != rank)
        return refuse(a, "%s's output_size must be one size or %d of them", a->name, rank);
    Shape sizes = {rank};
    for (int i = 0; i < rank; i++) {
        Object size = object_is_sequence(given) ? given.sequence->items[i] : given;
        sizes.dims[i] = size.kind == OBJECT_NONE ? value_dim(x, 2 + i)
                                                 : object_as_dim(a->in, size, "output_size");
        if (dim_at_most(sizes.dims[i], dim_of(0)))
            return refuse(a, "%s's output_size must be at least 1", a->name);
    }
    return give_unbatched(a, graph_adaptive_avg_pool(a->g, x, sizes));
}

#define WINDOW "kernel_size, stride=None, padding=0, "
#define MAX_FUNCTION "(input, " WINDOW "dilation=1, ceil_mode=False, return_indices=False)"
#define MAX_LAYER "(" WINDOW "dilation=1, return_indices=False, ceil_mode=False)"
#define AVERAGE WINDOW "ceil_mode=False, count_include_pad=True"

static const Native functions[] = {
    {"max_pool1d" MAX_FUNCTION, max_pool, 1},
    {"max_pool2d" MAX_FUNCTION, max_pool, 2},
    {"max_pool3d" MAX_FUNCTION, max_pool, 3},
    {"avg_pool1d(input, " AVERAGE ")", avg_pool, 1},
    {"avg_pool2d(input, " AVERAGE ", divisor_override=None)", avg_pool, 2},
    {"avg_pool3d(input, " AVERAGE ", divisor_override=None)", avg_pool, 3},
    {"adaptive_avg_pool1d(input, output_size)", adaptive_avg_pool, 1},
    {"adaptive_avg_pool2d(input, output_size)", adaptive_avg_pool, 2},
    {"adaptive_avg_pool3d(input, output_size)", adaptive_avg_pool, 3},
    {0},
};

static const Native layers[] = {
    {"MaxPool1d" MAX_LAYER, new_layer, .data = FORWARD(max_pool, 1)},
    {"MaxPool2d" MAX_LAYER, new_layer, .data = FORWARD(max_pool, 2)},
    {"MaxPool3d" MAX_LAYER, new_layer, .data = FORWARD(max_pool, 3)},
    {"AvgPool1d(" AVERAGE ")", new_layer, .data = FORWARD(avg_pool, 1)},
    {"AvgPool2d(" AVERAGE ", divisor_override=None)", new_layer, .data = FORWARD(avg_pool, 2)},
    {"AvgPool3d(" AVERAGE ", divisor_override=None)", new_layer, .data = FORWARD(avg_pool, 3)},
    {"AdaptiveAvgPool1d(output_size)", new_layer, .data = FORWARD(adaptive_avg_pool, 1)},
    {"AdaptiveAvgPool2d(output_size)", new_layer, .data = FORWARD(adaptive_avg_pool, 2)},
    {"AdaptiveAvgPool3d(output_size)", new_layer, .data = FORWARD(adaptive_avg_pool, 3)},
    {0},
};

const Table pool_tables[] = {{IN_F, functions}, {IN_NN, layers}, {0}};
