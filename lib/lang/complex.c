/* Complex numbers in the language: their arithmetic, text and attributes. */
#include "lang/complex.h"

#include "lang/machine.h"

#include <complex.h>
#include <math.h>
#include <string.h>

static const OpaqueClass complex_class = {"a complex number"};

Object object_complex(Arena *arena, ComplexNumber number)
{
    return object_opaque(&complex_class, arena_copy(arena, &number, sizeof number));
}

bool object_is_complex(Object object)
{
    return object.kind == OBJECT_OPAQUE && object.opaque_class == &complex_class;
}

ComplexNumber object_as_complex(Interpreter *in, Object object, const char *what)
{
    return object_is_complex(object) ? *(const ComplexNumber *)object.opaque
                                     : (ComplexNumber){object_as_real(in, object, what)};
}

static const char *part_text(Interpreter *in, double part)
{
    const char *text = object_repr(in, object_float(part));
    size_t length = strlen(text);
    bool is_whole = length > 2 && text_equal(text + length - 2, ".0");
    return text_format(in->arena, "%.*s", (int)(is_whole ? length - 2 : length), text);
}

const char *complex_repr(Interpreter *in, ComplexNumber number)
{
    const char *imag = part_text(in, number.imag);
    if (number.real == 0 && !signbit(number.real))
        return text_format(in->arena, "%sj", imag);
    return text_format(in->arena, "(%s%s%sj)", part_text(in, number.real), *imag == '-' ? "" : "+",
                       imag);
}

static double complex operand(Interpreter *in, Object object)
{
    union {
        ComplexNumber parts;
        double complex whole;
    } number = {object_as_complex(in, object, "an operand")};
    return number.whole;
}

bool complex_equal(Interpreter *in, Object left, Object right)
{
    return operand(in, left) == operand(in, right);
}

/* Like Python it multiplies for a small whole exponent, so that 1j ** 2 is exact. */
static double complex raised(double complex base, double complex exponent)
{
    double times = fabs(creal(exponent));
    if (cimag(exponent) != 0 || times != floor(times) || times > 100)
        return cpow(base, exponent);
    double complex result = 1;
    for (int i = 0; i < (int)times; i++)
        result *= base;
    return creal(exponent) < 0 ? 1 / result : result;
}

Object complex_arithmetic(Interpreter *in, Operator operation, Object left, Object right)
{
    double complex a = operand(in, left), b = operand(in, right), y;
    if ((operation == OPERATOR_DIV && b == 0) ||
        (operation == OPERATOR_POW && a == 0 && creal(b) < 0))
        return interpreter_fail(in, "this divides by zero");
    if (operation == OPERATOR_ADD || operation == OPERATOR_SUB)
        y = operation == OPERATOR_ADD ? a + b : a - b;
    else if (operation == OPERATOR_MUL || operation == OPERATOR_DIV)
        y = operation == OPERATOR_MUL ? a * b : a / b;
    else if (operation == OPERATOR_POW)
        y = raised(a, b);
    else
        return interpreter_fail(in, "%s does not apply to complex numbers",
                                operators[operation].symbol);
    return object_complex(in->arena, (ComplexNumber){creal(y), cimag(y)});
}

static Object new_complex(Arguments *a)
{
    return object_complex(a->arena, (ComplexNumber){arg_real(a, "real"), arg_real(a, "imag")});
}

static Object part(Arguments *a)
{
    ComplexNumber number = object_as_complex(a->in, a->values[0], "the number");
    return object_float(a->row->tag ? number.imag : number.real);
}

static Object conjugate(Arguments *a)
{
    ComplexNumber number = object_as_complex(a->in, a->values[0], "the number");
    return object_complex(a->arena, (ComplexNumber){number.real, -number.imag});
}

void register_complex_numbers(Interpreter *in)
{
    static const Native functions[] = {{"complex(real=0, imag=0)", new_complex}, {0}};
    static const Native methods[] = {
        {"real", part}, {"imag", part, 1}, {"conjugate(self)", conjugate}, {0}};
    interpreter_register(in, "builtins", functions, NULL);
    interpreter_register(in, "complex", methods, NULL);
}
