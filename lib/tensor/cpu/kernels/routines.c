/* The vector loops that the shared kernels borrow. Float64 has none: its formulas serve. */
#include "tensor/cpu/kernels/families.h"
#include "tensor/cpu/kernels/functions.h"
#include "tensor/cpu/kernels/transpose.h"

#if VARIANT_IS(float64)

const Routines NAMED(routines) = {0};

#else

#include "tensor/bfloat16.h"
#include "tensor/cpu/kernels/spin.h"
#include "tensor/threefry.h"

INLINE Vector truth(Mask condition)
{
    return (Vector)(condition & (Mask)splat(1));
}

/* clang-format off */
#define VECTOR_FUNCTIONS(X) \
    X(ADD,           2, a + b) \
    X(SUB,           2, a - b) \
    X(MUL,           2, a * b) \
    X(DIV,           2, a / b) \
    X(MULTIPLY_ADD,  3, multiply_add(a, b, c)) \
    X(MAXIMUM,       2, choose(a != a, a, larger(a, b))) \
    X(MINIMUM,       2, choose(a != a, a, smaller(a, b))) \
    X(WHERE,         3, choose(a != 0, b, c)) \
    X(NEG,           1, -a) \
    X(ABS,           1, absolute(a)) \
    X(SIGN,          1, truth(a > 0) - truth(a < 0)) \
    X(FLOOR,         1, round_down(a)) \
    X(ROUND,         1, round_to_even(a)) \
    X(COPYSIGN,      2, with_sign_of(absolute(a), b)) \
    X(SQRT,          1, square_root(a)) \
    X(RSQRT,         1, 1 / square_root(a)) \
    X(EXP,           1, exponential(a)) \
    X(EXPM1,         1, exponential_less_one(a)) \
    X(LOG,           1, logarithm(a)) \
    X(LOG1P,         1, logarithm_of_one_more(a)) \
    X(SIN,           1, sine(a, 0)) \
    X(COS,           1, sine(a, 1)) \
    X(TANH,          1, hyperbolic_tangent(a)) \
    X(ERF,           1, error_function(a)) \
    X(SIGMOID,       1, sigmoid(a)) \
    X(RELU,          1, relu(a)) \
    X(RELU_GRADIENT, 2, relu_gradient(a, b)) \
    X(GELU,          1, gelu(a)) \
    X(GELU_GRADIENT, 2, gelu_gradient(a, b)) \
    X(EQUAL,         2, truth(a == b)) \
    X(NOT_EQUAL,     2, truth(a != b)) \
    X(LESS,          2, truth(a < b)) \
    X(LESS_EQUAL,    2, truth(a <= b)) \
    X(AND,           2, truth((a != 0) & (b != 0))) \
    X(OR,            2, truth((a != 0) | (b != 0))) \
    X(NOT,           1, truth(a == 0))
/* clang-format on */

#define X(function, arity, formula)                                                        \
    INLINE Vector apply_##function(Vector a, Vector b, Vector c)                           \
    {                                                                                      \
        return formula;                                                                    \
    }                                                                                      \
    static void loop_##function(void *y, const void *const *x, int64_t count)              \
    {                                                                                      \
        const Real *a = x[0], *b = x[(arity) > 1], *c = x[(arity)-1];                      \
        int64_t i = 0;                                                                     \
        for (; i + WIDTH <= count; i += WIDTH)                                             \
            store((Real *)y + i, apply_##function(load(a + i), load(b + i), load(c + i))); \
        int rest = (int)(count - i);                                                       \
        if (rest)                                                                          \
            store_few((Real *)y + i,                                                       \
                      apply_##function(load_few(a + i, rest), load_few(b + i, rest),       \
                                       load_few(c + i, rest)),                             \
                      rest);                                                               \
    }
VECTOR_FUNCTIONS(X) /* NOLINT: a != a is the test for NaN */
#undef X

/* Of the whole part. A float that no int32 holds has none. */
INLINE uint8_t lowest_byte(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits &= -(uint32_t)(__builtin_fabsf(x) < 0x1p31f);
    memcpy(&x, &bits, sizeof x);
    return (uint8_t)(int32_t)x;
}

/* With a fixed count and no overlap, compilers make vector code of these. */
enum { BLOCK = 64 };

#define CONVERSION(name, Target, Source, formula)                                         \
    INLINE void name##_block(Target *restrict y, const Source *restrict x, int64_t count) \
    {                                                                                     \
        for (int64_t i = 0; i < count; i++)                                               \
            y[i] = formula(x[i]);                                                         \
    }                                                                                     \
    static void name(void *y, const void *const *x, int64_t count)                        \
    {                                                                                     \
        int64_t i = 0;                                                                    \
        for (; i + BLOCK <= count; i += BLOCK)                                            \
            name##_block((Target *)y + i, (const Source *)x[0] + i, BLOCK);               \
        name##_block((Target *)y + i, (const Source *)x[0] + i, count - i);               \
    }
CONVERSION(from_uint8, float, uint8_t, (float))
CONVERSION(from_int8, float, int8_t, (float))
CONVERSION(to_byte, uint8_t, float, lowest_byte)
CONVERSION(to_bool, uint8_t, float, (bool))
CONVERSION(from_bfloat16, float, uint16_t, bfloat16_to_float)
CONVERSION(to_bfloat16, uint16_t, float, bfloat16_of_float)

static void fill_random(float *numbers, uint64_t key, uint64_t counter, int64_t count)
{
    for (int64_t i = 0; i < count; i += WIDTH, counter += WIDTH) {
        Bits low = (uint32_t)counter + (Bits)lane_numbers();
        Bits high = (uint32_t)(counter >> 32) - (Bits)(low < (uint32_t)counter);
        Mask bits = (Mask)(threefry(key, low, high) >> 8);
        store_part(numbers + i, __builtin_convertvector(bits, Vector) * 0x1p-24f, count - i);
    }
}

#define X(function, ...) [SCALAR_##function] = loop_##function,
const Routines NAMED(routines) = {
    {VECTOR_FUNCTIONS(X)},
    {[DTYPE_BOOL] = from_uint8,
     [DTYPE_UINT8] = from_uint8,
     [DTYPE_INT8] = from_int8,
     [DTYPE_BFLOAT16] = from_bfloat16},
    {[DTYPE_BOOL] = to_bool,
     [DTYPE_UINT8] = to_byte,
     [DTYPE_INT8] = to_byte,
     [DTYPE_BFLOAT16] = to_bfloat16},
    transpose_block,
    fill_random,
    spin,
};
#undef X

#endif
