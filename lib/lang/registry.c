/* Finds native rows and namespaces by name. Nothing is indexed or parsed until it is used. */
#include "lang/machine.h"

#include <string.h>

static const struct {
    const char *alias, *space;
} aliases[] = {
    {"nn", "torch.nn"},       {"F", "torch.nn.functional"}, {"optim", "torch.optim"},
    {"Tensor", TENSOR_SPACE}, {"Module", MODULE_SPACE},
};

static const struct {
    const char *suffix;
    Sharing sharing;
} sharings[] = {{" -> view", SHARES_AS_VIEW},
                {" -> view or copy", SHARES_PERHAPS},
                {" -> view by index", SHARES_BY_INDEX}};

void interpreter_register(Interpreter *in, const char *spaces, const Native *rows, void *context)
{
    while (*spaces) {
        size_t length = strcspn(spaces, " ");
        LIST_PUSH(in->arena, &in->tables,
                  (Table){text_slice(in->arena, spaces, length), rows, context});
        spaces += length + strspn(spaces + length, " ");
    }
}

static size_t name_length(const Native *row)
{
    return strcspn(row->signature, "( ");
}

static const char *row_name(Interpreter *in, const Native *row)
{
    return text_slice(in->arena, row->signature, name_length(row));
}

static bool is_property(const Native *row)
{
    return row->signature[name_length(row)] != '(';
}

static bool row_is_in(const Table *table, const Native *row, const char *space)
{
    if (space)
        return text_equal(table->space, space);
    bool is_class = row->signature[0] >= 'A' && row->signature[0] <= 'Z' && !is_property(row);
    return is_class || text_equal(table->space, "builtins");
}

static bool row_is_called(const Native *row, const char *name)
{
    return row->signature[0] == name[0] && text_starts_with(row->signature, name) &&
           name_length(row) == strlen(name);
}

static Function *function_of_row(Interpreter *in, const Native *row, void *context)
{
    spend(in, STEPS_PER_CALL);
    Function function = {FUNCTION_NATIVE, row_name(in, row), .row = row, .context = context};
    return arena_copy(in->arena, &function, sizeof function);
}

const Function *native_find(Interpreter *in, const char *space, const char *name)
{
    const char *key = space ? text_format(in->arena, "%s.%s", space, name) : name;
    Function *function = map_get(&in->natives, key);
    spend(in, 2 + (int64_t)strlen(key) / BYTES_PER_STEP);
    for (int i = 0; !function && i < in->tables.count; i++) {
        const Table *table = &in->tables.items[i];
        for (const Native *row = table->rows; !function && row->signature; row++) {
            if (row_is_called(row, name) && row_is_in(table, row, space)) {
                function = function_of_row(in, row, table->context);
                map_put(&in->natives, key, function);
            }
        }
    }
    return function;
}

const Function *native_in_table(Interpreter *in, const Native *rows, const char *name)
{
    for (const Native *row = rows; row && row->signature; row++)
        if (row_is_called(row, name))
            return function_of_row(in, row, NULL);
    return NULL;
}

static Signature *parse_row(Interpreter *in, const Native *row)
{
    const char *text = row->signature, *open = strchr(text, '('), *close = strrchr(text, ')');
    Source source = {open && close ? text_slice(in->arena, open + 1, (size_t)(close - open - 1))
                                   : "input=None",
                     {text}};
    Place place = in->stage.g->place;
    Signature *signature = signature_new(in, NULL, parse_signature(in->arena, source, in->error));
    set_place(in, place);
    for (int i = 0; i < COUNT_OF(sharings); i++)
        if (text_ends_with(text, sharings[i].suffix))
            signature->sharing = sharings[i].sharing;
    return signature;
}

const Signature *native_signature(Interpreter *in, const Native *row)
{
    uintptr_t key = (uintptr_t)row;
    Signature *signature = map_get_bytes(&in->signatures, &key, sizeof key);
    if (!signature && !failed(in->error)) {
        signature = parse_row(in, row);
        map_put_bytes(&in->signatures, &key, sizeof key, failed(in->error) ? NULL : signature);
    }
    return failed(in->error) ? NULL : signature;
}

Object native_bind(Interpreter *in, const Function *native, Object receiver)
{
    Function bound = *native;
    bound.receiver = receiver;
    Object function = object_function(in, bound);
    return is_property(native->row) ? call_object(in, function, (Passed){0}) : function;
}

Object give_closure(Arguments *a, const Native *row)
{
    return native_bind(a->in, function_of_row(a->in, row, a->context),
                       object_module(module_new(a, NULL)));
}

/* ---- Namespaces ---- */

/* The name of the namespace directly under `space` on the way to the table's; or NULL. */
static const char *step_towards(const Table *table, const char *space, size_t *length)
{
    size_t prefix = space ? strlen(space) + 1 : 0;
    if (space && (!text_starts_with(table->space, space) || table->space[prefix - 1] != '.'))
        return NULL;
    *length = strcspn(table->space + prefix, ".");
    return table->space + prefix;
}

bool space_get(Interpreter *in, const char *space, const char *name, Object *found)
{
    const Function *native = native_find(in, space, name);
    if (native) {
        *found = native_bind(in, native, NONE);
        return true;
    }
    *found = (Object){OBJECT_NAMESPACE};
    for (int i = 0; !space && i < COUNT_OF(aliases); i++)
        if (text_equal(aliases[i].alias, name))
            found->space = aliases[i].space;
    for (int i = 0; !found->space && i < in->tables.count; i++) {
        size_t length;
        const char *step = step_towards(&in->tables.items[i], space, &length);
        if (step && length == strlen(name) && text_starts_with(step, name))
            found->space = space ? text_format(in->arena, "%s.%s", space, name) : name;
    }
    return spend(in, STEPS_PER_CALL) && (found->space || library_get(in, space, name, found));
}

static void offer_row(Interpreter *in, const Native *row, Suggestion *nearest)
{
    if (!text_starts_with(row->signature, "__"))
        suggestion_offer(nearest, row_name(in, row));
}

void table_offer(Interpreter *in, const Native *rows, Suggestion *nearest)
{
    for (const Native *row = rows; row && row->signature; row++)
        offer_row(in, row, nearest);
}

void space_offer(Interpreter *in, const char *space, Suggestion *nearest)
{
    for (int i = 0; !space && i < COUNT_OF(aliases); i++)
        suggestion_offer(nearest, aliases[i].alias);
    library_offer(in, space, nearest);
    LIST_EACH (table, &in->tables) {
        size_t length;
        const char *step = step_towards(table, space, &length);
        if (step)
            suggestion_offer(nearest, text_slice(in->arena, step, length));
        for (const Native *row = table->rows; row->signature; row++)
            if (row_is_in(table, row, space))
                offer_row(in, row, nearest);
    }
}
