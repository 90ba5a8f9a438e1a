/* Tests of each element, and the functions that choose between elements. */
#include "graph/complex.h"
#include "nn/elementwise/operands.h"
#include "nn/formulas.h"
#include "nn/shapes/index.h"

#include <math.h>

/* ---- Tests ---- */

static Object is_nan(Arguments *a)
{
    return give(a, test_nan(a->g, arg_tensor(a, "input")));
}

static Object is_finite(Arguments *a)
{
    return give(a, graph_is_finite(a->g, arg_tensor(a, "input")));
}

/* The tag is the infinity's sign, or 0 for either. */
static Object is_infinite(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    Value *infinity = graph_scalar(g, a->row->tag < 0 ? -INFINITY : INFINITY);
    return give(a, graph_binary(g, SCALAR_EQUAL, a->row->tag ? x : magnitude(g, x), infinity));
}

static Object is_real(Arguments *a)
{
    return give(a, graph_unary(a->g, SCALAR_NOT, graph_imag(a->g, arg_tensor(a, "input"))));
}

static Value *closeness(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input"), *y = arg_tensor(a, "other");
    Value *same = graph_binary(g, SCALAR_EQUAL, x, y);
    if (arg_bool(a, "equal_nan"))
        same = test_either(g, same, test_both(g, test_nan(g, x), test_nan(g, y)));
    y = floated(g, y);
    Value *allowed = graph_scale(g, magnitude(g, y), arg_real_in(a, "rtol", 0, INFINITY));
    allowed = graph_shift(g, allowed, arg_real_in(a, "atol", 0, INFINITY));
    Value *distance = magnitude(g, graph_sub(g, x, y));
    Value *near = graph_binary(g, SCALAR_LESS_EQUAL, distance, allowed);
    return test_either(g, same, test_both(g, graph_is_finite(g, distance), near));
}

static Object is_close(Arguments *a)
{
    return give(a, closeness(a));
}

/* Counting, unlike a minimum, has an answer for an empty tensor. */
static Value *holds_everywhere(Graph *g, Value *test)
{
    Value *failures = graph_sum(g, graph_unary(g, SCALAR_NOT, test), (Ints){0}, DROP_DIMS);
    return graph_unary(g, SCALAR_NOT, failures);
}

static Object all_close(Arguments *a)
{
    return give(a, holds_everywhere(a->g, closeness(a)));
}

static Object all_equal(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input"), *y = arg_tensor(a, "other");
    if (shapes_differ(&x->type.shape, &y->type.shape))
        return give(a, graph_full(g, (Shape){0}, DTYPE_BOOL, 0));
    Value *same = holds_everywhere(g, graph_binary(g, SCALAR_EQUAL, x, y));
    for (int axis = 0; axis < value_rank(x); axis++) {
        Dim excess = dim_sub(value_dim(x, axis), value_dim(y, axis));
        if (!dim_is(excess, 0)) /* A size of 1 was broadcast to a free one. */
            same = test_both(g, same, compare(g, graph_size(g, excess), SCALAR_EQUAL, 0));
    }
    return give(a, same);
}

/* ---- Choices ---- */

static Value *finite_version(Arguments *a, Value *x)
{
    Graph *g = a->g;
    if (!dtype_is_float(x->type.dtype))
        return x;
    double limit = float_formats[x->type.dtype].largest;
    Value *y = fill_where(g, x, test_nan(g, x), arg_given(a, "nan") ? arg_real(a, "nan") : 0);
    y = fill_where(g, y, compare(g, x, SCALAR_EQUAL, INFINITY),
                   arg_given(a, "posinf") ? arg_real(a, "posinf") : limit);
    y = fill_where(g, y, compare(g, x, SCALAR_EQUAL, -INFINITY),
                   arg_given(a, "neginf") ? arg_real(a, "neginf") : -limit);
    return y;
}

static Object nan_to_num(Arguments *a)
{
    Value *x = arg_tensor(a, "input"), *real = finite_version(a, graph_real(a->g, x));
    if (!value_is_complex(x))
        return give(a, real);
    return give(a, graph_complex(a->g, real, finite_version(a, graph_imag(a->g, x))));
}

static Object limit_range(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    Value *bounds[] = {arg_given(a, "min") ? arg_operand(a, "min") : NULL,
                       arg_given(a, "max") ? arg_operand(a, "max") : NULL};
    if (!bounds[0] && !bounds[1])
        return refuse(a, "%s needs a min, a max or both", a->name);
    DType dtype =
        graph_result_dtype(VALUES(x, bounds[0] ? bounds[0] : x, bounds[1] ? bounds[1] : x));
    Value *y = clamp(g, graph_cast(g, x, dtype), bounds[0], bounds[1]);
    for (int i = 0; i < COUNT_OF(bounds); i++) {
        Value *bound = bounds[i];
        if (!bound || !dtype_is_float(bound->type.dtype))
            continue;
        if (!bound->weak || !bound->constant || isnan(tensor_get(bound->constant, 0)))
            y = fill_where(g, y, test_nan(g, bound), NAN);
    }
    return give_as(a, dtype, y);
}

/* The greater or, if the tag is 0, the lesser; NaN only where both are. */
static Object extreme_number(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input"), *y = arg_tensor(a, "other");
    Value *wins = graph_binary(g, SCALAR_LESS_EQUAL, a->row->tag ? y : x, a->row->tag ? x : y);
    return give(a, graph_where(g, test_either(g, wins, test_nan(g, y)), x, y));
}

static Object heaviside(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input"), *at_zero = arg_tensor(a, "values");
    Value *step = graph_cast(g, graph_less(g, graph_integer(g, 0), x), x->type.dtype);
    return give(a, graph_where(g, compare(g, x, SCALAR_EQUAL, 0), at_zero, step));
}

static Object where(Arguments *a)
{
    if (!arg_given(a, "input") && !arg_given(a, "other"))
        return nonzero_as_tuple(a, arg_tensor(a, "condition"));
    Value *condition = arg_mask(a, "condition"), *x = arg_operand(a, "input");
    return give(a, graph_where(a->g, condition, x, arg_operand(a, "other")));
}

static Object masked_fill(Arguments *a)
{
    Value *x = arg_tensor(a, "input"), *mask = arg_mask(a, "mask");
    Value *value = graph_cast(a->g, arg_operand(a, "value"), x->type.dtype);
    if (value_rank(value))
        return refuse(a, "masked_fill takes one value, not %s; use torch.where",
                      value_shape_text(a->g, value));
    return give(a, graph_where(a->g, mask, value, x));
}

#define TOLERANCES "(input, other, rtol=1e-05, atol=1e-08, equal_nan=False)"

static const Native functions[] = {
    {"isnan(input)", is_nan},
    {"isfinite(input)", is_finite},
    {"isinf(input)", is_infinite, 0},
    {"isposinf(input)", is_infinite, 1},
    {"isneginf(input)", is_infinite, -1},
    {"isreal(input)", is_real},
    {"isclose" TOLERANCES, is_close},
    {"allclose" TOLERANCES, all_close},
    {"equal(input, other)", all_equal},
    {"nan_to_num(input, nan=0.0, posinf=None, neginf=None)", nan_to_num},
    {"clamp(input, min=None, max=None)", limit_range},
    {"clip(input, min=None, max=None)", limit_range},
    {"clamp_min(input, min)", limit_range},
    {"clamp_max(input, max)", limit_range},
    {"maximum(input, other)", apply_scalar, SCALAR_MAXIMUM},
    {"minimum(input, other)", apply_scalar, SCALAR_MINIMUM},
    {"fmax(input, other)", extreme_number, 1},
    {"fmin(input, other)", extreme_number, 0},
    {"heaviside(input, values)", heaviside},
    {"masked_fill(input, mask, value)", masked_fill},
    {0},
};

static const Native torch_functions[] = {{"where(condition, input=None, other=None)", where}, {0}};
static const Native methods[] = {{"where(input, condition, other)", where}, {0}};

const Table choice_tables[] = {
    {IN_TORCH_AND_TENSOR, functions}, {IN_TORCH, torch_functions}, {IN_TENSOR, methods}, {0}};
