/* Reads objects as C values, and refuses those of the wrong kind. */
#include "lang/tensors/box.h"

#include "base/path.h"
#include "graph/complex.h"
#include "graph/ops.h"
#include "lang/complex.h"
#include "lang/compound.h"

void object_refuse(Interpreter *in, Object object, const char *what, const char *expected)
{
    const char *cure = !compound_of(object) ? ""
                       : object.opaque_class == &sparse_class
                           ? "; take its values() or to_dense()"
                           : "; take its values() or to_padded_tensor(0)";
    if (!failed(in->error))
        interpreter_fail(in, "%s must be %s, not %s%s", what, expected, object_describe(in, object),
                         cure);
}

static bool expect(Interpreter *in, Object object, ObjectKind kind, const char *what,
                   const char *expected)
{
    if (object.kind != kind)
        object_refuse(in, object, what, expected);
    return object.kind == kind;
}

bool object_as_bool(Interpreter *in, Object object, const char *what)
{
    if (object.kind == OBJECT_INT && (dim_is(object.integer, 0) || dim_is(object.integer, 1)))
        return object.integer.constant;
    return expect(in, object, OBJECT_BOOL, what, "True or False") && object.boolean;
}

Dim object_as_dim(Interpreter *in, Object object, const char *what)
{
    if (object.kind == OBJECT_BOOL)
        return dim_of(object.boolean);
    return expect(in, object, OBJECT_INT, what, "an int") ? object.integer : dim_of(1);
}

int64_t object_as_int(Interpreter *in, Object object, const char *what)
{
    Dim dim = object_as_dim(in, object, what);
    if (dim_is_known(dim))
        return dim.constant;
    object_refuse(in, object, what, "a fixed number");
    return 1;
}

double object_as_real(Interpreter *in, Object object, const char *what)
{
    if (object.kind == OBJECT_INT || object.kind == OBJECT_BOOL)
        return (double)object_as_int(in, object, what);
    bool is_computed = object.kind == OBJECT_TENSOR && box_is_number(in, object.box);
    if (is_computed)
        interpreter_fail(in, "%s must be a fixed number, but it depends on a free dimension", what);
    return expect(in, object, OBJECT_FLOAT, what, "a number") ? object.real : 1;
}

const char *object_as_string(Interpreter *in, Object object, const char *what)
{
    return expect(in, object, OBJECT_STRING, what, "a string") ? object.string : "";
}

const char *object_as_path(Interpreter *in, Object object, const char *what)
{
    if (!expect(in, object, OBJECT_STRING, what, "a path in quotes"))
        return "";
    bool is_as_typed = !object.folder || text_equal(object.string, "-");
    return is_as_typed ? object.string : path_join(in->arena, object.folder, object.string);
}

int object_as_choice(Interpreter *in, Object object, const char *what, const char *const *choices)
{
    Suggestion nearest = {.word = object.kind == OBJECT_STRING ? object.string : ""};
    int position = object.kind == OBJECT_STRING ? text_position(object.string, choices) : -1;
    if (position >= 0)
        return position;
    Text all = {.arena = in->arena};
    for (int i = 0; choices[i]; i++) {
        suggestion_offer(&nearest, choices[i]);
        text_append(&all, "%s'%s'", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    }
    interpreter_fail(in, "%s must be %s, not %s%s", what, text_string(&all),
                     object_describe(in, object), suggestion_hint(&nearest));
    return 0;
}

Sequence object_as_items(Interpreter *in, Object object, const char *what)
{
    if (object_is_sequence(object))
        return *object.sequence;
    object_refuse(in, object, what, "a list or a tuple");
    return (Sequence){0};
}

Value *object_as_tensor(Interpreter *in, Object object, const char *what)
{
    if (expect(in, object, OBJECT_TENSOR, what, "a tensor"))
        return box_read(in, object.box);
    return graph_fail(in->stage.g, "%s must be a tensor", what);
}

Value *object_as_operand(Interpreter *in, Object object, const char *what)
{
    Graph *g = in->stage.g;
    if (object.kind == OBJECT_FLOAT)
        return graph_scalar(g, object.real);
    if (object.kind == OBJECT_INT)
        return graph_size(g, object.integer);
    if (object_is_complex(object)) {
        ComplexNumber z = object_as_complex(in, object, what);
        return graph_complex_scalar(g, z.real, z.imag);
    }
    /* A bool has the lowest dtype, so it needs no weakness to take the other operand's. */
    if (object.kind == OBJECT_BOOL)
        return graph_full(g, (Shape){0}, DTYPE_BOOL, object.boolean);
    expect(in, object, OBJECT_TENSOR, what, "a tensor or a number");
    return object_as_tensor(in, object, what);
}

Module *object_as_module(Interpreter *in, Object object, const char *what)
{
    return expect(in, object, OBJECT_MODULE, what, "a module") ? object.module : NULL;
}

void *object_as_opaque(Interpreter *in, Object object, const char *what,
                       const OpaqueClass *opaque_class)
{
    if (object.kind == OBJECT_OPAQUE && object.opaque_class == opaque_class)
        return object.opaque;
    object_refuse(in, object, what, opaque_class->description);
    return NULL;
}
