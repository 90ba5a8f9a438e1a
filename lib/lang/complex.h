/* Python's complex numbers, which the language holds as opaque objects. */
#pragma once

#include "lang/syntax.h"

typedef struct {
    double real, imag;
} ComplexNumber;

Object object_complex(Arena *arena, ComplexNumber number);
bool object_is_complex(Object object);
/* Takes any number. */
ComplexNumber object_as_complex(Interpreter *in, Object object, const char *what);
bool complex_equal(Interpreter *in, Object left, Object right);
/* As Python's repr. */
const char *complex_repr(Interpreter *in, ComplexNumber number);
/* + - * / or ** between two numbers. */
Object complex_arithmetic(Interpreter *in, Operator operation, Object left, Object right);

/* complex(), and the attributes of what it makes. */
void register_complex_numbers(Interpreter *in);
