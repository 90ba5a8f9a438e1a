/* Dropout. A row's tag is the number of spatial dimensions that share a channel's fate. */
#include "nn/family.h"
#include "nn/formulas.h"

static Object dropout(Arguments *a)
{
    double p = arg_real_in(a, "p", 0, 1);
    if (p == 0 || !arg_bool(a, "training"))
        return arg(a, "input");
    Value *x = arg_floats(a, "input");
    Shape shape = x->type.shape;
    int spatial_rank = a->row->tag;
    if (spatial_rank > 0) {
        /* PyTorch takes a three-dimensional input of Dropout2d for a batch of sequences. */
        int first = shape.rank == spatial_rank + 1 && spatial_rank != 2 ? 1 : 2;
        for (int axis = first; axis < shape.rank; axis++)
            shape.dims[axis] = dim_of(1);
    }
    return give_in_place(a, graph_mul(a->g, x, dropout_mask(a, shape, x->type.dtype, p)));
}

static const Native functions[] = {
    {"dropout(input, p=0.5, training=True, inplace=False)", dropout},
    {"dropout1d(input, p=0.5, training=True, inplace=False)", dropout, 1},
    {"dropout2d(input, p=0.5, training=True, inplace=False)", dropout, 2},
    {"dropout3d(input, p=0.5, training=True, inplace=False)", dropout, 3},
    {0},
};

static const Native layers[] = {
    {"Dropout(p=0.5, inplace=False)", new_layer, .data = FORWARD(dropout)},
    {"Dropout1d(p=0.5, inplace=False)", new_layer, .data = FORWARD(dropout, 1)},
    {"Dropout2d(p=0.5, inplace=False)", new_layer, .data = FORWARD(dropout, 2)},
    {"Dropout3d(p=0.5, inplace=False)", new_layer, .data = FORWARD(dropout, 3)},
    {0},
};

const Table dropout_tables[] = {{IN_F, functions}, {IN_NN, layers}, {0}};
