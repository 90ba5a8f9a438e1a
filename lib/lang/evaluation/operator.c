/* Python's arithmetic on numbers, free dimensions, strings and sequences. Tensors go to their rows.
 */
#include "lang/compound.h"
#include "lang/tensors/box.h"

#include "graph/ops.h"
#include "lang/complex.h"

#include <math.h>
#include <string.h>

static Object refuse_operands(Interpreter *in, Operator operation, Object left, Object right)
{
    return interpreter_fail(in, "%s cannot combine %s with %s", operators[operation].symbol,
                            object_describe(in, left), object_describe(in, right));
}

/* ---- Numbers that depend on free dimensions ---- */

bool is_symbolic(Interpreter *in, Object object)
{
    if (object.kind == OBJECT_TENSOR)
        return box_is_number(in, object.box);
    return object.kind == OBJECT_INT && !dim_is_known(object.integer);
}

Object symbolic_apply(Interpreter *in, Scalar function, int count, const Object *operands)
{
    Graph *g = in->stage.g;
    Value *values[MAX_ARITY];
    for (int i = 0; i < count; i++) {
        Value *operand = object_as_operand(in, operands[i], "an operand");
        values[i] = graph_apply(g, &op_cast, &(CastAttributes){DTYPE_FLOAT64}, VALUES(operand));
    }
    Value *result =
        graph_apply(g, &op_elementwise, &(ElementwiseAttributes){function}, count, values);
    if (!spend(in, (int64_t)STEPS_PER_NODE * (count + 1)))
        return NONE;
    result->weak = true;
    return object_tensor(in, result);
}

static Object symbolic_arithmetic(Interpreter *in, Operator operation, Object left, Object right)
{
    static const Scalar functions[OPERATOR_COUNT] = {[OPERATOR_ADD] = SCALAR_ADD,
                                                     [OPERATOR_SUB] = SCALAR_SUB,
                                                     [OPERATOR_MUL] = SCALAR_MUL,
                                                     [OPERATOR_DIV] = SCALAR_DIV,
                                                     [OPERATOR_FLOOR_DIV] = SCALAR_FLOOR_DIV,
                                                     [OPERATOR_MOD] = SCALAR_REMAINDER,
                                                     [OPERATOR_POW] = SCALAR_POW};
    return symbolic_apply(in, functions[operation], OBJECTS(left, right));
}

/* ---- Ints ---- */

static Dim power(Dim base, int64_t exponent)
{
    Dim result = dim_of(1);
    for (; exponent; exponent /= 2) {
        if (exponent % 2)
            result = dim_mul(result, base);
        if (exponent > 1)
            base = dim_mul(base, base);
    }
    return result;
}

static Dim remainder_of(Dim a, Dim b)
{
    return dim_sub(a, dim_mul(dim_floor_div(a, b), b));
}

Object checked_int(Interpreter *in, Dim dim)
{
    spend(in, dim_is_known(dim) ? 0 : STEPS_PER_POLYNOMIAL);
    return dim_is_valid(dim)
               ? object_dim(dim)
               : interpreter_fail(in, "the result is too large for an int; use a float");
}

Object int_of_real(Interpreter *in, double whole)
{
    return fabs(whole) < 0x1p63 ? object_int((int64_t)whole)
                                : interpreter_fail(in, "%g does not fit in an int", whole);
}

static Object integer_arithmetic(Interpreter *in, Operator operation, Dim a, Dim b)
{
    static Dim (*const functions[OPERATOR_COUNT])(Dim, Dim) = {[OPERATOR_ADD] = dim_add,
                                                               [OPERATOR_SUB] = dim_sub,
                                                               [OPERATOR_MUL] = dim_mul,
                                                               [OPERATOR_FLOOR_DIV] = dim_floor_div,
                                                               [OPERATOR_MOD] = remainder_of};
    return checked_int(in, operation == OPERATOR_POW ? power(a, b.constant)
                                                     : functions[operation](a, b));
}

static Object bitwise(Interpreter *in, Operator operation, Object left, Object right)
{
    int64_t a = object_as_int(in, left, "an operand"), b = object_as_int(in, right, "an operand");
    if (operation == OPERATOR_SHIFT_LEFT || operation == OPERATOR_SHIFT_RIGHT) {
        if (b < 0)
            return interpreter_fail(in, "a shift cannot be negative");
        if (operation == OPERATOR_SHIFT_RIGHT)
            return object_int(a >> min_i64(b, 63));
        return checked_int(in, dim_mul(dim_of(a), power(dim_of(2), b)));
    }
    int64_t bits = operation == OPERATOR_AND ? a & b : operation == OPERATOR_OR ? a | b : a ^ b;
    return left.kind == OBJECT_BOOL && right.kind == OBJECT_BOOL ? object_bool(bits)
                                                                 : object_int(bits);
}

/* ---- Floats ---- */

/* With the sign of the divisor. */
static double real_modulo(double a, double b)
{
    double rest = fmod(a, b);
    return rest == 0 ? copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

static Object real_arithmetic(Interpreter *in, Operator operation, double a, double b)
{
    switch (operation) {
    case OPERATOR_ADD:
        return object_float(a + b);
    case OPERATOR_SUB:
        return object_float(a - b);
    case OPERATOR_MUL:
        return object_float(a * b);
    case OPERATOR_DIV:
        return object_float(a / b);
    case OPERATOR_FLOOR_DIV:
        return object_float(round((a - real_modulo(a, b)) / b));
    case OPERATOR_MOD:
        return object_float(real_modulo(a, b));
    default:
        if (isfinite(a) && isfinite(b) && !isfinite(pow(a, b)))
            return interpreter_fail(in, "%g ** %g is not a finite real number", a, b);
        return object_float(pow(a, b));
    }
}

static Object arithmetic(Interpreter *in, Operator operation, Object left, Object right)
{
    if (operation == OPERATOR_MATMUL)
        return refuse_operands(in, operation, left, right);
    if (operators[operation].precedence < operators[OPERATOR_ADD].precedence)
        return bitwise(in, operation, left, right);
    bool is_fixed = !is_symbolic(in, right);
    double divisor = is_fixed ? object_as_real(in, right, "an operand") : NAN;
    bool divides =
        operation == OPERATOR_DIV || operation == OPERATOR_FLOOR_DIV || operation == OPERATOR_MOD;
    if (divides && divisor == 0)
        return interpreter_fail(in, "this divides by zero");

    bool are_ints = (left.kind == OBJECT_INT || left.kind == OBJECT_BOOL) &&
                    (right.kind == OBJECT_INT || right.kind == OBJECT_BOOL);
    if (are_ints && operation != OPERATOR_DIV && (operation != OPERATOR_POW || divisor >= 0))
        return integer_arithmetic(in, operation, object_as_dim(in, left, "an operand"),
                                  object_as_dim(in, right, "an operand"));
    if (!is_fixed || is_symbolic(in, left))
        return symbolic_arithmetic(in, operation, left, right);
    return real_arithmetic(in, operation, object_as_real(in, left, "an operand"), divisor);
}

/* ---- Strings and sequences ---- */

static void extend(Interpreter *in, Sequence *target, const Sequence *source)
{
    for (int i = 0, count = source->count; i < count; i++)
        sequence_push(in, target, source->items[i]);
}

/* `first`, `times` over, and then `last` unless that is None. */
static Object concatenate(Interpreter *in, Object first, int64_t times, Object last)
{
    if (first.kind == OBJECT_STRING) {
        Text text = {.arena = in->arena};
        size_t length = strlen(first.string);
        for (int64_t i = 0; i < times && spend(in, 1 + (int64_t)length / BYTES_PER_STEP); i++)
            text_append_bytes(&text, first.string, length);
        text_append(&text, "%s", last.kind == OBJECT_NONE ? "" : last.string);
        return object_text(in, &text,
                           length || last.kind == OBJECT_NONE ? first.folder : last.folder);
    }
    Object result = object_sequence(in, first.kind, 0, NULL);
    for (int64_t i = 0; i < times && spend(in, 1); i++)
        extend(in, result.sequence, first.sequence);
    if (last.kind != OBJECT_NONE)
        extend(in, result.sequence, last.sequence);
    return result;
}

static bool is_concatenable(Object object)
{
    return object.kind == OBJECT_STRING || object_is_sequence(object);
}

/* ---- Dispatch ---- */

static bool acts_as_number(Interpreter *in, Object object)
{
    return object_is_number(object) || is_symbolic(in, object);
}

static bool is_tensor(Object object)
{
    return object.kind == OBJECT_TENSOR || compound_of(object);
}

Object apply_binary(Interpreter *in, Operator operation, Object left, Object right)
{
    if (acts_as_number(in, left) && acts_as_number(in, right))
        return arithmetic(in, operation, left, right);
    bool is_left_plain = object_is_number(left) || object_is_complex(left);
    bool is_right_plain = object_is_number(right) || object_is_complex(right);
    if (is_left_plain && is_right_plain)
        return complex_arithmetic(in, operation, left, right);
    if (operation == OPERATOR_MOD && left.kind == OBJECT_STRING)
        return format_with_percent(in, left, right);
    if (operation == OPERATOR_ADD && is_concatenable(left) && left.kind == right.kind)
        return concatenate(in, left, 1, right);
    if (operation == OPERATOR_MUL && is_concatenable(left) != is_concatenable(right)) {
        Object times = is_concatenable(left) ? right : left;
        return concatenate(in, is_concatenable(left) ? left : right,
                           object_as_int(in, times, "a number of repeats"), NONE);
    }
    if ((is_tensor(left) || is_left_plain) && (is_tensor(right) || is_right_plain))
        return call_row(in, TENSOR_SPACE, operators[operation].method, OBJECTS(left, right));
    return refuse_operands(in, operation, left, right);
}

Object apply_augmented(Interpreter *in, Operator operation, Object left, Object right)
{
    if (left.kind == OBJECT_LIST && operation == OPERATOR_ADD) {
        if (sequence_may_change(in, left.sequence))
            extend(in, left.sequence, items_of(in, right));
        return left;
    }
    Object result = apply_binary(in, operation, left, right);
    bool is_in_place =
        left.kind == OBJECT_TENSOR && !is_symbolic(in, left) && operation != OPERATOR_MATMUL;
    return is_in_place ? box_overwrite(in, left, result) : result;
}

Object apply_unary(Interpreter *in, Operator operation, Object operand)
{
    if (is_tensor(operand) && !is_symbolic(in, operand))
        return operation == OPERATOR_PLUS
                   ? operand
                   : call_row(in, TENSOR_SPACE, operators[operation].method, 1, &operand);
    if (object_is_complex(operand) && operation != OPERATOR_INVERT) {
        ComplexNumber z = object_as_complex(in, operand, "the operand");
        return operation == OPERATOR_PLUS
                   ? operand
                   : object_complex(in->arena, (ComplexNumber){-z.real, -z.imag});
    }
    if (!acts_as_number(in, operand))
        return interpreter_fail(in, "%s does not apply to %s", operators[operation].symbol,
                                object_describe(in, operand));
    if (operation == OPERATOR_INVERT)
        return checked_int(in, dim_sub(dim_of(-1), object_as_dim(in, operand, "the operand of ~")));
    return arithmetic(in, OPERATOR_MUL, object_int(operation == OPERATOR_PLUS ? 1 : -1), operand);
}
