/* Reads "namespace::name(Tensor x, float eps=1e-9) -> Tensor". */
#include "api/schema.h"

#include "base/map.h"
#include "tch.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

enum { LONGEST_NAME = 48 };

typedef struct {
    Arena *arena;
    Error *error;
    const char *whole, *next;
    CustomOp *custom;
    LIST(Field) fields;
    Map names;
    Text parameters; /* as Python's */
    bool needs_default, is_keyword_only;
} Parser;

static void expected(Parser *p, const char *what)
{
    fail_usage(p->error, "the schema '%.200s' needs %s at column %d", p->whole, what,
               (int)(p->next - p->whole) + 1);
}

static void skip_spaces(Parser *p)
{
    p->next += strspn(p->next, " ");
}

static bool accept(Parser *p, const char *token)
{
    skip_spaces(p);
    if (failed(p->error) || !text_starts_with(p->next, token))
        return false;
    p->next += strlen(token);
    return true;
}

static void expect(Parser *p, const char *token)
{
    if (!accept(p, token))
        expected(p, text_format(p->arena, "'%s'", token));
}

static const char *take_name(Parser *p)
{
    skip_spaces(p);
    size_t length = strspn(p->next, NAME_LETTERS);
    if (length == 0 || length > LONGEST_NAME || strchr(DIGITS, *p->next))
        expected(p, text_format(p->arena, "a name of at most %d characters", LONGEST_NAME));
    p->next += length;
    return text_slice(p->arena, p->next - length, length);
}

static void take_default(Parser *p, FieldKind kind)
{
    skip_spaces(p);
    const char *text = text_slice(p->arena, p->next, strcspn(p->next, ",) "));
    char *end;
    (void)strtod(text, &end);
    bool is_number =
        *text && !*end && !text[strspn(text, kind == FIELD_INT ? "-" DIGITS : "+-.eE" DIGITS)];
    if (kind == FIELD_BOOL ? !text_equal(text, "True") && !text_equal(text, "False") : !is_number)
        expected(p, "a default of the parameter's type");
    p->next += strlen(text);
    text_append(&p->parameters, "=%s", text);
    p->needs_default = true;
}

static void add_tensor(Parser *p, const char *name)
{
    Op *op = &p->custom->op;
    if (op->inputs == MAX_CUSTOM_INPUTS)
        expected(p, text_format(p->arena, "no more than %d tensors", MAX_CUSTOM_INPUTS));
    else
        p->custom->input_names[op->inputs++] = name;
}

static void take_parameter(Parser *p)
{
    static const char *const types[] = {"Tensor ", "int ", "float ", "bool ", NULL};
    static const FieldKind kinds[] = {[1] = FIELD_INT, FIELD_REAL, FIELD_BOOL};
    int type = 0;
    while (types[type] && !accept(p, types[type]))
        type++;
    if (!types[type]) {
        expected(p, "Tensor, int, float or bool");
        return;
    }
    const char *name = take_name(p);
    if (map_get(&p->names, name))
        expected(p, text_format(p->arena, "another name than '%s'", name));
    map_put(&p->names, name, p);
    text_append(&p->parameters, "%s", name);
    if (type == 0) {
        add_tensor(p, name);
    } else {
        Field field = {name, kinds[type], sizeof(TchNumber) * (size_t)p->fields.count};
        LIST_PUSH(p->arena, &p->fields, field);
    }
    if (type != 0 && accept(p, "="))
        take_default(p, kinds[type]);
    else if (p->needs_default && !p->is_keyword_only)
        expected(p, "a default, as the parameter before has one,");
}

static void take_parameters(Parser *p)
{
    expect(p, "(");
    do {
        text_append(&p->parameters, "%s", p->parameters.length ? ", " : "");
        if (!p->is_keyword_only && accept(p, "*")) {
            p->is_keyword_only = true;
            text_append(&p->parameters, "*, ");
            expect(p, ",");
        }
        take_parameter(p);
    } while (accept(p, ","));
    if (p->custom->op.inputs == 0)
        expected(p, "a Tensor");
    expect(p, ")");
}

static int take_results(Parser *p)
{
    expect(p, "->");
    bool is_tuple = accept(p, "(");
    int count = 0;
    do {
        expect(p, "Tensor");
    } while (++count < MAX_CUSTOM_OUTPUTS && is_tuple && accept(p, ","));
    if (is_tuple)
        expect(p, ")");
    skip_spaces(p);
    if (*p->next)
        expected(p, "to end");
    return count;
}

int schema_read(Arena *arena, const char *text, CustomOp *custom, Error *error)
{
    Parser p = {arena, error, text, text, custom, .names.arena = arena, .parameters.arena = arena};
    const char *space = take_name(&p);
    expect(&p, "::");
    const char *name = take_name(&p);
    take_parameters(&p);
    int results = take_results(&p);

    Op *op = &custom->op;
    op->name = text_format(arena, "%s::%s", space, name);
    op->required_inputs = op->inputs;
    op->attributes_size = sizeof(TchNumber) * (size_t)p.fields.count;
    LIST_PUSH(arena, &p.fields, (Field){0});
    op->fields = p.fields.items;
    custom->space = text_format(arena, "torch.ops.%s", space);
    custom->signature = text_format(arena, "%s(%s)", name, text_string(&p.parameters));
    return failed(error) ? 0 : results;
}
