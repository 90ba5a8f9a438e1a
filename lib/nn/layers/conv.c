/* Convolutions, plain and transposed. A row's tag is its number of spatial dimensions. */
#include "nn/layers/spatial.h"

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

/* The size of the window that a weight spans. */
static Ints kernel_size(Arguments *a, const Value *weight)
{
    Ints size = {a->row->tag};
    bool sound = value_rank(weight) == size.count + 2;
    for (int i = 0; sound && i < size.count; i++) {
        size.items[i] = value_dim(weight, 2 + i).constant;
        sound = dim_is_known(value_dim(weight, 2 + i));
    }
    if (!sound)
        refuse(a, "%s expects a weight of %d dimensions, with a fixed kernel size, but gets %s",
               a->name, size.count + 2, value_shape_text(a->g, weight));
    return size;
}

/* The weight or the bias, which must have the input's dtype. */
static Value *arg_factor(Arguments *a, const char *name)
{
    Value *factor = arg_tensor(a, name);
    DType dtype = arg_tensor(a, "input")->type.dtype;
    if (factor->type.dtype != dtype)
        refuse(a, "%s has a %s of %s but gets an input of %s; convert it with .to(torch.%s)",
               a->name, name, dtype_names[factor->type.dtype], dtype_names[dtype],
               dtype_names[factor->type.dtype]);
    return integers_as_doubles(a->g, factor);
}

static Value *arg_bias(Arguments *a)
{
    return arg_given(a, "bias") ? arg_factor(a, "bias") : NULL;
}

static Object convolve(Arguments *a)
{
    Graph *g = a->g;
    int rank = a->row->tag;
    Value *x = integers_as_doubles(g, arg_batched_input(a, rank)),
          *weight = arg_factor(a, "weight");
    Window window = arg_window(a, kernel_size(a, weight));
    int64_t groups = arg_int_from(a, "groups", 1);
    Dim channels = dim_mul(value_dim(weight, 1), dim_of(groups));
    if (dims_differ(value_dim(x, 1), channels))
        return refuse_size(a, channels, "input channels", "%s, %s, ...",
                           dim_text(a, value_dim(x, 1)), dim_text(a, value_dim(weight, 0)));

    PadMode mode = arg_padding_mode(a);
    for (int i = 0; i < rank && mode != PAD_CONSTANT; i++) {
        x = pad_from_edges(g, x, 2 + i, dim_of(window.pad_before.items[i]),
                           dim_of(window.pad_after.items[i]), mode);
        window.pad_before.items[i] = window.pad_after.items[i] = 0;
    }
    return give_like_input(a, graph_conv(g, x, weight, arg_bias(a), window, groups));
}

/* ---- Transposed: the gradient of the convolution that would take the result to the input ---- */

static Shape requested_output(Arguments *a, const Window *window, const Value *x)
{
    Shape sizes = arg_trailing_sizes(a, window->size.count);
    for (int i = 0; i < sizes.rank; i++) {
        Dim least = least_input_size(window, i, value_dim(x, 2 + i)),
            extra = dim_sub(sizes.dims[i], least);
        Dim most = dim_add(least, dim_of(window->stride.items[i] - 1));
        if (dim_is_known(extra) &&
            (extra.constant < 0 || extra.constant >= window->stride.items[i]))
            refuse(a, "%s cannot give a size of %s from %s; ask for one from %s to %s", a->name,
                   dim_text(a, sizes.dims[i]), value_shape_text(a->g, x), dim_text(a, least),
                   dim_text(a, most));
    }
    return sizes;
}

/* An output_padding of a stride or more needs further inputs, which are added to `*x` as zeros. */
static Shape padded_output(Arguments *a, const Window *window, Value **x)
{
    Ints extra = arg_extents(a, "output_padding", window->size.count, 0);
    Shape sizes = {extra.count};
    for (int i = 0; i < extra.count; i++) {
        if (extra.items[i] >= max_i64(window->stride.items[i], window->dilation.items[i]))
            refuse(a, "%s's output_padding must be less than its stride or its dilation", a->name);
        sizes.dims[i] =
            dim_add(least_input_size(window, i, value_dim(*x, 2 + i)), dim_of(extra.items[i]));
        if (dim_at_most(sizes.dims[i], dim_of(0)))
            refuse(a, "%s's padding leaves nothing of %s; use less", a->name,
                   value_shape_text(a->g, *x));
        *x = graph_pad(a->g, *x, 2 + i, dim_of(0), dim_of(extra.items[i] / window->stride.items[i]),
                       0);
    }
    return sizes;
}

static void refuse_named_padding(Arguments *a)
{
    if (arg(a, "padding").kind == OBJECT_STRING || arg_padding_mode(a) != PAD_CONSTANT)
        refuse(a, "%s takes only numbers as its padding, and 'zeros' as its padding_mode", a->name);
}

static Object convolve_transposed(Arguments *a)
{
    Graph *g = a->g;
    int rank = a->row->tag;
    Value *x = integers_as_doubles(g, arg_batched_input(a, rank)),
          *weight = arg_factor(a, "weight");
    refuse_named_padding(a);
    ConvAttributes conv = {arg_window(a, kernel_size(a, weight)), arg_int_from(a, "groups", 1)};
    Dim outputs = dim_mul(value_dim(weight, 1), dim_of(conv.groups));
    if (dims_differ(value_dim(x, 1), value_dim(weight, 0)))
        return refuse_size(a, value_dim(weight, 0), "input channels", "%s, %s, ...",
                           dim_text(a, value_dim(x, 1)), dim_text(a, outputs));
    Shape sizes = arg_given(a, "output_size") ? requested_output(a, &conv.window, x)
                                              : padded_output(a, &conv.window, &x);
    conv.input = with_sizes(x, 2, sizes);
    conv.input.dims[1] = outputs;
    Value *y = graph_apply(g, &op_conv_input_gradient, &conv, VALUES(x, weight));
    Value *bias = arg_bias(a);
    if (bias && (value_rank(bias) != 1 || dims_differ(value_dim(bias, 0), outputs)))
        return refuse(a, "%s expects a bias of [%s] but gets %s", a->name, dim_text(a, outputs),
                      value_shape_text(g, bias));
    return give_like_input(a, bias ? graph_add(g, y, graph_along_channels(g, bias, rank + 2)) : y);
}

/* ---- Layers ---- */

/* A layer keeps these as tuples, however they were given. */
static void set_extents(Arguments *a, Module *module, const char *name, Ints extents)
{
    Shape shape = shape_of(extents.count, extents.items);
    module_set(a->in, module, name, object_shape(a->in, &shape));
}

/* A layer with no parameters yet. `weight` receives [`whole`, `grouped` / groups, size...], where
 * those two name the numbers of channels. */
static Module *start_layer(Arguments *a, const char *whole, const char *grouped, Shape *weight)
{
    int64_t rows = arg_int_from(a, whole, 1), columns = arg_int_from(a, grouped, 1);
    int64_t groups = arg_int_from(a, "groups", 1);
    if (rows % groups != 0 || columns % groups != 0)
        refuse(a, "groups=%" PRId64 " must divide both in_channels and out_channels", groups);
    Window window = arg_window(a, arg_extents(a, "kernel_size", a->row->tag, 1));
    *weight = SHAPE(dim_of(rows), dim_of(columns / groups));
    for (int i = 0; i < window.size.count; i++)
        weight->dims[weight->rank++] = dim_of(window.size.items[i]);

    Module *module = module_new(a, a->row->data);
    set_extents(a, module, "kernel_size", window.size);
    set_extents(a, module, "stride", window.stride);
    set_extents(a, module, "dilation", window.dilation);
    if (arg(a, "padding").kind != OBJECT_STRING)
        set_extents(a, module, "padding", window.pad_before);
    return module;
}

static Object new_conv(Arguments *a)
{
    Shape weight;
    Module *module = start_layer(a, "out_channels", "in_channels", &weight);
    set_weight_and_bias(a, module, weight);
    return object_module(module);
}

static Object new_conv_transpose(Arguments *a)
{
    refuse_named_padding(a);
    Shape weight;
    Module *module = start_layer(a, "in_channels", "out_channels", &weight);
    set_extents(a, module, "output_padding", arg_extents(a, "output_padding", a->row->tag, 0));
    set_weight_and_sized_bias(a, module, weight, arg_size(a, "out_channels"));
    return object_module(module);
}

#define FUNCTION "(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)"
#define TRANSPOSED_FUNCTION \
    "(input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1)"

static const Native functions[] = {
    {"conv1d" FUNCTION, convolve, 1},
    {"conv2d" FUNCTION, convolve, 2},
    {"conv3d" FUNCTION, convolve, 3},
    {"conv_transpose1d" TRANSPOSED_FUNCTION, convolve_transposed, 1},
    {"conv_transpose2d" TRANSPOSED_FUNCTION, convolve_transposed, 2},
    {"conv_transpose3d" TRANSPOSED_FUNCTION, convolve_transposed, 3},
    {0},
};

#define LAYER_WITH(options)                                                  \
    "(in_channels, out_channels, kernel_size, stride=1, padding=0, " options \
    ", padding_mode='zeros', device=None, dtype=None)"
#define LAYER LAYER_WITH("dilation=1, groups=1, bias=True")
#define TRANSPOSED_LAYER LAYER_WITH("output_padding=0, groups=1, bias=True, dilation=1")
#define TRANSPOSED_FORWARD(rank) \
    ((const Native[]){{"forward(input, output_size=None)", convolve_transposed, rank}, {0}})

static const Native layers[] = {
    {"Conv1d" LAYER, new_conv, 1, FORWARD(convolve, 1)},
    {"Conv2d" LAYER, new_conv, 2, FORWARD(convolve, 2)},
    {"Conv3d" LAYER, new_conv, 3, FORWARD(convolve, 3)},
    {"ConvTranspose1d" TRANSPOSED_LAYER, new_conv_transpose, 1, TRANSPOSED_FORWARD(1)},
    {"ConvTranspose2d" TRANSPOSED_LAYER, new_conv_transpose, 2, TRANSPOSED_FORWARD(2)},
    {"ConvTranspose3d" TRANSPOSED_LAYER, new_conv_transpose, 3, TRANSPOSED_FORWARD(3)},
    {0},
};

const Table conv_tables[] = {{IN_TORCH " " IN_F, functions}, {IN_NN, layers}, {0}};
