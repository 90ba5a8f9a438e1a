/* Padding. Amounts come in pairs, from the last dimension back, and a negative one crops. */
#include "nn/layers/spatial.h"

/* The `width` positions that go before the axis, or after it. */
static Value *margin(Graph *g, Value *x, int axis, Dim width, PadMode mode, bool is_before)
{
    Dim size = value_dim(x, axis);
    if (mode == PAD_CIRCULAR)
        return graph_narrow(g, x, axis, is_before ? dim_sub(size, width) : dim_of(0), width);
    if (mode == PAD_REFLECT) {
        Dim start = is_before ? dim_of(1) : dim_sub(size, dim_add(width, dim_of(1)));
        return graph_flip(g, graph_narrow(g, x, axis, start, width), axis);
    }
    Dim edge = is_before ? dim_of(0) : dim_sub(size, dim_of(1));
    Shape shape = x->type.shape;
    shape.dims[axis] = width;
    return graph_expand(g, graph_narrow(g, x, axis, edge, dim_of(1)), shape);
}

Value *pad_from_edges(Graph *g, Value *x, int axis, Dim before, Dim after, PadMode mode)
{
    Dim too_wide = dim_add(value_dim(x, axis), dim_of(mode == PAD_CIRCULAR));
    if (mode != PAD_REPLICATE && (dim_at_most(too_wide, before) || dim_at_most(too_wide, after)))
        return graph_fail(g, "dimension %d of %s is too short for this padding", axis,
                          value_shape_text(g, x));
    Value *parts[3];
    int count = 0;
    if (!dim_is(before, 0))
        parts[count++] = margin(g, x, axis, before, mode, true);
    parts[count++] = x;
    if (!dim_is(after, 0))
        parts[count++] = margin(g, x, axis, after, mode, false);
    return graph_concat(g, axis, count, parts);
}

static Value *crop(Graph *g, Value *x, int axis, Dim before, Dim after)
{
    Dim length = dim_sub(value_dim(x, axis), dim_add(before, after));
    if (dim_at_most(length, dim_of(-1)))
        return graph_fail(g, "dimension %d of %s is too short for this negative padding", axis,
                          value_shape_text(g, x));
    return graph_narrow(g, x, axis, before, length);
}

static Value *pad_axis(Graph *g, Value *x, int axis, const Dim amounts[2], PadMode mode,
                       double number)
{
    Dim added[2], cut[2];
    for (int side = 0; side < 2; side++) {
        added[side] = dim_max(amounts[side], dim_of(0));
        cut[side] = dim_sub(added[side], amounts[side]);
    }
    /* A reflection sees what is cropped, but a circle closes without it. */
    if (mode == PAD_REFLECT || mode == PAD_REPLICATE)
        return crop(g, pad_from_edges(g, x, axis, added[0], added[1], mode), axis, cut[0], cut[1]);
    x = crop(g, x, axis, cut[0], cut[1]);
    if (mode == PAD_CIRCULAR)
        return pad_from_edges(g, x, axis, added[0], added[1], mode);
    return graph_pad(g, x, axis, added[0], added[1], number);
}

static Object give_padded(Arguments *a, Sequence amounts, PadMode mode)
{
    Value *x = arg_tensor(a, "input");
    double number = arg_given(a, "value") ? arg_real(a, "value") : 0;
    if (mode != PAD_CONSTANT && number != 0)
        return refuse(a, "only the mode 'constant' takes a value; leave it out");
    int rank = value_rank(x);
    if (amounts.count % 2 != 0 || amounts.count > 2 * rank)
        return refuse(a, "%s needs two amounts for each of the last dimensions of %s", a->name,
                      value_shape_text(a->g, x));
    for (int i = 0; i < amounts.count && !refused(a); i += 2) {
        Dim pair[] = {object_as_dim(a->in, amounts.items[i], "an amount"),
                      object_as_dim(a->in, amounts.items[i + 1], "an amount")};
        x = pad_axis(a->g, x, rank - 1 - i / 2, pair, mode, number);
    }
    return give(a, x);
}

PadMode arg_pad_mode(Arguments *a, const char *name)
{
    static const char *const modes[] = {"constant", "reflect", "replicate", "circular", NULL};
    return (PadMode)arg_choice(a, name, modes);
}

static Object pad(Arguments *a)
{
    return give_padded(a, arg_items(a, "pad"), arg_pad_mode(a, "mode"));
}

static Object constant_pad_nd(Arguments *a)
{
    return give_padded(a, arg_items(a, "pad"), PAD_CONSTANT);
}

/* The row's tag is the mode. */
static Object pad_as_layer(Arguments *a)
{
    return give_padded(a, arg_items(a, "padding"), (PadMode)a->row->tag);
}

/* The row's tag is the number of dimensions over which a single amount is spread. */
static Object new_pad(Arguments *a)
{
    Module *module = module_new(a, a->row->data);
    if (!object_is_sequence(arg(a, "padding"))) {
        Shape amounts = {2 * a->row->tag};
        for (int i = 0; i < amounts.rank; i++)
            amounts.dims[i] = arg_dim(a, "padding");
        module_set(a->in, module, "padding", object_shape(a->in, &amounts));
    }
    return object_module(module);
}

static const Native functions[] = {{"pad(input, pad, mode='constant', value=None)", pad}, {0}};

static const Native in_torch[] = {{"constant_pad_nd(input, pad, value=0)", constant_pad_nd}, {0}};

static const Native layers[] = {
    {"ZeroPad1d(padding)", new_pad, 1, FORWARD(pad_as_layer, PAD_CONSTANT)},
    {"ZeroPad2d(padding)", new_pad, 2, FORWARD(pad_as_layer, PAD_CONSTANT)},
    {"ZeroPad3d(padding)", new_pad, 3, FORWARD(pad_as_layer, PAD_CONSTANT)},
    {"ConstantPad1d(padding, value)", new_pad, 1, FORWARD(pad_as_layer, PAD_CONSTANT)},
    {"ConstantPad2d(padding, value)", new_pad, 2, FORWARD(pad_as_layer, PAD_CONSTANT)},
    {"ConstantPad3d(padding, value)", new_pad, 3, FORWARD(pad_as_layer, PAD_CONSTANT)},
    {"ReflectionPad1d(padding)", new_pad, 1, FORWARD(pad_as_layer, PAD_REFLECT)},
    {"ReflectionPad2d(padding)", new_pad, 2, FORWARD(pad_as_layer, PAD_REFLECT)},
    {"ReflectionPad3d(padding)", new_pad, 3, FORWARD(pad_as_layer, PAD_REFLECT)},
    {"ReplicationPad1d(padding)", new_pad, 1, FORWARD(pad_as_layer, PAD_REPLICATE)},
    {"ReplicationPad2d(padding)", new_pad, 2, FORWARD(pad_as_layer, PAD_REPLICATE)},
    {"ReplicationPad3d(padding)", new_pad, 3, FORWARD(pad_as_layer, PAD_REPLICATE)},
    {"CircularPad1d(padding)", new_pad, 1, FORWARD(pad_as_layer, PAD_CIRCULAR)},
    {"CircularPad2d(padding)", new_pad, 2, FORWARD(pad_as_layer, PAD_CIRCULAR)},
    {"CircularPad3d(padding)", new_pad, 3, FORWARD(pad_as_layer, PAD_CIRCULAR)},
    {0},
};

const Table pad_tables[] = {{IN_F, functions}, {IN_TORCH, in_torch}, {IN_NN, layers}, {0}};
