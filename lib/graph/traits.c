/* Finds an op's row among the families' tables, and holds what their rules share. */
#include "graph/traits.h"

#include "op_list.h"

#define X(name) extern const Traits name##_traits[];
TRAIT_TABLES(X)
#undef X

#define X(name) name##_traits,
static const Traits *const families[] = {TRAIT_TABLES(X)};
#undef X

const Traits *traits_of(const Op *op)
{
    static const Traits none;
    for (int i = 0; i < COUNT_OF(families); i++)
        for (const Traits *row = families[i]; row->op; row++)
            if (row->op == op)
                return row;
    return &none;
}

int sample_axis(const Node *node, int input, int axis)
{
    return input == 0 && axis == 0 ? axis : WHOLE;
}

int row_axis(const Node *node, int input, int axis)
{
    return input == 0 && axis < value_rank(node->outputs[0]) - 1 ? axis : WHOLE;
}

double bound_size(Dim dim, const Bindings *bindings)
{
    return (double)dim_substitute(dim, bindings).constant;
}

double bound_count(const Value *value, const Bindings *bindings)
{
    return bound_size(shape_count(&value->type.shape), bindings);
}

double window_places(const Node *node)
{
    const Traits *traits = traits_of(node->op);
    if (!traits->footprint)
        return 1;
    const Ints *size = &traits->footprint(node).window->size;
    double places = 1;
    for (int i = 0; i < size->count; i++)
        places *= (double)size->items[i];
    return places;
}
