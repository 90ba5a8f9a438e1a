/* Hands a native callback its arguments. */
#include "lang/machine.h"

Object arg(Arguments *a, const char *name)
{
    for (int i = 0; i < a->count; i++)
        if (text_equal(a->names[i], name))
            return a->values[i];
    if (a->self && text_equal(name, "training"))
        return object_bool(module_is_training(a->in, a->self));
    return a->self ? module_get(a->self, name) : NONE;
}

/* How messages name an argument. */
static const char *title(Arguments *a, const char *name)
{
    spend(a->in, 2);
    bool is_operator = text_starts_with(a->name, "__");
    return is_operator ? "an operand" : text_format(a->arena, "'%s' of %s", name, a->name);
}

/* The arguments `in, object, what` of object_as_int and its kin. */
#define ARGUMENT(a, name) (a)->in, arg(a, name), title(a, name)

bool arg_given(Arguments *a, const char *name)
{
    return arg(a, name).kind != OBJECT_NONE;
}

bool arg_bool(Arguments *a, const char *name)
{
    return arg_given(a, name) && object_as_bool(ARGUMENT(a, name));
}

int64_t arg_int(Arguments *a, const char *name)
{
    return object_as_int(ARGUMENT(a, name));
}

int64_t arg_int_from(Arguments *a, const char *name, int64_t least)
{
    int64_t number = arg_int(a, name);
    if (number < least)
        refuse(a, "%s must be at least %lld, not %lld", title(a, name), (long long)least,
               (long long)number);
    return refused(a) ? least : number;
}

Dim arg_dim(Arguments *a, const char *name)
{
    return object_as_dim(ARGUMENT(a, name));
}

double arg_real(Arguments *a, const char *name)
{
    return object_as_real(ARGUMENT(a, name));
}

const char *arg_string(Arguments *a, const char *name)
{
    return object_as_string(ARGUMENT(a, name));
}

const char *arg_path(Arguments *a, const char *name)
{
    const char *path = object_as_path(ARGUMENT(a, name));
    LIST_PUSH(a->arena, &a->paths, path);
    return path;
}

int arg_choice(Arguments *a, const char *name, const char *const *choices)
{
    return object_as_choice(ARGUMENT(a, name), choices);
}

DType arg_dtype(Arguments *a, const char *name, DType fallback)
{
    Object dtype = arg(a, name);
    if (dtype.kind != OBJECT_DTYPE && dtype.kind != OBJECT_NONE)
        object_refuse(ARGUMENT(a, name), "a dtype such as torch.float32");
    return dtype.kind == OBJECT_DTYPE ? dtype.dtype : fallback;
}

Sequence arg_items(Arguments *a, const char *name)
{
    return object_as_items(ARGUMENT(a, name));
}

/* The items of 3, (3, 4) or ((3, 4),): at most MAX_RANK. */
static Sequence per_axis(Arguments *a, const char *name)
{
    Object given = arg(a, name);
    if (!object_is_sequence(given))
        return *object_tuple(a->in, 1, &given).sequence;
    if (given.sequence->count == 1 && object_is_sequence(given.sequence->items[0]))
        given = given.sequence->items[0];
    if (given.sequence->count <= MAX_RANK)
        return *given.sequence;
    refuse(a, "%s has %d items, but a tensor has at most %d dimensions", title(a, name),
           given.sequence->count, MAX_RANK);
    return (Sequence){0};
}

Ints arg_ints(Arguments *a, const char *name, int count)
{
    if (!count && !arg_given(a, name))
        return (Ints){0};
    Sequence given = per_axis(a, name);
    if (count && given.count != count && given.count != 1)
        object_refuse(ARGUMENT(a, name), text_format(a->arena, "an int or %d of them", count));
    Ints ints = {count ? count : given.count};
    for (int i = 0; i < ints.count; i++) {
        int position = given.count == 1 ? 0 : i;
        ints.items[i] = position < given.count
                            ? object_as_int(a->in, given.items[position], title(a, name))
                            : 1;
    }
    return ints;
}

Shape arg_shape(Arguments *a, const char *name)
{
    Sequence given = per_axis(a, name);
    Shape shape = {given.count};
    for (int axis = 0; axis < given.count; axis++)
        shape.dims[axis] = object_as_dim(a->in, given.items[axis], title(a, name));
    return shape;
}

Value *arg_tensor(Arguments *a, const char *name)
{
    return object_as_tensor(ARGUMENT(a, name));
}

Value *arg_optional_tensor(Arguments *a, const char *name)
{
    return arg_given(a, name) ? arg_tensor(a, name) : NULL;
}

Value *arg_operand(Arguments *a, const char *name)
{
    return object_as_operand(ARGUMENT(a, name));
}

Value **arg_tensors(Arguments *a, const char *name, int *count)
{
    Sequence given = arg_items(a, name);
    if (!given.count)
        object_refuse(ARGUMENT(a, name), "at least one tensor");
    const char *what = text_format(a->arena, "each item of %s", title(a, name));
    *count = spend(a->in, given.count) ? given.count : 1;
    Value **values = NEW_ARRAY(a->arena, Value *, *count);
    for (int i = 0; i < *count; i++)
        values[i] = object_as_tensor(a->in, refused(a) ? NONE : given.items[i], what);
    return values;
}

Arguments call_copy(const Arguments *a)
{
    Arguments copy = *a;
    copy.values = arena_copy(a->arena, a->values, sizeof(Object) * (size_t)a->count);
    return copy;
}

Object give(Arguments *a, Value *value)
{
    return object_tensor(a->in, value);
}

Object refuse(Arguments *a, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail_with(a->in->error, ERROR_USAGE, a->g->place, format, arguments);
    va_end(arguments);
    return NONE;
}

bool refused(const Arguments *a)
{
    return failed(a->in->error);
}
