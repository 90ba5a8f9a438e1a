/* Convolutions. A row's tag is its number of spatial dimensions. */
#include "nn/family.h"
#include "nn/formulas.h"

/* PyTorch puts the odd one of "same" padding at the end. */
static void pad_to_same_size(Arguments *a, Window *window)
{
    for (int i = 0; i < window->size.count; i++) {
        if (window->stride.items[i] != 1)
            refuse(a, "padding='same' needs a stride of 1; give the padding as a number");
        int64_t total = window->dilation.items[i] * (window->size.items[i] - 1);
        window->pad_before.items[i] = total / 2;
        window->pad_after.items[i] = total - total / 2;
    }
}

static Window arg_window(Arguments *a, Ints size)
{
    static const char *const paddings[] = {"valid", "same", NULL};
    int rank = size.count;
    Window window = {size,
                     arg_extents(a, "stride", rank, 1),
                     arg_extents(a, "dilation", rank, 1),
                     {rank},
                     {rank}};
    if (arg(a, "padding").kind != OBJECT_STRING)
        window.pad_before = window.pad_after = arg_extents(a, "padding", rank, 0);
    else if (arg_choice(a, "padding", paddings) == 1)
        pad_to_same_size(a, &window);
    return window;
}

static PadMode arg_padding_mode(Arguments *a)
{
    static const char *const modes[] = {"zeros", "reflect", "replicate", "circular", NULL};
    return arg_given(a, "padding_mode") ? (PadMode)arg_choice(a, "padding_mode", modes)
                                        : PAD_CONSTANT;
}

static Object convolve(Arguments *a)
{
    Graph *g = a->g;
    int rank = a->row->tag;
    Value *x = arg_batched_input(a, rank), *weight = arg_tensor(a, "weight");
    if (value_rank(weight) != rank + 2 || !shape_is_known(&weight->type.shape))
        return refuse(a, "%s expects a weight of %d fixed dimensions but gets %s", a->name,
                      rank + 2, value_shape_text(g, weight));
    int64_t groups = arg_int_from(a, "groups", 1);
    Dim channels = dim_mul(value_dim(weight, 1), dim_of(groups));
    if (dims_differ(value_dim(x, 1), channels))
        return refuse_size(a, channels, "input channels", "%s, %s, ...",
                           dim_text(a, value_dim(x, 1)), dim_text(a, value_dim(weight, 0)));

    Ints size = {rank};
    for (int i = 0; i < rank; i++)
        size.items[i] = value_dim(weight, 2 + i).constant;
    Window window = arg_window(a, size);
    PadMode mode = arg_padding_mode(a);
    for (int i = 0; i < rank && mode != PAD_CONSTANT; i++) {
        x = pad_from_edges(g, x, 2 + i, window.pad_before.items[i], window.pad_after.items[i],
                           mode);
        window.pad_before.items[i] = window.pad_after.items[i] = 0;
    }
    return give_unbatched(a,
                          graph_conv(g, x, weight, arg_optional_tensor(a, "bias"), window, groups));
}

/* A layer keeps these as tuples, however they were given. */
static void set_extents(Arguments *a, Module *module, const char *name, Ints extents)
{
    Shape shape = shape_of(extents.count, extents.items);
    module_set(a->in, module, name, object_shape(a->in, &shape));
}

static Object new_conv(Arguments *a)
{
    int rank = a->row->tag;
    int64_t inputs = arg_int_from(a, "in_channels", 1),
            outputs = arg_int_from(a, "out_channels", 1);
    int64_t groups = arg_int_from(a, "groups", 1);
    if (inputs % groups != 0 || outputs % groups != 0)
        return refuse(a, "groups=%" PRId64 " must divide both in_channels and out_channels",
                      groups);
    Window window = arg_window(a, arg_extents(a, "kernel_size", rank, 1));

    Shape shape = {rank + 2, {dim_of(outputs), dim_of(inputs / groups)}};
    for (int i = 0; i < rank; i++)
        shape.dims[2 + i] = dim_of(window.size.items[i]);
    Module *module = module_new(a, a->row->data);
    set_weight_and_bias(a, module, shape);
    set_extents(a, module, "kernel_size", window.size);
    set_extents(a, module, "stride", window.stride);
    set_extents(a, module, "dilation", window.dilation);
    if (arg(a, "padding").kind != OBJECT_STRING)
        set_extents(a, module, "padding", window.pad_before);
    return object_module(module);
}

#define FUNCTION "(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)"

static const Native functions[] = {
    {"conv1d" FUNCTION, convolve, 1},
    {"conv2d" FUNCTION, convolve, 2},
    {"conv3d" FUNCTION, convolve, 3},
    {0},
};

#define LAYER                                                                              \
    "(in_channels, out_channels, kernel_size, stride=1, padding=0, dilation=1, groups=1, " \
    "bias=True, padding_mode='zeros', device=None, dtype=None)"

static const Native layers[] = {
    {"Conv1d" LAYER, new_conv, 1, FORWARD(convolve, 1)},
    {"Conv2d" LAYER, new_conv, 2, FORWARD(convolve, 2)},
    {"Conv3d" LAYER, new_conv, 3, FORWARD(convolve, 3)},
    {0},
};

const Table conv_tables[] = {{IN_F, functions}, {IN_NN, layers}, {0}};
