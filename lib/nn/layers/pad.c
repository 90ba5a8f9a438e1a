/* Padding. */
#include "nn/family.h"
#include "nn/formulas.h"

static Value *pad_with_number(Graph *g, Value *x, int axis, Dim before, Dim after, double number)
{
    /* Negative padding crops. */
    Dim zero = dim_of(0);
    Dim start = dim_max(dim_sub(zero, before), zero), cut = dim_max(dim_sub(zero, after), zero);
    if (!dim_is(start, 0) || !dim_is(cut, 0))
        x = graph_narrow(g, x, axis, start, dim_sub(value_dim(x, axis), dim_add(start, cut)));
    return graph_pad(g, x, axis, dim_add(before, start), dim_add(after, cut), number);
}

static Object pad(Arguments *a)
{
    static const char *const modes[] = {"constant", "reflect", "replicate", "circular", NULL};
    Value *x = arg_tensor(a, "input");
    Sequence amounts = arg_items(a, "pad");
    PadMode mode = (PadMode)arg_choice(a, "mode", modes);
    double number = arg_given(a, "value") ? arg_real(a, "value") : 0;
    int rank = value_rank(x);
    if (amounts.count % 2 != 0 || amounts.count > 2 * rank)
        return refuse(a, "pad needs two amounts for each of the last dimensions of %s",
                      value_shape_text(a->g, x));
    for (int i = 0; i < amounts.count && !refused(a); i += 2) {
        int axis = rank - 1 - i / 2;
        Dim before = object_as_dim(a->in, amounts.items[i], "an amount");
        Dim after = object_as_dim(a->in, amounts.items[i + 1], "an amount");
        if (mode == PAD_CONSTANT)
            x = pad_with_number(a->g, x, axis, before, after, number);
        else if (dim_is_known(before) && dim_is_known(after) &&
                 min_i64(before.constant, after.constant) >= 0)
            x = pad_from_edges(a->g, x, axis, before.constant, after.constant, mode);
        else
            refuse(a, "'%s' padding needs fixed amounts of at least 0", modes[mode]);
    }
    return give(a, x);
}

static const Native functions[] = {{"pad(input, pad, mode='constant', value=None)", pad}, {0}};

const Table pad_tables[] = {{IN_F, functions}, {0}};
