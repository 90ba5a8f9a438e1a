/* Holds the vector code for the elementary functions to a few units in the last place. */
#include "graph/ops.h"
#include "support/reference.h"
#include "support/trial.h"
#include "support/unit.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef struct {
    Scalar function;
    double low, high; /* the arguments that are held to it */
    double ulps;
    double least_size; /* a smaller result is measured in the units of this one */
} Bound;

static const Bound bounds[] = {
    {SCALAR_EXP, -INFINITY, INFINITY, 2},
    {SCALAR_LOG, -INFINITY, INFINITY, 3},
    {SCALAR_EXPM1, -INFINITY, INFINITY, 3},
    {SCALAR_LOG1P, -INFINITY, INFINITY, 3},
    {SCALAR_SIN, -INFINITY, INFINITY, 2},
    {SCALAR_COS, -INFINITY, INFINITY, 2},
    {SCALAR_FLOOR, -INFINITY, INFINITY, 0},
    {SCALAR_ROUND, -INFINITY, INFINITY, 0},
    {SCALAR_TANH, -INFINITY, INFINITY, 3},
    {SCALAR_ERF, -INFINITY, INFINITY, 3},
    {SCALAR_SIGMOID, -INFINITY, INFINITY, 3},
    {SCALAR_SQRT, -INFINITY, INFINITY, 0.5},
    {SCALAR_RSQRT, -INFINITY, INFINITY, 1.5},
    {SCALAR_GELU, -1, INFINITY, 6},
    /* In the tail, rounding x * x alone costs x * x / 2 units; PyTorch's 1 + erf loses them all. */
    {SCALAR_GELU, -12, -1, 80},
    {SCALAR_GELU, -INFINITY, -1, 3, 0.25},
    /* It passes through zero. */
    {SCALAR_GELU_GRADIENT, -INFINITY, INFINITY, 3, 1},
};

/* Every magnitude, the busy range finely, and the edges. Denormals are flushed, so none is here. */
static Tensor sweep(void)
{
    enum { STEP = 20011, FINE = 100000 };
    static const float edges[] = {0,      INFINITY, FLT_MIN, FLT_MAX, 1,     0.75F,
                                  88.72F, 88.73F,   87.33F,  104,     10.0F, NAN};
    LIST(float) numbers = {0};
    for (uint32_t bits = 1 << 23; bits < 0xff << 23; bits += STEP) {
        float number;
        memcpy(&number, &bits, sizeof number);
        LIST_PUSH(arena, &numbers, number);
    }
    for (int i = 1; i <= FINE; i++)
        LIST_PUSH(arena, &numbers, 14.0F * (float)i / FINE);
    for (int i = 0; i < COUNT_OF(edges); i++)
        LIST_PUSH(arena, &numbers, edges[i]);
    for (int i = numbers.count - 1; i >= 0; i--)
        LIST_PUSH(arena, &numbers, -numbers.items[i]);
    return tensor_wrap(DTYPE_FLOAT32, 1, (int64_t[]){numbers.count}, numbers.items);
}

static double ulps_between(float actual, double exact, double least_size)
{
    if (!isfinite((float)exact) || isnan(actual))
        return actual == (float)exact || (isnan(actual) && isnan(exact)) ? 0 : INFINITY;
    if (fabs(exact) < FLT_MIN && actual == 0)
        return !signbit(actual) == !signbit(exact) || least_size > 0 ? 0 : INFINITY;
    return fabs(actual - exact) /
           ldexp(FLT_EPSILON, ilogb(fmax(fabs(exact), fmax(least_size, FLT_MIN))));
}

static bool keeps_within(const Device *device, const Bound *bound, const Tensor *x)
{
    Graph *g = graph_new(arena, error);
    Value *operands[] = {graph_scalar(g, 1), graph_input(g, "x", tensor_type(x))};
    int arity = scalar_arity(bound->function);
    graph_output(g, "y", graph_map(g, bound->function, arity, operands + 2 - arity));
    Tensor y;
    assert_true(graph_run(arena, context_new(arena, device, 1, error), g, x, &y, error));
    double worst = 0, worst_at = 0;
    for (int64_t i = 0; i < x->sizes[0]; i++) {
        double at = ((const float *)x->data)[i];
        if (at < bound->low || at > bound->high)
            continue;
        double exact = reference_scalar(bound->function, arity == 1 ? at : 1, at, 0);
        double ulps = ulps_between(((const float *)y.data)[i], exact, bound->least_size);
        worst_at = ulps > worst ? at : worst_at;
        worst = fmax(worst, ulps);
    }
    if (worst > bound->ulps)
        print_error("%s: %s(%.9g) is out by %.2f units\n", device->variant,
                    scalar_names[bound->function], worst_at, worst);
    return worst <= bound->ulps;
}

static void elementary_functions_are_good_to_a_few_units(void **state)
{
    Tensor x = sweep();
    bool good = true;
    for (const Device *const *device = trial_devices(); *device; device++)
        for (int i = 0; i < COUNT_OF(bounds); i++)
            good &= keeps_within(*device, &bounds[i], &x);
    assert_true(good);
}

static void a_long_sum_loses_no_more_than_a_short_one(void **state)
{
    Graph *g = graph_new(arena, error);
    Value *tenths = graph_full(g, SHAPE(dim_of(3000000), dim_of(2)), DTYPE_FLOAT32, 0.1);
    graph_output(g, "all", graph_sum(g, tenths, (Ints){0}, DROP_DIMS));
    graph_output(g, "columns", graph_sum(g, tenths, INTS(0), DROP_DIMS));
    Tensor sums[2];
    assert_true(
        graph_run(arena, context_new(arena, trial_devices()[0], 2, error), g, NULL, sums, error));
    assert_true(ulps_between(*(float *)sums[0].data, 6e6 * 0.1F, 0) <= 8);
    assert_true(ulps_between(*(float *)sums[1].data, 3e6 * 0.1F, 0) <= 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(elementary_functions_are_good_to_a_few_units),
        UNIT_TEST(a_long_sum_loses_no_more_than_a_short_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
