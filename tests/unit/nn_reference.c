/* The manual's list of names is made from the tables. `make reference` writes it again. */
#include "base/file.h"
#include "nn/family.h"
#include "nn/nn.h"
#include "support/unit.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define PAGE "man/tch-nn.7"
#define FIRST_MADE_LINE ".\\\" What follows is made by `make reference`.\n"

static bool lists(const char *spaces, const char *space)
{
    return strstr(text_format(arena, " %s ", spaces), text_format(arena, " %s ", space));
}

static int by_name(const void *a, const void *b)
{
    const char *first = *(const char *const *)a, *second = *(const char *const *)b;
    int order = strcasecmp(first, second);
    return order ? order : strcmp(first, second);
}

static void add_once(Words *strings, const char *string)
{
    LIST_EACH (known, strings)
        if (text_equal(*known, string))
            return;
    LIST_PUSH(arena, strings, string);
}

static Words sorted(Words strings)
{
    if (strings.count)
        qsort(strings.items, (size_t)strings.count, sizeof *strings.items, by_name);
    return strings;
}

static Words all_spaces(void)
{
    Words spaces = {0};
    for (int i = 0; families[i]; i++)
        for (const Table *table = families[i]; table->rows; table++)
            for (char *rest = text_copy(arena, table->spaces); rest;)
                add_once(&spaces, strsep(&rest, " "));
    for (const LibraryText *library = libraries; library->text; library++)
        add_once(&spaces, text_slice(arena, library->spaces, strcspn(library->spaces, " ")));
    return sorted(spaces);
}

static void add_written(Words *names, const char *name, Source parameters)
{
    if (name[0] != '_')
        add_once(names,
                 parameters.text ? text_format(arena, "%s(%s)", name, parameters.text) : name);
}

/* The functions and classes that are written in the language. */
static Words written_in(const char *space)
{
    Words names = {0};
    for (const LibraryText *library = libraries; library->text; library++) {
        const Config *config = config_parse(arena, library->spaces, library->text, error);
        assert_non_null(config);
        for (int i = 0; lists(library->spaces, space) && i < config->sections.count; i++) {
            const Section *section = config->sections.items[i];
            if (section_is_module(section))
                add_written(&names, section->name, section->parameters);
            else
                LIST_EACH (entry, &section->entries)
                    add_written(&names, (*entry)->key, (*entry)->parameters);
        }
    }
    return names;
}

/* The signatures in a namespace. Those that torch has too are given there, and only named here. */
static void add_section(Text *page, const char *space)
{
    Words own = written_in(space), shared = {0};
    for (int i = 0; families[i]; i++) {
        for (const Table *table = families[i]; table->rows; table++) {
            bool repeats = !text_equal(space, IN_TORCH) && lists(table->spaces, IN_TORCH);
            for (const Native *row = table->rows; lists(table->spaces, space) && row->signature;
                 row++) {
                const char *text = row->signature, *note = strstr(text, " -> ");
                size_t length = repeats ? strcspn(text, "( ")
                                : note  ? (size_t)(note - text)
                                        : strlen(text);
                if (text[0] != '_')
                    add_once(repeats ? &shared : &own, text_slice(arena, text, length));
            }
        }
    }
    own = sorted(own);
    shared = sorted(shared);
    text_append(page, ".Ss %s\n", space);
    for (int i = 0; i < own.count; i++)
        text_append(page, "%s.It %s\n%s", i ? "" : ".Bl -ohang -compact\n",
                    text_format(arena, "\"%s\"", own.items[i]), i + 1 < own.count ? "" : ".El\n");
    if (shared.count)
        text_append(page, "%sAs in torch:\n", own.count ? ".Pp\n" : "");
    for (int i = 0; i < shared.count; i++)
        text_append(page, "%s%s\n", shared.items[i], i + 1 < shared.count ? "," : ".");
}

static void the_manual_lists_what_the_tables_hold(void **state)
{
    File file;
    assert_true(file_read(arena, PAGE, &file, error));
    const char *old = text_slice(arena, (const char *)file.data, file.size);
    const char *mark = strstr(old, FIRST_MADE_LINE);
    assert_non_null(mark);
    Text page = {.arena = arena};
    text_append(&page, "%.*s" FIRST_MADE_LINE, (int)(mark - old), old);
    Words spaces = all_spaces();
    LIST_EACH (space, &spaces)
        add_section(&page, *space);
    text_append(&page, ".Sh SEE ALSO\n.Xr tch 1 ,\n.Xr tch.ini 5 ,\n.Xr tch-differences 7\n");
    if (getenv("TCH_WRITE_REFERENCE"))
        assert_true(file_write(PAGE, page.data, page.length, error));
    else if (!text_equal(old, page.data))
        unit_fail(PAGE " is out of date; run make reference");
}

static void no_name_is_given_twice_in_a_namespace(void **state)
{
    Words names = {0};
    for (int i = 0; families[i]; i++) {
        for (const Table *table = families[i]; table->rows; table++) {
            for (char *rest = text_copy(arena, table->spaces); rest;) {
                const char *space = strsep(&rest, " ");
                for (const Native *row = table->rows; row->signature; row++) {
                    int length = (int)strcspn(row->signature, "( ");
                    LIST_PUSH(arena, &names,
                              text_format(arena, "%s.%.*s", space, length, row->signature));
                }
            }
        }
    }
    names = sorted(names);
    for (int i = 1; i < names.count; i++)
        if (text_equal(names.items[i - 1], names.items[i]))
            unit_fail("%s has two rows", names.items[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(the_manual_lists_what_the_tables_hold),
        UNIT_TEST(no_name_is_given_twice_in_a_namespace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
