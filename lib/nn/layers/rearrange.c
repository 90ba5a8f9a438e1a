/* Layers that move pixels between space and channels: Unfold, Fold, the shuffles and Permute. They
 * work with the channels last, as convolutions leave and want them. */
#include "nn/layers/spatial.h"

/* ---- Patches ---- */

typedef struct {
    Window window;
    Shape padded;     /* the image's height and width */
    Value *positions; /* [patches, pixels of one] in the flattened, padded image */
} Patches;

static Patches arg_patches(Arguments *a, Shape sizes)
{
    Graph *g = a->g;
    Ints padding = arg_extents(a, "padding", 2, 0);
    Window window = {arg_extents(a, "kernel_size", 2, 1), arg_extents(a, "stride", 2, 1),
                     arg_extents(a, "dilation", 2, 1), padding, padding};
    Shape padded = {2};
    Value *along[2];
    for (int i = 0; i < 2; i++) {
        Dim room = dim_sub(sizes.dims[i], least_input_size(&window, i, dim_of(1)));
        if (dim_at_most(room, dim_of(-1)))
            refuse(a,
                   "%s cannot fit a patch in an image of %s; use more padding or a smaller kernel",
                   a->name, shape_text(a->arena, &sizes));
        Dim count = dim_add(dim_floor_div(room, dim_of(window.stride.items[i])), dim_of(1));
        Value *offsets = graph_mul(g, graph_arange(g, dim_of(window.size.items[i])),
                                   graph_integer(g, window.dilation.items[i]));
        along[i] = graph_multiply_add(g, graph_unsqueeze(g, graph_arange(g, count), 1),
                                      graph_integer(g, window.stride.items[i]), offsets);
        padded.dims[i] = dim_add(sizes.dims[i], dim_of(2 * padding.items[i]));
    }
    return (Patches){window, padded, join_positions(g, along, padded)};
}

/* Drops the batch axis if the input, which has `rank` dimensions with one, came without. */
static Object give_as_batched(Arguments *a, int rank, Value *y)
{
    return give(a, value_rank(arg_tensor(a, "input")) == rank ? y : graph_squeeze(a->g, y, 0));
}

static Object unfold(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_batched_input(a, 2);
    Patches patches = arg_patches(a, SHAPE(value_dim(x, 2), value_dim(x, 3)));
    x = graph_move_axis(g, x, 1, -1);
    for (int i = 0; i < 2; i++) {
        Dim margin = dim_of(patches.window.pad_before.items[i]);
        x = graph_pad(g, x, 1 + i, margin, margin, 0);
    }
    Value *picked = graph_index_select(g, graph_flatten(g, x, 1, 2), 1, patches.positions);
    return give_as_batched(a, 4, graph_flatten(g, graph_transpose(g, picked, 1, 3), 1, 2));
}

static Object fold(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_batched_input(a, 1);
    Shape sizes = arg_spatial_sizes(a, "output_size", 2, NULL);
    Patches patches = arg_patches(a, sizes);
    Dim count = value_dim(patches.positions, 0), area = value_dim(patches.positions, 1);
    Dim channels = dim_floor_div(value_dim(x, 1), area);
    if (dims_differ(dim_mul(channels, area), value_dim(x, 1)) ||
        dims_differ(count, value_dim(x, 2)))
        return refuse(a, "%s expects [batch, channels * %s, %s] but gets %s", a->name,
                      dim_text(a, area), dim_text(a, count), value_shape_text(g, x));
    Value *rows = graph_transpose(g, graph_unflatten(g, x, 1, SHAPE(channels, area)), 1, 3);
    Shape flat = SHAPE(value_dim(x, 0), shape_count(&patches.padded), channels);
    Value *y =
        graph_index_add(g, graph_full(g, flat, x->type.dtype, 0), 1, patches.positions, rows);
    y = graph_unflatten(g, y, 1, patches.padded);
    for (int i = 0; i < 2; i++)
        y = graph_narrow(g, y, 1 + i, dim_of(patches.window.pad_before.items[i]), sizes.dims[i]);
    return give_as_batched(a, 3, graph_move_axis(g, y, -1, 1));
}

/* ---- Shuffles ---- */

/* The size of an axis of x, divided by a number that must go into it. */
static Dim divide_axis(Arguments *a, const Value *x, int axis, Dim parts)
{
    Dim each = dim_floor_div(value_dim(x, axis), parts);
    if (dims_differ(dim_mul(each, parts), value_dim(x, axis)))
        refuse(a, "%s needs dimension %d of %s to be a multiple of %s", a->name, axis,
               value_shape_text(a->g, x), dim_text(a, parts));
    return each;
}

/* Splits the last three axes of x into five, puts those in an order that has the new channels last,
 * and merges them into `result`, which is [channels, height, width]. */
static Object give_shuffled(Arguments *a, Value *x, Shape split, Ints order, Shape result)
{
    Graph *g = a->g;
    int leading = value_rank(x) - 3;
    if (leading < 0)
        return refuse(a, "%s expects [..., channels, height, width] but gets %s", a->name,
                      value_shape_text(g, x));
    Shape shape = SHAPE(shape_product(&x->type.shape, 0, leading));
    for (int i = 0; i < split.rank; i++)
        shape.dims[shape.rank++] = split.dims[i];
    Value *y = graph_permute(g, graph_reshape(g, x, shape), order);
    y = graph_reshape(g, y, SHAPE(shape.dims[0], result.dims[1], result.dims[2], result.dims[0]));
    return give(a, graph_reshape(g, graph_move_axis(g, y, -1, 1), with_sizes(x, leading, result)));
}

static Object pixel_shuffle(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    Dim r = arg_size(a, "upscale_factor"), h = value_dim(x, -2), w = value_dim(x, -1);
    Dim c = divide_axis(a, x, -3, dim_mul(r, r));
    return give_shuffled(a, x, SHAPE(c, r, r, h, w), INTS(0, 4, 2, 5, 3, 1),
                         SHAPE(c, dim_mul(h, r), dim_mul(w, r)));
}

static Object pixel_unshuffle(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    Dim r = arg_size(a, "downscale_factor"), c = value_dim(x, -3);
    Dim h = divide_axis(a, x, -2, r), w = divide_axis(a, x, -1, r);
    return give_shuffled(a, x, SHAPE(c, h, r, w, r), INTS(0, 2, 4, 1, 3, 5),
                         SHAPE(dim_mul(c, dim_mul(r, r)), h, w));
}

static Object channel_shuffle(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    if (value_rank(x) < 3)
        return refuse(a, "%s expects [batch, channels] and more dimensions but gets %s", a->name,
                      value_shape_text(g, x));
    Dim groups = arg_size(a, "groups"), each = divide_axis(a, x, 1, groups);
    Value *y = graph_unflatten(g, graph_move_axis(g, x, 1, -1), -1, SHAPE(groups, each));
    y = graph_flatten(g, graph_transpose(g, y, -2, -1), -2, -1);
    return give(a, graph_move_axis(g, y, -1, 1));
}

static Object permute(Arguments *a)
{
    return give(a, graph_permute(a->g, arg_tensor(a, "input"), arg_ints(a, "dims", 0)));
}

#define PATCHES "kernel_size, dilation=1, padding=0, stride=1)"

static const Native functions[] = {
    {"unfold(input, " PATCHES, unfold},
    {"fold(input, output_size, " PATCHES, fold},
    {0},
};

static const Native shuffles[] = {
    {"pixel_shuffle(input, upscale_factor)", pixel_shuffle},
    {"pixel_unshuffle(input, downscale_factor)", pixel_unshuffle},
    {"channel_shuffle(input, groups)", channel_shuffle},
    {0},
};

static const Native layers[] = {
    {"Unfold(" PATCHES, new_layer, .data = FORWARD(unfold)},
    {"Fold(output_size, " PATCHES, new_layer, .data = FORWARD(fold)},
    {"PixelShuffle(upscale_factor)", new_layer, .data = FORWARD(pixel_shuffle)},
    {"PixelUnshuffle(downscale_factor)", new_layer, .data = FORWARD(pixel_unshuffle)},
    {"ChannelShuffle(groups)", new_layer, .data = FORWARD(channel_shuffle)},
    {0},
};

static const Native permute_methods[] = {{"forward(input) -> view", permute}, {0}};
static const Native vision_layers[] = {{"Permute(dims)", new_layer, .data = permute_methods}, {0}};

const Table rearrange_tables[] = {{IN_F, functions},
                                  {IN_TORCH " " IN_F, shuffles},
                                  {IN_NN, layers},
                                  {IN_VISION ".ops", vision_layers},
                                  {0}};
