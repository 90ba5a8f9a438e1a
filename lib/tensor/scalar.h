/* The scalar functions: the one list behind the elementwise op, its kernels and the fuser.
 *
 * A row is X(CONSTANT, name, arity, domain, real formula, integer formula). The formulas, over the
 * operands a, b and c, define the function on doubles and on int64. */
#pragma once

#include "base/common.h"

typedef enum {
    DOMAIN_FLOAT,  /* integers are first converted to float */
    DOMAIN_NUMBER, /* the result has the operands' dtype */
    DOMAIN_TEST,   /* the result is bool */
} Domain;

/* Integer arithmetic wraps, as it does in PyTorch. */
#define WRAP(a, operator, b) ((int64_t)((uint64_t)(a) operator(uint64_t)(b)))

/* clang-format off */
#define SCALAR_FUNCTIONS(X) \
    X(ADD,           add,           2, NUMBER, a + b,                  WRAP(a, +, b)) \
    X(SUB,           sub,           2, NUMBER, a - b,                  WRAP(a, -, b)) \
    X(MUL,           mul,           2, NUMBER, a * b,                  WRAP(a, *, b)) \
    X(DIV,           div,           2, FLOAT,  a / b,                  0) \
    X(FLOOR_DIV,     floor_div,     2, NUMBER, real_floor_div(a, b),   floor_div(a, b)) \
    X(REMAINDER,     remainder,     2, NUMBER, real_remainder(a, b),   integer_remainder(a, b)) \
    X(POW,           pow,           2, NUMBER, pow(a, b),              integer_pow(a, b)) \
    X(MULTIPLY_ADD,  multiply_add,  3, NUMBER, fma(a, b, c),           WRAP(WRAP(a, *, b), +, c)) \
    X(MAXIMUM,       maximum,       2, NUMBER, a > b || a != a ? a : b, a > b ? a : b) \
    X(MINIMUM,       minimum,       2, NUMBER, a < b || a != a ? a : b, a < b ? a : b) \
    X(WHERE,         where,         3, NUMBER, a != 0 ? b : c,         a ? b : c) \
    X(NEG,           neg,           1, NUMBER, -a,                     WRAP(0, -, a)) \
    X(ABS,           abs,           1, NUMBER, fabs(a),                a < 0 ? WRAP(0, -, a) : a) \
    X(SIGN,          sign,          1, NUMBER, (a > 0) - (a < 0),      (a > 0) - (a < 0)) \
    X(FLOOR,         floor,         1, NUMBER, floor(a),               a) \
    X(SQRT,          sqrt,          1, FLOAT,  sqrt(a),                0) \
    X(RSQRT,         rsqrt,         1, FLOAT,  1 / sqrt(a),            0) \
    X(EXP,           exp,           1, FLOAT,  exp(a),                 0) \
    X(EXPM1,         expm1,         1, FLOAT,  expm1(a),               0) \
    X(LOG,           log,           1, FLOAT,  log(a),                 0) \
    X(LOG1P,         log1p,         1, FLOAT,  log1p(a),               0) \
    X(SIN,           sin,           1, FLOAT,  sin(a),                 0) \
    X(COS,           cos,           1, FLOAT,  cos(a),                 0) \
    X(TANH,          tanh,          1, FLOAT,  tanh(a),                0) \
    X(ERF,           erf,           1, FLOAT,  erf(a),                 0) \
    X(SIGMOID,       sigmoid,       1, FLOAT,  1 / (1 + exp(-a)),      0) \
    X(RELU,          relu,          1, NUMBER, a < 0 ? 0 : a,          a < 0 ? 0 : a) \
    X(RELU_GRADIENT, relu_gradient, 2, FLOAT,  b <= 0 ? 0 : a,         0) \
    X(GELU,          gelu,          1, FLOAT,  a * normal_cdf(a),      0) \
    X(GELU_GRADIENT, gelu_gradient, 2, FLOAT,  a * (normal_cdf(b) + b * normal_pdf(b)), 0) \
    X(EQUAL,         equal,         2, TEST,   a == b,                 a == b) \
    X(NOT_EQUAL,     not_equal,     2, TEST,   a != b,                 a != b) \
    X(LESS,          less,          2, TEST,   a < b,                  a < b) \
    X(LESS_EQUAL,    less_equal,    2, TEST,   a <= b,                 a <= b) \
    X(AND,           logical_and,   2, TEST,   a != 0 && b != 0,       a && b) \
    X(OR,            logical_or,    2, TEST,   a != 0 || b != 0,       a || b) \
    X(NOT,           logical_not,   1, TEST,   a == 0,                 !a)
/* clang-format on */

#define X(constant, ...) SCALAR_##constant,
typedef enum { SCALAR_FUNCTIONS(X) SCALAR_COUNT } Scalar;
#undef X

enum { MAX_ARITY = 3 };

/* Indexed by Scalar, and ended by NULL. */
extern const char *const scalar_names[SCALAR_COUNT + 1];

int scalar_arity(Scalar function);
Domain scalar_domain(Scalar function);
