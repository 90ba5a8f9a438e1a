/* Loops made straight from the scalar functions' formulas, for what has no vector code. */
#include "tensor/cpu/cpu.h"
#include "tensor/cpu/special.h"

#include <math.h>

static double real_remainder(double a, double b)
{
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Python's way, which agrees with the remainder where a / b would round up to a whole number. */
static double real_floor_div(double a, double b)
{
    if (b == 0)
        return a / b;
    double rest = fmod(a, b);
    return round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
}

static int64_t integer_remainder(int64_t a, int64_t b)
{
    return b ? WRAP(a, -, WRAP(floor_div(a, b), *, b)) : 0;
}

static int64_t integer_pow(int64_t base, int64_t exponent)
{
    if (exponent < 0)
        return base == 1 || base == -1 ? (exponent % 2 ? base : 1) : 0;
    int64_t power = 1;
    for (; exponent; exponent /= 2, base = WRAP(base, *, base))
        power = exponent % 2 ? WRAP(power, *, base) : power;
    return power;
}

static int64_t greatest_divisor(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = b == -1 ? 0 : a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? WRAP(0, -, a) : a;
}

static double normal_cdf(double x)
{
    return erfc(-x * M_SQRT1_2) / 2;
}

static double normal_pdf(double x)
{
    return exp(-x * x / 2) * (M_2_SQRTPI * M_SQRT1_2 / 2);
}

#define LOOP(name, Stored, Working, arity, formula)                                   \
    static void name(void *y, const void *const *x, int64_t count)                    \
    {                                                                                 \
        const Stored *first = x[0], *second = x[(arity) > 1], *last = x[(arity)-1];   \
        for (int64_t i = 0; i < count; i++) {                                         \
            __attribute__((unused)) Working a = first[i], b = second[i], c = last[i]; \
            ((Stored *)y)[i] = (Stored)(formula);                                     \
        }                                                                             \
    }

#define X(constant, name, arity, domain, real, integer) \
    LOOP(name##_float32, float, double, arity, real)    \
    LOOP(name##_float64, double, double, arity, real)   \
    LOOP(name##_int64, int64_t, int64_t, arity, integer)
SCALAR_FUNCTIONS(X) /* NOLINT: a != a is the test for NaN */
#undef X

#define X(constant, name, ...) {name##_float32, name##_float64, name##_int64},
static const struct {
    Loop *float32, *float64, *int64;
} loops[] = {SCALAR_FUNCTIONS(X)};
#undef X

DType cpu_working_dtype(DType dtype)
{
    if (dtype == DTYPE_FLOAT64)
        return dtype;
    return dtype_is_float(dtype) || dtype == DTYPE_BOOL ? DTYPE_FLOAT32 : DTYPE_INT64;
}

Loop *cpu_loop(const Device *device, Scalar function, DType working_dtype)
{
    if (working_dtype != DTYPE_FLOAT32)
        return working_dtype == DTYPE_FLOAT64 ? loops[function].float64 : loops[function].int64;
    Loop *vectorised = cpu_routines(device)->loops[function];
    return vectorised ? vectorised : loops[function].float32;
}
