/* The optimisers' steps. */
#include "graph/ops.h"
#include "graph/traits.h"

DECOMPOSITION(adam)
{
    const AdamAttributes *options = node->attributes;
    Value *rates[ADAM_RATE_COUNT], *gradient = in[1];
    for (int i = 0; i < ADAM_RATE_COUNT; i++)
        rates[i] = graph_select(g, in[4], 0, dim_of(i));
    if (options->weight_decay != 0)
        gradient = graph_multiply_add(g, in[0], graph_scalar(g, options->weight_decay), gradient);
    out[1] =
        graph_multiply_add(g, graph_sub(g, gradient, in[2]), rates[ADAM_BETA1_COMPLEMENT], in[2]);
    out[2] = graph_multiply_add(g, graph_mul(g, gradient, rates[ADAM_BETA2_COMPLEMENT]), gradient,
                                graph_mul(g, in[3], rates[ADAM_BETA2]));
    Value *spread = graph_multiply_add(g, graph_unary(g, SCALAR_SQRT, out[2]),
                                       rates[ADAM_ROOT_CORRECTION], graph_scalar(g, options->eps));
    Value *step = graph_mul(g, graph_div(g, out[1], spread), rates[ADAM_STEP_SIZE]);
    out[0] = graph_sub(g, graph_mul(g, in[0], rates[ADAM_SHRINK]), step);
    Value *before[] = {in[0], in[2], in[3]};
    for (int i = 0; in[5] && i < COUNT_OF(before); i++)
        out[i] = graph_where(g, in[5], out[i], before[i]);
}

const Traits optimizer_traits[] = {
    {&op_adam, .decomposition = adam},
    {0},
};
