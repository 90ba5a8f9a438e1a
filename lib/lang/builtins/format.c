/* The simple forms of `%` and format() on strings, which are enough to name layers. */
#include "lang/machine.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Copies up to the next of `marks`, and says whether there is one. */
static bool copy_until(Interpreter *in, Text *text, const char **at, const char *marks)
{
    size_t length = strcspn(*at, marks);
    text_append_bytes(text, *at, length);
    *at += length;
    return **at && text->length <= LONGEST_STRING && spend(in, STEPS_PER_CALL);
}

/* Appends an item as the text after a `%` asks, and returns the rest of that text. */
static const char *convert(Interpreter *in, Text *text, const char *at, Object item)
{
    bool is_padded = at[0] == '0' && at[1] >= '1' && at[1] <= '9';
    int width = is_padded ? at[1] - '0' : 0;
    const char *letter = is_padded ? at + 2 : at;
    if (*letter == 'd' || *letter == 'i')
        text_append(text, "%0*" PRId64, width, object_as_int(in, item, "what goes into %d"));
    else if (*at == 's')
        text_append(text, "%s", string_of(in, item).string);
    else
        interpreter_fail(in, "a string takes only %%s, %%d, %%02d and %%%%; round() a float first");
    return failed(in->error) ? at : letter + 1;
}

Object format_with_percent(Interpreter *in, Object pattern, Object values)
{
    const Sequence *items =
        (values.kind == OBJECT_TUPLE ? values : object_tuple(in, 1, &values)).sequence;
    Text text = {.arena = in->arena};
    int used = 0;
    for (const char *at = pattern.string; copy_until(in, &text, &at, "%");) {
        if (*++at == '%')
            text_append_bytes(&text, at++, 1);
        else if (used++ < items->count)
            at = convert(in, &text, at, items->items[used - 1]);
    }
    Object result = object_text(in, &text, pattern.folder);
    if (used != items->count)
        interpreter_fail(in, "this string takes %d value%s, but gets %d", used,
                         used == 1 ? "" : "s", items->count);
    return result;
}

/* What stands between braces: nothing, a position or a keyword. */
static Object field_value(Arguments *a, const char *field, int *used)
{
    if (strpbrk(field, ":!.[{"))
        return refuse(a, "format takes only {}, {0} and {name}; pad an int with '%%02d' %% i");
    if (field[strspn(field, "0123456789")])
        return item_get(a->in, arg(a, "kwargs"), object_string(field));
    return item_get(a->in, arg(a, "args"),
                    object_int(*field ? strtoll(field, NULL, 10) : (*used)++));
}

Object format_with_braces(Arguments *a)
{
    Text text = {.arena = a->arena};
    int used = 0;
    for (const char *at = arg_string(a, "self"); copy_until(a->in, &text, &at, "{}");) {
        if (at[0] == at[1]) {
            text_append_bytes(&text, at, 1);
            at += 2;
            continue;
        }
        const char *close = strchr(at, '}');
        if (!close || close == at)
            return refuse(a, "this string has a lone brace; double it to keep it");
        const char *field = text_slice(a->arena, at + 1, (size_t)(close - at - 1));
        text_append(&text, "%s", string_of(a->in, field_value(a, field, &used)).string);
        at = close + 1;
    }
    return object_text(a->in, &text, arg(a, "self").folder);
}
