/* Python's comparisons and truth. What depends on a tensor or a free dimension is known only when
 * the graph runs, so it can be a tensor but never a condition. */
#include "lang/complex.h"
#include "lang/machine.h"

#include <string.h>

typedef enum { ORDER_LESS, ORDER_EQUAL, ORDER_GREATER, ORDER_NONE } Order;

static bool refuse_condition(Interpreter *in, const char *cause)
{
    interpreter_fail(in,
                     "a condition is decided while the graph is built, so it cannot depend on %s; "
                     "use torch.where or torch.cond",
                     cause);
    return false;
}

bool is_true(Interpreter *in, Object object)
{
    if (object.kind == OBJECT_INT)
        object = apply_comparison(in, OPERATOR_NOT_EQUAL, object, object_int(0));
    switch (object.kind) {
    case OBJECT_NONE:
        return false;
    case OBJECT_BOOL:
        return object.boolean;
    case OBJECT_FLOAT:
        return object.real != 0;
    case OBJECT_STRING:
        return object.string[0];
    case OBJECT_TUPLE:
    case OBJECT_LIST:
        return object.sequence->count;
    case OBJECT_DICT:
        return object.dict->keys.count;
    case OBJECT_TENSOR:
        return refuse_condition(in,
                                is_symbolic(in, object) ? "a free dimension" : "a tensor's values");
    case OBJECT_MODULE:
        return !native_in_table(in, object.module->methods, "__len__") ||
               is_true(in, length_of(in, object));
    default:
        return !object_is_complex(object) || !complex_equal(in, object, object_int(0));
    }
}

/* ---- Identity and equality ---- */

static bool is_same(Object a, Object b)
{
    if (a.kind != b.kind)
        return false;
    switch (a.kind) {
    case OBJECT_NONE:
    case OBJECT_ELLIPSIS:
        return true;
    case OBJECT_BOOL:
        return a.boolean == b.boolean;
    case OBJECT_INT:
        return dim_equal(a.integer, b.integer);
    case OBJECT_FLOAT:
        return a.real == b.real;
    case OBJECT_STRING:
        return text_equal(a.string, b.string);
    case OBJECT_NAMESPACE:
        return text_equal(a.space, b.space);
    case OBJECT_DTYPE:
        return a.dtype == b.dtype;
    case OBJECT_FUNCTION:
        return a.function == b.function || (a.function->row && a.function->row == b.function->row &&
                                            is_same(a.function->receiver, b.function->receiver));
    case OBJECT_OPAQUE:
        return a.opaque == b.opaque;
    default:
        /* The other kinds are each one pointer, in the same place. */
        return a.sequence == b.sequence;
    }
}

bool objects_equal(Interpreter *in, Object a, Object b)
{
    if (!descend(in))
        return false;
    bool equal = is_same(a, b) || is_true(in, apply_comparison(in, OPERATOR_EQUAL, a, b));
    ascend(in);
    return equal;
}

static bool dicts_equal(Interpreter *in, const Dict *a, const Dict *b)
{
    bool equal = a->keys.count == b->keys.count;
    for (int i = 0; equal && i < a->keys.count; i++) {
        const Object *other = dict_get(in, b, a->keys.items[i]);
        equal = other && objects_equal(in, a->values.items[i], *other);
    }
    return equal;
}

static bool contains(Interpreter *in, Object container, Object item)
{
    if (container.kind == OBJECT_DICT)
        return dict_get(in, container.dict, item);
    if (container.kind == OBJECT_STRING) {
        spend(in, (int64_t)strlen(container.string) / BYTES_PER_STEP);
        return strstr(container.string, object_as_string(in, item, "what is sought in a string"));
    }
    const Sequence *items = items_of(in, container);
    for (int i = 0; i < items->count; i++)
        if (objects_equal(in, items->items[i], item))
            return true;
    return false;
}

/* ---- Order ---- */

static Object verdict(Operator operation, Order order)
{
    static const bool holds[][ORDER_NONE + 1] = {
        [OPERATOR_EQUAL] = {[ORDER_EQUAL] = true},
        [OPERATOR_NOT_EQUAL] = {[ORDER_LESS] = true, [ORDER_GREATER] = true, [ORDER_NONE] = true},
        [OPERATOR_LESS] = {[ORDER_LESS] = true},
        [OPERATOR_LESS_EQUAL] = {[ORDER_LESS] = true, [ORDER_EQUAL] = true},
        [OPERATOR_GREATER] = {[ORDER_GREATER] = true},
        [OPERATOR_GREATER_EQUAL] = {[ORDER_GREATER] = true, [ORDER_EQUAL] = true},
    };
    return object_bool(holds[operation][order]);
}

static Order order_of(double a, double b)
{
    return a < b ? ORDER_LESS : a > b ? ORDER_GREATER : a == b ? ORDER_EQUAL : ORDER_NONE;
}

static Object compare_when_run(Interpreter *in, Operator operation, Object a, Object b)
{
    static const Scalar functions[] = {
        [OPERATOR_EQUAL] = SCALAR_EQUAL,  [OPERATOR_NOT_EQUAL] = SCALAR_NOT_EQUAL,
        [OPERATOR_LESS] = SCALAR_LESS,    [OPERATOR_LESS_EQUAL] = SCALAR_LESS_EQUAL,
        [OPERATOR_GREATER] = SCALAR_LESS, [OPERATOR_GREATER_EQUAL] = SCALAR_LESS_EQUAL};
    bool swaps = operation == OPERATOR_GREATER || operation == OPERATOR_GREATER_EQUAL;
    return symbolic_apply(in, functions[operation], OBJECTS(swaps ? b : a, swaps ? a : b));
}

/* A plain answer if every order that the sizes allow gives the same one. */
static Object compare_ints(Interpreter *in, Operator operation, Object left, Object right)
{
    Dim a = left.integer, b = right.integer;
    if (dim_is_known(a) && dim_is_known(b))
        return verdict(operation,
                       order_of((a.constant > b.constant) - (a.constant < b.constant), 0));
    bool is_possible[] = {
        [ORDER_LESS] = !dim_at_most(b, a),
        [ORDER_EQUAL] =
            !dim_at_most(dim_add(a, dim_of(1)), b) && !dim_at_most(dim_add(b, dim_of(1)), a),
        [ORDER_GREATER] = !dim_at_most(a, b),
    };
    bool may_be[2] = {false, false};
    for (Order order = ORDER_LESS; order <= ORDER_GREATER; order++)
        may_be[verdict(operation, order).boolean] |= is_possible[order];
    return may_be[false] && may_be[true] ? compare_when_run(in, operation, left, right)
                                         : object_bool(may_be[true]);
}

static Object compare_sequences(Interpreter *in, Operator operation, const Sequence *a,
                                const Sequence *b)
{
    bool is_equality = operation == OPERATOR_EQUAL || operation == OPERATOR_NOT_EQUAL;
    if (is_equality && a->count != b->count)
        return verdict(operation, ORDER_NONE);
    int i = 0;
    while (i < a->count && i < b->count && objects_equal(in, a->items[i], b->items[i]))
        i++;
    if (i == a->count || i == b->count)
        return verdict(operation, order_of(a->count, b->count));
    if (is_equality || failed(in->error))
        return verdict(operation, ORDER_NONE);
    return apply_comparison(in, operation, a->items[i], b->items[i]);
}

static Object compare_numbers(Interpreter *in, Operator operation, Object a, Object b)
{
    if (a.kind == OBJECT_INT && b.kind == OBJECT_INT)
        return compare_ints(in, operation, a, b);
    if ((a.kind == OBJECT_TENSOR && !is_symbolic(in, a)) ||
        (b.kind == OBJECT_TENSOR && !is_symbolic(in, b)))
        return call_row(in, TENSOR_SPACE, operators[operation].method, OBJECTS(a, b));
    if (is_symbolic(in, a) || is_symbolic(in, b))
        return compare_when_run(in, operation, a, b);
    bool is_equality = operation == OPERATOR_EQUAL || operation == OPERATOR_NOT_EQUAL;
    if (is_equality && (object_is_complex(a) || object_is_complex(b)))
        return verdict(operation, complex_equal(in, a, b) ? ORDER_EQUAL : ORDER_NONE);
    return verdict(operation, order_of(object_as_real(in, a, "an operand"),
                                       object_as_real(in, b, "an operand")));
}

Object apply_comparison(Interpreter *in, Operator operation, Object left, Object right)
{
    if (operation == OPERATOR_IS || operation == OPERATOR_IS_NOT)
        return object_bool(is_same(left, right) == (operation == OPERATOR_IS));
    if (operation == OPERATOR_IN || operation == OPERATOR_NOT_IN)
        return object_bool(contains(in, right, left) == (operation == OPERATOR_IN));
    if ((object_is_number(left) || object_is_complex(left) || left.kind == OBJECT_TENSOR) &&
        (object_is_number(right) || object_is_complex(right) || right.kind == OBJECT_TENSOR))
        return compare_numbers(in, operation, left, right);
    if (left.kind == right.kind && object_is_sequence(left))
        return compare_sequences(in, operation, left.sequence, right.sequence);
    if (left.kind == right.kind && left.kind == OBJECT_STRING)
        return verdict(operation, order_of((double)strcmp(left.string, right.string), 0));
    if (operation != OPERATOR_EQUAL && operation != OPERATOR_NOT_EQUAL)
        return interpreter_fail(in, "%s cannot compare %s with %s", operators[operation].symbol,
                                object_describe(in, left), object_describe(in, right));
    bool are_dicts = left.kind == OBJECT_DICT && right.kind == OBJECT_DICT;
    bool equal = are_dicts ? dicts_equal(in, left.dict, right.dict) : is_same(left, right);
    return verdict(operation, equal ? ORDER_EQUAL : ORDER_NONE);
}
