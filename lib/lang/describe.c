/* Shows objects as text. */
#include "lang/complex.h"
#include "lang/tensors/box.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_QUOTATION = 60, DOUBLE_DIGITS = 17 };

/* So that the lexer reads it back: configs are written with these. */
static void print_string(Text *text, const char *string)
{
    char quote = strchr(string, '\'') && !strchr(string, '"') ? '"' : '\'';
    text_append_bytes(text, &quote, 1);
    for (const char *at = string; *at; at++) {
        if (*at == quote || *at == '\\' || *at == '\n')
            text_append_bytes(text, "\\", 1);
        text_append_bytes(text, *at == '\n' ? "n" : at, 1);
    }
    text_append_bytes(text, &quote, 1);
}

/* The fewest digits that read back as the same number, laid out as Python does it. */
static void print_float(Text *text, double real)
{
    if (!isfinite(real)) {
        text_append(text, "%s", isnan(real) ? "nan" : real < 0 ? "-inf" : "inf");
        return;
    }
    char shortest[32];
    int decimals = -1;
    do
        snprintf(shortest, sizeof shortest, "%.*e", ++decimals, real);
    while (decimals < DOUBLE_DIGITS - 1 && strtod(shortest, NULL) != real);
    long exponent = strtol(shortest + strcspn(shortest, "e") + 1, NULL, 10);
    if (exponent < -4 || exponent >= DOUBLE_DIGITS - 1)
        text_append(text, "%s", shortest);
    else
        text_append(text, "%.*f", (int)max_i64(decimals - exponent, 1), real);
}

static void print(Interpreter *in, Text *text, Object object);

static void print_items(Interpreter *in, Text *text, const char *brackets, const Sequence *keys,
                        const Sequence *items)
{
    text_append(text, "%c", brackets[0]);
    for (int i = 0; i < items->count && !failed(in->error); i++) {
        text_append(text, "%s", i ? ", " : "");
        if (keys) {
            print(in, text, keys->items[i]);
            text_append(text, ": ");
        }
        print(in, text, items->items[i]);
    }
    text_append(text, "%s%c", items->count == 1 && brackets[0] == '(' ? "," : "", brackets[1]);
}

static void print(Interpreter *in, Text *text, Object object)
{
    if (!descend(in))
        return;
    switch (object.kind) {
    case OBJECT_NONE:
        text_append(text, "None");
        break;
    case OBJECT_BOOL:
        text_append(text, "%s", object.boolean ? "True" : "False");
        break;
    case OBJECT_INT:
        dim_print(text, object.integer);
        break;
    case OBJECT_FLOAT:
        print_float(text, object.real);
        break;
    case OBJECT_STRING:
        spend(in, (int64_t)strlen(object.string) / BYTES_PER_STEP);
        print_string(text, object.string);
        break;
    case OBJECT_TUPLE:
    case OBJECT_LIST:
        print_items(in, text, object.kind == OBJECT_TUPLE ? "()" : "[]", NULL, object.sequence);
        break;
    case OBJECT_DICT:
        print_items(in, text, "{}", &object.dict->keys, &object.dict->values);
        break;
    case OBJECT_SLICE:
        text_append(text, "slice");
        print_items(in, text, "()", NULL, object.sequence);
        break;
    case OBJECT_ELLIPSIS:
        text_append(text, "...");
        break;
    case OBJECT_DTYPE:
        text_append(text, "torch.%s", dtype_names[object.dtype]);
        break;
    case OBJECT_TENSOR:
        text_append(text, "%s", type_text(in->arena, &box_read(in, object.box)->type));
        break;
    case OBJECT_MODULE:
        text_append(text, "%s", object.module->class_name);
        break;
    case OBJECT_FUNCTION:
        text_append(text, "%s", object.function->name);
        break;
    case OBJECT_NAMESPACE:
        text_append(text, "%s", object.space);
        break;
    case OBJECT_OPAQUE:
        text_append(text, "%s",
                    object_is_complex(object)
                        ? complex_repr(in, object_as_complex(in, object, "it"))
                        : object.opaque_class->description);
        break;
    }
    ascend(in);
}

const char *object_repr(Interpreter *in, Object object)
{
    Text text = {.arena = in->arena};
    print(in, &text, object);
    return text_string(&text);
}

bool is_class(Object object)
{
    if (object.kind != OBJECT_FUNCTION)
        return false;
    const Function *function = object.function;
    return function->kind == FUNCTION_CLASS ||
           (function->row && function->name[0] >= 'A' && function->name[0] <= 'Z');
}

const char *object_describe(Interpreter *in, Object object)
{
    static const char *const introductions[OBJECT_OPAQUE + 1] = {
        [OBJECT_INT] = "the int ",           [OBJECT_FLOAT] = "the float ",
        [OBJECT_STRING] = "the string ",     [OBJECT_TUPLE] = "the tuple ",
        [OBJECT_LIST] = "the list ",         [OBJECT_DICT] = "the dict ",
        [OBJECT_TENSOR] = "a tensor ",       [OBJECT_MODULE] = "the module ",
        [OBJECT_FUNCTION] = "the function ", [OBJECT_NAMESPACE] = "the namespace ",
    };
    const char *introduction = introductions[object.kind] ? introductions[object.kind] : "";
    if (object.kind == OBJECT_INT && !dim_is_known(object.integer))
        introduction = "the free dimension ";
    const char *repr = object_repr(in, object);
    if (is_class(object))
        return text_format(in->arena, "the class %s; write %s(...) to make one", repr, repr);
    return text_format(in->arena, "%s%.*s%s", introduction, LONGEST_QUOTATION, repr,
                       strlen(repr) > LONGEST_QUOTATION ? "..." : "");
}

Object string_of(Interpreter *in, Object object)
{
    if (object.kind == OBJECT_TENSOR || is_symbolic(in, object))
        object_refuse(in, object, "what goes into a string", "known while the graph is built");
    if (object.kind == OBJECT_STRING)
        return object;
    Text text = {.arena = in->arena};
    print(in, &text, object);
    return object_text(in, &text, NULL);
}
