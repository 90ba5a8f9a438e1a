/* Chooses a compound's stand-in, and lets it call the row with dense tensors. */
#include "nn/sparse/stand_in.h"

#include <string.h>

Object stand_in_by(Arguments *a, const StandIn *table)
{
    const char *word = text_format(a->arena, " %s ", a->name);
    while (table->names && !strstr(table->names, word))
        table++;
    return (table->names ? table->run : a->row->run)(a);
}

Object describe_as(Arguments *a, Shape shape, DType dtype)
{
    Arguments call = call_copy(a);
    call.values[0] = give(a, graph_full(a->g, shape, dtype, 0));
    return a->row->run(&call);
}
