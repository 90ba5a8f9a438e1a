/* Keeps QuantizeLinear and DequantizeLinear as ops, in the forms that reach the integer kernels. */
#include "graph/quantized.h"
#include "onnx/import/reader.h"

#include <math.h>

/* The number that all its elements are known to be; else NaN. */
static double uniform_number(Arguments *a, Value *value)
{
    const Tensor *known = value->kind == VALUE_CONSTANT ? value->constant : NULL;
    int64_t count = known ? tensor_count(known) : 0;
    double number = count && interpreter_spend(a->in, count / 64) ? tensor_get(known, 0) : NAN;
    for (int64_t i = 1; i < count && !isnan(number); i++)
        number = tensor_get(known, i) == number ? number : NAN;
    return number;
}

/* A vector of one number is a scalar. */
static Value *settled(Arguments *a, Value *numbers)
{
    if (!dim_is(shape_count(&numbers->type.shape), 1))
        return numbers;
    double number = uniform_number(a, numbers);
    return isnan(number) ? graph_reshape(a->g, numbers, (Shape){0})
                         : graph_full(a->g, (Shape){0}, numbers->type.dtype, number);
}

/* `dtype` is that of the zero point if none is given. */
static Levels arg_levels(Arguments *a, const Value *x, DType dtype)
{
    Graph *g = a->g;
    Levels levels = {settled(a, arg_tensor(a, "scale"))};
    if (value_rank(levels.scale))
        levels.along = (QuantizeAttributes){graph_axis(g, arg_int(a, "axis"), value_rank(x)),
                                            arg_int(a, "block_size")};
    levels.zero = arg_given(a, "zero_point") ? settled(a, arg_tensor(a, "zero_point"))
                                             : graph_full(g, (Shape){0}, dtype, 0);
    levels.zero = graph_expand(g, levels.zero, levels.scale->type.shape);
    return levels;
}

static Object quantized(Arguments *a)
{
    Value *x = arg_tensor(a, "x");
    return give(a, graph_quantize(a->g, x, arg_levels(a, x, arg_dtype(a, "dtype", DTYPE_UINT8))));
}

/* The kernels take weights that are signed and have no zero point. */
static Object dequantized(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "x");
    Levels levels = arg_levels(a, x, x->type.dtype);
    double zero = arg_given(a, "zero_point") ? uniform_number(a, arg_tensor(a, "zero_point")) : 0;
    if (x->kind == VALUE_CONSTANT && x->type.dtype == DTYPE_UINT8 && zero == -INT8_MIN) {
        x = graph_cast(g, graph_shift(g, graph_cast(g, x, DTYPE_FLOAT32), -zero), DTYPE_INT8);
        zero = 0;
    }
    levels.zero = x->type.dtype == DTYPE_INT8 && zero == 0 ? NULL : levels.zero;
    return give(a, graph_dequantize(g, x, levels));
}

const Native quantized_natives[] = {
    {"quantized(x, scale, zero_point, axis, block_size, dtype)", quantized},
    {"dequantized(x, scale, zero_point, axis, block_size)", dequantized},
    {0},
};
