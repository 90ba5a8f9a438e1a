/* Python's built-in functions. Those that give iterators there give lists here. */
#include "lang/complex.h"
#include "lang/tensors/box.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Marks the rows that are types; their tag is the kind of their instances. */
static const char python_type;

/* ---- Sequences ---- */

static Object range(Arguments *a)
{
    bool has_start = arg_given(a, "stop");
    const char *what = "the end of a range";
    int64_t start = has_start ? arg_int(a, "start") : 0, step = arg_int(a, "step");
    int64_t stop = object_as_int(a->in, arg(a, has_start ? "stop" : "start"), what);
    if (step == 0)
        return refuse(a, "a step cannot be 0");
    Object numbers = object_list(a->in, 0, NULL);
    for (int64_t i = start; (step > 0 ? i < stop : i > stop) && !refused(a);) {
        sequence_push(a->in, numbers.sequence, object_int(i));
        if (__builtin_add_overflow(i, step, &i))
            break;
    }
    return numbers;
}

static Object len(Arguments *a)
{
    return length_of(a->in, arg(a, "object"));
}

static const Sequence *iterable(Arguments *a)
{
    return items_of(a->in, arg(a, "iterable"));
}

static Object sequence(Arguments *a)
{
    const Sequence *items = iterable(a);
    return object_sequence(a->in, (ObjectKind)a->row->tag, items->count, items->items);
}

static Object dict(Arguments *a)
{
    Object result = object_dict(a->in);
    for (int i = 0; i < a->count; i++) {
        Object source = a->values[i];
        const Sequence *items = items_of(a->in, source);
        for (int j = 0; j < items->count && !refused(a); j++) {
            Object item = items->items[j];
            if (source.kind == OBJECT_DICT)
                dict_put(a->in, result.dict, item, source.dict->values.items[j]);
            else if (object_is_sequence(item) && item.sequence->count == 2)
                dict_put(a->in, result.dict, item.sequence->items[0], item.sequence->items[1]);
            else
                object_refuse(a->in, item, "each item of a dict", "a key and a value");
        }
    }
    return result;
}

static Object reversed(Arguments *a)
{
    const Sequence *items = iterable(a);
    Object result = object_list(a->in, 0, NULL);
    for (int i = items->count - 1; i >= 0; i--)
        sequence_push(a->in, result.sequence, items->items[i]);
    return result;
}

static Object enumerate(Arguments *a)
{
    const Sequence *items = iterable(a);
    Object result = object_list(a->in, 0, NULL);
    for (int i = 0; i < items->count && !refused(a); i++) {
        Object number = apply_binary(a->in, OPERATOR_ADD, arg(a, "start"), object_int(i));
        sequence_push(a->in, result.sequence,
                      object_tuple(a->in, OBJECTS(number, items->items[i])));
    }
    return result;
}

static Object zip(Arguments *a)
{
    Sequence given = arg_items(a, "iterables");
    const Sequence **columns = NEW_ARRAY(a->arena, const Sequence *, given.count);
    int count = given.count ? MAX_ITEMS : 0;
    for (int j = 0; j < given.count; j++) {
        columns[j] = items_of(a->in, given.items[j]);
        count = (int)min_i64(count, columns[j]->count);
        if (columns[j]->count != columns[0]->count && arg_bool(a, "strict"))
            refuse(a, "zip gets %d items and %d items", columns[0]->count, columns[j]->count);
    }
    Object rows = object_list(a->in, 0, NULL);
    for (int i = 0; i < count && !refused(a); i++) {
        Object row = object_tuple(a->in, given.count, NULL);
        for (int j = 0; j < given.count; j++)
            row.sequence->items[j] = columns[j]->items[i];
        sequence_push(a->in, rows.sequence, row);
    }
    return rows;
}

static Object slice(Arguments *a)
{
    Sequence given = arg_items(a, "bounds");
    if (given.count < 1 || given.count > 3)
        return refuse(a, "slice takes a stop, or a start, a stop and perhaps a step");
    Object bounds[3] = {0};
    for (int i = 0; i < given.count; i++)
        bounds[given.count == 1 ? 1 : i] = given.items[i];
    return object_sequence(a->in, OBJECT_SLICE, COUNT_OF(bounds), bounds);
}

/* ---- Folds ---- */

static Object sum(Arguments *a)
{
    const Sequence *items = iterable(a);
    Object total = arg(a, "start");
    for (int i = 0; i < items->count && spend(a->in, 1); i++)
        total = apply_binary(a->in, OPERATOR_ADD, total, items->items[i]);
    return total;
}

/* The tag is the truth that settles the answer. */
static Object any_or_all(Arguments *a)
{
    const Sequence *items = iterable(a);
    for (int i = 0; i < items->count && spend(a->in, 1); i++)
        if (is_true(a->in, items->items[i]) == a->row->tag)
            return object_bool(a->row->tag);
    return object_bool(!a->row->tag);
}

/* The tag is the comparison by which an item beats the best so far. */
static Object extreme(Arguments *a)
{
    Sequence given = arg_items(a, "items");
    const Sequence *items = given.count == 1 ? items_of(a->in, given.items[0]) : &given;
    if (!items->count)
        return refuse(a, "%s needs at least one item", a->name);
    bool has_key = arg_given(a, "key"), is_min = a->row->tag == OPERATOR_LESS;
    Object best = NONE, best_key = NONE;
    for (int i = 0; i < items->count && spend(a->in, 1); i++) {
        Object item = items->items[i];
        Object key = has_key ? interpreter_call(a->in, arg(a, "key"), 1, &item) : item;
        if (!has_key && item.kind == OBJECT_INT && best.kind == OBJECT_INT) {
            best = best_key =
                checked_int(a->in, (is_min ? dim_min : dim_max)(best.integer, item.integer));
        } else if (i == 0 ||
                   is_true(a->in, apply_comparison(a->in, (Operator)a->row->tag, key, best_key))) {
            best = item;
            best_key = key;
        }
    }
    return best;
}

/* ---- Numbers ---- */

static Object absolute(Arguments *a)
{
    Object x = arg(a, "x");
    if (x.kind == OBJECT_TENSOR)
        return is_symbolic(a->in, x) ? symbolic_apply(a->in, SCALAR_ABS, 1, &x)
                                     : call_row(a->in, TENSOR_SPACE, "__abs__", 1, &x);
    if (x.kind == OBJECT_FLOAT)
        return object_float(fabs(x.real));
    if (object_is_complex(x)) {
        ComplexNumber z = object_as_complex(a->in, x, "x");
        return object_float(hypot(z.real, z.imag));
    }
    Dim dim = arg_dim(a, "x");
    return checked_int(a->in, dim_max(dim, dim_sub(dim_of(0), dim)));
}

static Object power(Arguments *a)
{
    return apply_binary(a->in, OPERATOR_POW, arg(a, "base"), arg(a, "exp"));
}

static Object divmod(Arguments *a)
{
    Object quotient = apply_binary(a->in, OPERATOR_FLOOR_DIV, arg(a, "x"), arg(a, "y"));
    Object rest = apply_binary(a->in, OPERATOR_MOD, arg(a, "x"), arg(a, "y"));
    return object_tuple(a->in, OBJECTS(quotient, rest));
}

static Object number_in_string(Arguments *a, const char *text, ObjectKind kind)
{
    char *end;
    double real = strtod(text, &end);
    bool is_read = end > text && !end[strspn(end, " ")];
    if (!is_read || (kind == OBJECT_INT && text[strspn(text, " +-0123456789")]))
        return refuse(a, "'%s' cannot be read as %s", text,
                      kind == OBJECT_INT ? "an int" : "a float");
    bool is_exact = kind == OBJECT_INT && fabs(real) < 0x1p63;
    return is_exact             ? object_int(strtoll(text, NULL, 10))
           : kind == OBJECT_INT ? int_of_real(a->in, real)
                                : object_float(real);
}

static Object to_int(Arguments *a)
{
    Object x = arg(a, "x");
    if (x.kind == OBJECT_STRING)
        return number_in_string(a, x.string, OBJECT_INT);
    if (x.kind == OBJECT_TENSOR && is_symbolic(a->in, x))
        return refuse(a, "a float that depends on a free dimension cannot become an int; divide "
                         "with //, as in x.shape[0] // n");
    return x.kind == OBJECT_INT ? x : int_of_real(a->in, trunc(arg_real(a, "x")));
}

static Object to_float(Arguments *a)
{
    Object x = arg(a, "x");
    if (x.kind == OBJECT_STRING)
        return number_in_string(a, x.string, OBJECT_FLOAT);
    return is_symbolic(a->in, x) ? apply_binary(a->in, OPERATOR_MUL, x, object_float(1))
                                 : object_float(arg_real(a, "x"));
}

static Object to_bool(Arguments *a)
{
    return object_bool(is_true(a->in, arg(a, "x")));
}

static Object to_string(Arguments *a)
{
    return string_of(a->in, arg(a, "x"));
}

/* Halves go to the even neighbour. printf rounds the exact decimal value, as Python does. */
static Object round_number(Arguments *a)
{
    enum { MOST_DIGITS = 308 };
    Object number = arg(a, "number");
    int64_t digits = arg_given(a, "ndigits") ? arg_int(a, "ndigits") : 0;
    if (number.kind == OBJECT_INT && digits >= 0)
        return number;
    double real = arg_real(a, "number"), unit = pow(10, fmin(-(double)digits, MOST_DIGITS));
    if (digits <= 0)
        real = nearbyint(real / unit) * unit;
    else
        real = strtod(text_format(a->arena, "%.*f", (int)min_i64(digits, MOST_DIGITS), real), NULL);
    return arg_given(a, "ndigits") && number.kind == OBJECT_FLOAT ? object_float(real)
                                                                  : int_of_real(a->in, real);
}

/* ---- Reflection ---- */

static bool is_instance(Arguments *a, Object object, Object class)
{
    if (class.kind == OBJECT_NAMESPACE && text_equal(class.space, MODULE_SPACE))
        return object.kind == OBJECT_MODULE;
    const char *name = class.kind == OBJECT_FUNCTION ? class.function->name : "";
    if (text_equal(name, "Tensor") ||
        (class.kind == OBJECT_NAMESPACE && text_equal(class.space, TENSOR_SPACE)))
        return object.kind == OBJECT_TENSOR && !is_symbolic(a->in, object);
    if (class.kind != OBJECT_FUNCTION || class.function->kind == FUNCTION_BODY) {
        object_refuse(a->in, class, "the second argument of isinstance", "a class");
        return false;
    }
    if (instance_class_name(object))
        return instance_is_a(a->in, object, class.function);
    const Native *row = class.function->row;
    if (object.kind == OBJECT_MODULE)
        return object.module->section == class.function->section &&
               object.module->made_with.row == row;
    if (object.kind == OBJECT_TENSOR)
        return text_equal(name, "Parameter") && object.box->kind == SLOT_PARAMETER;
    bool is_type = row && row->data == &python_type;
    return is_type &&
           (row->tag == (int)object.kind || (row->tag == OBJECT_INT && object.kind == OBJECT_BOOL));
}

static Object isinstance(Arguments *a)
{
    Object classes = arg(a, "classes");
    if (classes.kind != OBJECT_TUPLE)
        classes = object_tuple(a->in, 1, &classes);
    LIST_EACH (class, classes.sequence)
        if (spend(a->in, 1) && is_instance(a, arg(a, "object"), *class))
            return object_bool(true);
    return object_bool(false);
}

static Object hasattr(Arguments *a)
{
    Object found;
    return object_bool(attribute_find(a->in, arg(a, "object"), arg_string(a, "name"), &found));
}

static Object getattr(Arguments *a)
{
    Sequence fallback = arg_items(a, "default");
    if (fallback.count && !hasattr(a).boolean)
        return fallback.items[0];
    return attribute_get(a->in, arg(a, "object"), arg_string(a, "name"));
}

static const Native rows[] = {
    {"range(start, stop=None, step=1)", range},
    {"len(object)", len},
    {"list(iterable=())", sequence, OBJECT_LIST, &python_type},
    {"tuple(iterable=())", sequence, OBJECT_TUPLE, &python_type},
    {"dict(iterable=(), **items)", dict, OBJECT_DICT, &python_type},
    {"reversed(iterable)", reversed},
    {"enumerate(iterable, start=0)", enumerate},
    {"zip(*iterables, strict=False)", zip},
    {"slice(*bounds)", slice, OBJECT_SLICE, &python_type},
    {"sum(iterable, start=0)", sum},
    {"any(iterable)", any_or_all, true},
    {"all(iterable)", any_or_all, false},
    {"min(*items, key=None)", extreme, OPERATOR_LESS},
    {"max(*items, key=None)", extreme, OPERATOR_GREATER},
    {"abs(x)", absolute},
    {"pow(base, exp)", power},
    {"divmod(x, y)", divmod},
    {"int(x=0)", to_int, OBJECT_INT, &python_type},
    {"float(x=0)", to_float, OBJECT_FLOAT, &python_type},
    {"bool(x=False)", to_bool, OBJECT_BOOL, &python_type},
    {"str(x='')", to_string, OBJECT_STRING, &python_type},
    {"round(number, ndigits=None)", round_number},
    {"isinstance(object, classes)", isinstance},
    {"hasattr(object, name)", hasattr},
    {"getattr(object, name, *default)", getattr},
    {0},
};

void register_builtins(Interpreter *in)
{
    interpreter_register(in, "builtins", rows, NULL);
}
