/* Values made from nothing: numbers, ranges and random draws. */
#include "graph/ops.h"
#include "tensor/generator.h"

#include <math.h>

static Value *weaken(Value *value)
{
    value->weak = true;
    return value;
}

Value *graph_scalar(Graph *g, double number)
{
    Tensor scalar = tensor_wrap(DTYPE_FLOAT64, 0, NULL, &number);
    return weaken(graph_constant(g, &scalar));
}

Value *graph_integer(Graph *g, int64_t number)
{
    Tensor scalar = tensor_wrap(DTYPE_INT64, 0, NULL, &number);
    return weaken(graph_constant(g, &scalar));
}

Value *graph_size(Graph *g, Dim size)
{
    if (dim_is_known(size))
        return graph_integer(g, size.constant);
    return weaken(graph_apply(g, &op_size, &(SizeAttributes){size}, 0, NULL));
}

Value *graph_full(Graph *g, Shape shape, DType dtype, double number)
{
    return graph_expand(g, graph_cast(g, graph_scalar(g, number), dtype), shape);
}

Value *graph_full_like(Graph *g, const Value *like, double number)
{
    return graph_full(g, like->type.shape, like->type.dtype, number);
}

Value *graph_arange(Graph *g, Dim count)
{
    return graph_apply(g, &op_arange, &(SizeAttributes){count}, 0, NULL);
}

Value *graph_positions(Graph *g, Value *past, Dim count)
{
    return graph_add(g, graph_arange(g, count), past);
}

static Value *uniform(Graph *g, Store *store, Shape shape)
{
    RandomAttributes random = {shape, g->random_sites++};
    return graph_apply(g, &op_random, &random, VALUES(graph_slot(g, store_random_key(store))));
}

Value *graph_random(Graph *g, Store *store, Shape shape, DType dtype, Distribution distribution)
{
    Value *numbers = uniform(g, store, shape);
    if (distribution == DISTRIBUTION_NORMAL) {
        /* Box and Muller: sqrt(-2 log(1 - u)) cos(2 pi v) */
        Value *logarithm = graph_unary(g, SCALAR_LOG1P, graph_unary(g, SCALAR_NEG, numbers));
        Value *radius = graph_unary(g, SCALAR_SQRT, graph_scale(g, logarithm, -2));
        Value *angle = graph_scale(g, uniform(g, store, shape), 2 * M_PI);
        numbers = graph_mul(g, radius, graph_unary(g, SCALAR_COS, angle));
    } else if (dtype_is_half(dtype)) {
        /* Rounding to the nearest could give 1. */
        double steps = dtype == DTYPE_FLOAT16 ? 0x1p11 : 0x1p8;
        numbers =
            graph_scale(g, graph_unary(g, SCALAR_FLOOR, graph_scale(g, numbers, steps)), 1 / steps);
    }
    return graph_cast(g, numbers, dtype);
}

Value *graph_generator(Graph *g, uint64_t seed)
{
    Generator *generator = NEW(g->arena, Generator);
    generator_seed(generator, seed);
    Tensor words = tensor_wrap(DTYPE_INT64, 1, (int64_t[]){GENERATOR_WORDS}, generator);
    return graph_constant(g, &words);
}

Value *graph_draw(Graph *g, Value **generator, DrawAttributes draw)
{
    DType dtype = draw.dtype;
    draw.dtype = dtype_widened(dtype);
    const Node *node = graph_node(g, &op_draw, &draw, VALUES(*generator));
    *generator = node->outputs[1];
    return graph_cast(g, node->outputs[0], dtype);
}
