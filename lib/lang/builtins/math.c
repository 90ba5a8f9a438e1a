/* Python's math module. */
#include "lang/machine.h"

#include <math.h>

/* A function of one or two reals. `scalar` computes it of a free dimension; SCALAR_ADD, the zero
 * value, stands for none. */
typedef struct {
    double (*of_one)(double);
    double (*of_two)(double, double);
    Scalar scalar;
} Formula;

#define OF_ONE(name, ...)                   \
    {                                       \
#name "(x)", formula, 0, &(Formula) \
        {                                   \
            name, NULL, __VA_ARGS__         \
        }                                   \
    }
#define OF_TWO(name)                           \
    {                                          \
#name "(x, y)", formula, 0, &(Formula) \
        {                                      \
            NULL, name                         \
        }                                      \
    }

static Object checked_real(Arguments *a, double x, double y, double result)
{
    if (isfinite(x) && isfinite(y) && !isfinite(result))
        return refuse(a, "math.%s has no finite value at %g", a->name, x);
    return object_float(result);
}

static Object formula(Arguments *a)
{
    const Formula *formula = a->row->data;
    if (formula->scalar && is_symbolic(a->in, a->values[0]))
        return symbolic_apply(a->in, formula->scalar, 1, a->values);
    double x = arg_real(a, "x"), y = formula->of_two ? arg_real(a, "y") : 0;
    return checked_real(a, x, y, formula->of_two ? formula->of_two(x, y) : formula->of_one(x));
}

static Object logarithm(Arguments *a)
{
    Object result = formula(a);
    if (!arg_given(a, "base"))
        return result;
    double base = arg_real(a, "base");
    return apply_binary(a->in, OPERATOR_DIV, result, checked_real(a, base, 0, log(base)));
}

static Object whole(Arguments *a)
{
    const Formula *formula = a->row->data;
    return a->values[0].kind == OBJECT_INT ? a->values[0]
                                           : int_of_real(a->in, formula->of_one(arg_real(a, "x")));
}

static Object constant(Arguments *a)
{
    return object_float(*(const double *)a->row->data);
}

static double radians(double x)
{
    return x * (M_PI / 180);
}

static double degrees(double x)
{
    return x * (180 / M_PI);
}

enum { IS_FINITE, IS_INFINITE, IS_NAN };

static Object classify(Arguments *a)
{
    double x = arg_real(a, "x");
    return object_bool(a->row->tag == (isnan(x) ? IS_NAN : isinf(x) ? IS_INFINITE : IS_FINITE));
}

static Object product(Arguments *a)
{
    const Sequence *items = items_of(a->in, arg(a, "iterable"));
    Object total = arg(a, "start");
    for (int i = 0; i < items->count && spend(a->in, 1); i++)
        total = apply_binary(a->in, OPERATOR_MUL, total, items->items[i]);
    return total;
}

static Object factorial(Arguments *a)
{
    Object total = object_int(1);
    for (int64_t n = arg_int_from(a, "n", 0); n > 1 && !refused(a); n--)
        total = apply_binary(a->in, OPERATOR_MUL, total, object_int(n));
    return total;
}

static Object integer_root(Arguments *a)
{
    int64_t n = arg_int_from(a, "n", 0), root = (int64_t)sqrt((double)n);
    return object_int(root - (root && root > n / root));
}

enum { GREATEST_DIVISOR, LEAST_MULTIPLE };

static Object common(Arguments *a)
{
    Sequence integers = arg_items(a, "integers");
    Dim result = dim_of(a->row->tag == LEAST_MULTIPLE);
    for (int i = 0; i < integers.count && dim_is_valid(result); i++) {
        Dim given = dim_of(object_as_int(a->in, integers.items[i], "each argument"));
        Dim next = dim_max(given, dim_sub(dim_of(0), given));
        int64_t divisor = result.constant;
        for (int64_t rest = next.constant; rest > 0;) {
            int64_t previous = divisor;
            divisor = rest;
            rest = previous % rest;
        }
        bool is_divisor = a->row->tag == GREATEST_DIVISOR && dim_is_valid(next);
        result = is_divisor ? dim_of(divisor)
                            : dim_mul(dim_of(floor_div(result.constant, divisor)), next);
    }
    return checked_int(a->in, result);
}

static const Native rows[] = {
    {"pi", constant, 0, &(const double){M_PI}},
    {"tau", constant, 0, &(const double){2 * M_PI}},
    {"e", constant, 0, &(const double){M_E}},
    {"inf", constant, 0, &(const double){INFINITY}},
    {"nan", constant, 0, &(const double){NAN}},
    OF_ONE(sqrt, SCALAR_SQRT),
    OF_ONE(exp, SCALAR_EXP),
    OF_ONE(expm1, SCALAR_EXPM1),
    OF_ONE(log1p, SCALAR_LOG1P),
    OF_ONE(sin, SCALAR_SIN),
    OF_ONE(cos, SCALAR_COS),
    OF_ONE(tanh, SCALAR_TANH),
    OF_ONE(erf, SCALAR_ERF),
    OF_ONE(fabs, SCALAR_ABS),
    OF_ONE(log2, 0),
    OF_ONE(log10, 0),
    OF_ONE(exp2, 0),
    OF_ONE(cbrt, 0),
    OF_ONE(tan, 0),
    OF_ONE(asin, 0),
    OF_ONE(acos, 0),
    OF_ONE(atan, 0),
    OF_ONE(sinh, 0),
    OF_ONE(cosh, 0),
    OF_ONE(asinh, 0),
    OF_ONE(acosh, 0),
    OF_ONE(atanh, 0),
    OF_ONE(erfc, 0),
    OF_ONE(lgamma, 0),
    OF_ONE(radians, 0),
    OF_ONE(degrees, 0),
    {"gamma(x)", formula, 0, &(Formula){tgamma}},
    {"log(x, base=None)", logarithm, 0, &(Formula){log, NULL, SCALAR_LOG}},
    OF_TWO(pow),
    OF_TWO(atan2),
    OF_TWO(hypot),
    OF_TWO(fmod),
    OF_TWO(copysign),
    {"floor(x)", whole, 0, &(Formula){floor}},
    {"ceil(x)", whole, 0, &(Formula){ceil}},
    {"trunc(x)", whole, 0, &(Formula){trunc}},
    {"isfinite(x)", classify, IS_FINITE},
    {"isinf(x)", classify, IS_INFINITE},
    {"isnan(x)", classify, IS_NAN},
    {"prod(iterable, *, start=1)", product},
    {"factorial(n)", factorial},
    {"isqrt(n)", integer_root},
    {"gcd(*integers)", common, GREATEST_DIVISOR},
    {"lcm(*integers)", common, LEAST_MULTIPLE},
    {0},
};

void register_math(Interpreter *in)
{
    interpreter_register(in, "math", rows, NULL);
}
