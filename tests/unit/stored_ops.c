/* Holds every version of every stored op to its line in the ledger, so that none changes unseen. */
#include "graph/catalog.h"
#include "io/bytecode/bytecode_layout.h"
#include "io/bytecode/bytecode_versions.h"
#include "support/unit.h"

#include <string.h>

#define LEDGER "tests/data/stored-ops.txt"

typedef LIST(const char *) Lines;

static bool holds(const Lines *lines, const char *line)
{
    LIST_EACH (held, lines)
        if (text_equal(*held, line))
            return true;
    return false;
}

static void add(Lines *lines, const char *line)
{
    if (!holds(lines, line))
        LIST_PUSH(arena, lines, line);
}

/* A field that the version lacks is shown with its fallback, on a line of its own. */
static void describe(Lines *lines, OpVersion version)
{
    const Op *op = version.op;
    const char *title = text_format(arena, "%s %d", op->name, version.version);
    Text line = {.arena = arena};
    text_append(&line, "%s inputs=%d..", title, op->required_inputs);
    if (op->inputs != ANY_NUMBER)
        text_append(&line, "%d", op_version_inputs(version));
    for (const Field *field = op->fields; field && field->name; field++) {
        if (op_version_has_field(version, field)) {
            text_append(&line, " %s:%s", field->name, bytecode_field_kinds[field->kind]);
            continue;
        }
        Text implied = {.arena = arena};
        text_append(&implied, "%s implies ", title);
        op_print_attributes(&implied, &(Op){.fields = (Field[]){*field, {0}}},
                            op_version_attributes(arena, version));
        add(lines, text_string(&implied));
    }
    add(lines, text_string(&line));
}

static void describe_versions(Lines *lines, const Op *op)
{
    for (int version = 1; version <= op->version; version++)
        describe(lines, op_version_find(op->name, version));
}

static const char *field_name(const Op *op, const Field *field)
{
    return text_format(arena, "%s.%s", op->name, field->name);
}

/* Files hold a choice by its name. A list that several fields share is given once. */
static void describe_choices(Lines *lines)
{
    Map seen = {.arena = arena};
    for (const Op *const *op = all_ops; *op; op++)
        for (const Field *field = (*op)->fields; (*op)->version && field && field->name; field++) {
            const void *list = field->choices;
            if (!list || map_get_bytes(&seen, &list, sizeof list))
                continue;
            map_put_bytes(&seen, &list, sizeof list, &seen);
            for (const char *const *choice = field->choices; *choice; choice++)
                add(lines, text_format(arena, "%s %s", field_name(*op, field), *choice));
        }
}

static Lines read_ledger(void)
{
    File file;
    assert_true(file_read(arena, LEDGER, &file, error));
    Lines lines = {0};
    char *rest = text_slice(arena, (const char *)file.data, file.size);
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (*line && *line != '#')
            add(&lines, line);
    return lines;
}

static void assert_within(const Lines *some, const Lines *all, const char *complaint)
{
    Text missing = {.arena = arena};
    LIST_EACH (line, some)
        if (!holds(all, *line))
            text_append(&missing, "%s\n", *line);
    fputs(text_string(&missing), stderr);
    if (missing.length)
        unit_fail("%s", complaint);
}

static void the_ledger_and_the_code_agree(void **state)
{
    Lines code = {0}, ledger = read_ledger();
    for (const Op *const *op = all_ops; *op; op++)
        describe_versions(&code, *op);
    for (const FormerOp *former = former_ops; former->op.name; former++)
        describe_versions(&code, &former->op);
    describe_choices(&code);
    assert_within(&ledger, &code,
                  "files hold the ops above, which are no longer read so; see \"Changing a stored "
                  "op\" in docs/extending.md");
    assert_within(&code, &ledger, "add the lines above to " LEDGER);
}

static void each_addition_is_to_a_version_and_is_optional(void **state)
{
    for (const Addition *addition = op_additions; addition->op; addition++) {
        OpVersion after = op_version_find(addition->op, addition->version);
        OpVersion before = op_version_find(addition->op, addition->version - 1);
        assert_non_null(after.op);
        assert_ptr_equal(before.op, after.op);
        int gained = op_version_inputs(after) - op_version_inputs(before);
        for (const Field *field = after.op->fields; field && field->name; field++)
            gained += op_version_has_field(after, field) - op_version_has_field(before, field);
        assert_true(gained > 0);
        assert_true(op_version_inputs(before) >= after.op->required_inputs);
    }
}

/* Or the older files of that op would be read with today's meaning. */
static void each_later_version_has_its_row_in_the_history(void **state)
{
    for (const Op *const *op = all_ops; *op; op++)
        for (int version = 2; version <= (*op)->version; version++) {
            const char *name = (*op)->name;
            bool has_row =
                op_version_find(name, version - 1).op != op_version_find(name, version).op;
            for (const Addition *addition = op_additions; addition->op; addition++)
                has_row |= text_equal(addition->op, name) && addition->version == version;
            if (!has_row)
                unit_fail("version %d of %s has no row in io/bytecode/bytecode_history.c", version,
                          name);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(the_ledger_and_the_code_agree),
        UNIT_TEST(each_addition_is_to_a_version_and_is_optional),
        UNIT_TEST(each_later_version_has_its_row_in_the_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
