/* Reads and bounds the arguments of transforms. */
#include "data/transforms/arguments.h"

#include <inttypes.h>
#include <math.h>

int arg_int_within(Arguments *a, const char *name, int least, int most)
{
    int64_t number = arg_int(a, name);
    if (number < least || number > most)
        refuse(a, "%s must be from %d to %d, not %" PRId64, name, least, most, number);
    return refused(a) ? least : (int)number;
}

void arg_finite(Arguments *a, const char *name, int count, double *numbers)
{
    Object given = arg(a, name);
    Sequence items = object_is_sequence(given) ? *given.sequence : (Sequence){&given, 1};
    if (items.count != count)
        refuse(a, "%s's %s must be %d numbers, not %s", a->name, name, count,
               object_describe(a->in, given));
    for (int i = 0; i < count; i++) {
        numbers[i] = refused(a) ? 1 : object_as_real(a->in, items.items[i], name);
        /* So that their sums and products are finite too, as doubles. */
        if (!isfinite((float)numbers[i]))
            refuse(a, "%s's %s must be finite in float32", a->name, name);
    }
}

void arg_bounds(Arguments *a, const char *name, double least, double bounds[2])
{
    arg_finite(a, name, 2, bounds);
    if (bounds[0] > bounds[1])
        refuse(a, "%s's %s must have its lower bound first", a->name, name);
    if (bounds[0] < least)
        refuse(a, "%s's %s cannot be below %g", a->name, name, least);
}

double arg_fraction(Arguments *a, const char *name)
{
    double fraction = arg_real(a, name);
    if (!(fraction >= 0 && fraction <= 1))
        refuse(a, "%s's %s must be from 0 to 1, not %g", a->name, name, fraction);
    return fraction;
}

Object call_with_keywords(Arguments *a, Object callee, int count, const Object *arguments,
                          const char *name)
{
    Object given = arg(a, name);
    LIST(Keyword) keywords = {0};
    if (given.kind != OBJECT_DICT && given.kind != OBJECT_NONE)
        object_refuse(a->in, given, name, "a dict");
    for (int i = 0; given.kind == OBJECT_DICT && i < given.dict->keys.count; i++)
        LIST_PUSH(a->arena, &keywords,
                  (Keyword){object_as_string(a->in, given.dict->keys.items[i], "a keyword"),
                            given.dict->values.items[i]});
    return interpreter_call_with(a->in, callee, count, arguments, keywords.count, keywords.items);
}
