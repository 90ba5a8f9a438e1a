/* Dropout. A row's tag is the number of spatial dimensions that share a channel's fate. */
#include "nn/family.h"
#include "nn/formulas.h"

#include <math.h>

enum { ANY_SPATIAL_RANK = -1 };

static bool is_idle(Arguments *a)
{
    return arg_real_in(a, "p", 0, 1) == 0 || !arg_bool(a, "training");
}

/* A mask for x that has size 1 from the axis `first` on. */
static Value *mask_up_to(Arguments *a, const Value *x, int first)
{
    Shape shape = x->type.shape;
    for (int axis = first; axis < shape.rank; axis++)
        shape.dims[axis] = dim_of(1);
    return dropout_mask(a, shape, x->type.dtype, arg_real(a, "p"));
}

static Value *mask_for(Arguments *a, const Value *x)
{
    int spatial_rank = a->row->tag;
    /* PyTorch takes a three-dimensional input of Dropout2d for a batch of sequences, and whatever
     * Dropout3d is given short of five dimensions for one sample. */
    bool is_unbatched = spatial_rank % 2 == 1 && value_rank(x) != spatial_rank + 2;
    return mask_up_to(a, x, spatial_rank == 0 ? MAX_RANK : is_unbatched ? 1 : 2);
}

static Object dropout(Arguments *a)
{
    if (is_idle(a))
        return arg(a, "input");
    Value *x = arg_floats(a, "input");
    return give_in_place(a, graph_mul(a->g, x, mask_for(a, x)));
}

/* What is dropped takes SELU's lowest value. A shift and a scale then restore mean and variance. */
static Object alpha_dropout(Arguments *a)
{
    const double depth = 1.7580993408473766;
    Graph *g = a->g;
    if (is_idle(a))
        return arg(a, "input");
    Value *x = arg_floats(a, "input");
    double p = arg_real(a, "p"), scale = p < 1 ? 1 / sqrt((depth * depth * p + 1) * (1 - p)) : 0;
    Value *y = fill_where(g, x, compare(g, mask_for(a, x), SCALAR_EQUAL, 0), -depth);
    return give_in_place(a, graph_scale(g, graph_shift(g, y, depth * p), scale));
}

static Object stochastic_depth(Arguments *a)
{
    static const char *const modes[] = {"batch", "row", NULL};
    int independent_axes = arg_choice(a, "mode", modes);
    if (is_idle(a) || refused(a))
        return arg(a, "input");
    Value *x = arg_floats(a, "input");
    return give(a, graph_mul(a->g, x, mask_up_to(a, x, independent_axes)));
}

static const Native functions[] = {
    {"dropout(input, p=0.5, training=True, inplace=False)", dropout},
    {"dropout1d(input, p=0.5, training=True, inplace=False)", dropout, 1},
    {"dropout2d(input, p=0.5, training=True, inplace=False)", dropout, 2},
    {"dropout3d(input, p=0.5, training=True, inplace=False)", dropout, 3},
    {"alpha_dropout(input, p=0.5, training=False, inplace=False)", alpha_dropout},
    {"feature_alpha_dropout(input, p=0.5, training=False, inplace=False)", alpha_dropout,
     ANY_SPATIAL_RANK},
    {0},
};

static const Native layers[] = {
    {"Dropout(p=0.5, inplace=False)", new_layer, .data = FORWARD(dropout)},
    {"Dropout1d(p=0.5, inplace=False)", new_layer, .data = FORWARD(dropout, 1)},
    {"Dropout2d(p=0.5, inplace=False)", new_layer, .data = FORWARD(dropout, 2)},
    {"Dropout3d(p=0.5, inplace=False)", new_layer, .data = FORWARD(dropout, 3)},
    {"AlphaDropout(p=0.5, inplace=False)", new_layer, .data = FORWARD(alpha_dropout)},
    {"FeatureAlphaDropout(p=0.5, inplace=False)", new_layer,
     .data = FORWARD(alpha_dropout, ANY_SPATIAL_RANK)},
    {0},
};

static const Native vision_rows[] = {
    {"stochastic_depth(input, p, mode, training=True)", stochastic_depth},
    {"StochasticDepth(p, mode)", new_layer, .data = FORWARD(stochastic_depth)},
    {0},
};

const Table dropout_tables[] = {
    {IN_VISION ".ops", vision_rows}, {IN_F, functions}, {IN_NN, layers}, {0}};
