/* The reader of tables, and the numbers in them. */
#include "io/table/csv.h"
#include "base/text.h"
#include "io/table/numeral.h"
#include "support/unit.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

static const char *const known[] = {"size", "town", NULL};

static Csv *open_bytes(const char *bytes, size_t size, const char *const *names)
{
    return csv_open(arena, &(File){"t.csv", (const uint8_t *)bytes, size}, names, error);
}

static Csv *open_text(const char *text)
{
    return open_bytes(text, strlen(text), NULL);
}

static void describe_row(Text *text, Csv *csv, const CsvRow *row)
{
    for (const char *const *name = known; *name; name++) {
        int column = csv_require(csv, *name, error);
        double number;
        assert_no_error();
        CellContent content = csv_read_cell(csv, column, &number);
        text_append(text, "[%s]",
                    row->fault               ? row->fault
                    : content == CELL_NUMBER ? text_format(arena, "%g", number)
                    : content == CELL_WORD   ? row->cells[column].text
                    : content == CELL_GAP    ? ""
                                             : "ambiguous");
    }
}

static const char *describe(Csv *csv)
{
    Text text = {.arena = arena};
    assert_no_error();
    for (CsvRow row; csv_next(csv, &row, error);)
        describe_row(&text, csv, &row);
    assert_no_error();
    return text_string(&text);
}

static const char *const variants[] = {
    "size,town\n1.5,Köln\n,Ayr\n1234,Ely\n",
    "\xEF\xBB\xBFsize,town\r\n1.5,Köln\r\nNA,Ayr\r\n1234,Ely",
    "size,town\r1.5,K\xF6ln\rN/A,Ayr\r1.234e3,Ely\r",
    "size;town\n1,5;Köln\nnull;Ayr\n1.234;Ely\n",
    "size\ttown\n1,5\tKöln\n\tAyr\n1 234\tEly\n",
    "size | town\n1.5 | Köln\n? | Ayr\n1,234 | Ely\n",
    "sep=:\nsize:town\n1.5:Köln\n:Ayr\n1234:Ely\n",
    "\"size\",\"town\"\n\"1,5\", \"Köln\" \n\"\",\"Ayr\"\n=\"1234\",\"Ely\"\n",
    "Towns of 2024\n\nsize,town\n1.5,Köln\n\n,\n,Ayr\n1234,Ely\n\n",
    "Towns, by size;\nDrawn up by;Ann\n;\nsize;town\n1,5;Köln\n;Ayr\n1234;Ely\n",
    "size,town,\n1.5,Köln,\n,Ayr,,\n1234,Ely\n",
    ",TOWN,Size\n0,Köln,1.5\n1,Ayr,\n2,Ely,1234\n",
    "# size,town\n150%,Köln\n-,Ayr\n\"$1,234.00\",Ely\n",
    "size,town\n1.5,Köln\nsize,town\n,Ayr\n1234,Ely\n",
};
static const char clean[] = "[1.5][Köln][][Ayr][1234][Ely]";

static void every_variant_reads_as_the_clean_table(void **state)
{
    for (int i = 0; i < COUNT_OF(variants); i++) {
        assert_string_equal(describe(open_text(variants[i])), clean);
        assert_string_equal(describe(open_bytes(variants[i], strlen(variants[i]), known)), clean);
    }
    static const char wide[] = "\xFF\xFEs\0i\0z\0e\0\t\0t\0o\0w\0n\0\r\0\n\0"
                               "2\0\t\0\xF6\0";
    assert_string_equal(describe(open_bytes(wide, sizeof wide - 1, NULL)), "[2][ö]");
}

static void a_stream_gives_each_row_as_its_last_byte_arrives(void **state)
{
    static const char head[] = "A title\r\ntown;size\r", rest[] = "\n\"Ayr;\r\n\"\"Ö\"\"\";1,5\r";
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    Csv *csv = csv_open_stream(arena, ends[0], &(File){"-", (const uint8_t *)head, strlen(head)},
                               known, error);
    assert_no_error();
    for (const char *byte = rest; *byte; byte++) {
        assert_true(csv_would_wait(csv));
        assert_int_equal(write(ends[1], byte, 1), 1);
    }
    assert_false(csv_would_wait(csv));
    close(ends[1]);
    assert_string_equal(describe(csv), "[1.5][Ayr;\n\"Ö\"]");
    close(ends[0]);
}

static void rows_keep_their_lines_across_many_windows(void **state)
{
    enum { ROWS = 30000 };
    Text text = {.arena = arena};
    text_append(&text, "size,town\r\n");
    for (int i = 0; i < ROWS; i++)
        text_append(&text, "%d,\"é\r\n%d\"\r\n\r\n", i, i);
    Csv *csv = open_text(text.data);
    CsvRow row = {0};
    for (int i = 0; csv_next(csv, &row, error); i++) {
        assert_int_equal(row.line, 2 + 3 * i);
        assert_string_equal(row.cells[1].text, text_format(arena, "é\n%d", i));
    }
    assert_int_equal(row.number, ROWS);
}

static void a_bad_row_spoils_only_itself(void **state)
{
    static const char *const faults[] = {NULL, "3 cells", "1 cell ", "not closed", NULL, "closed"};
    Csv *csv = open_text("size,town\n1,5\" tall\n1,2,3\n1\n2,\"Ayr\n3,\"Ely\"\n4,\"Rye");
    CsvRow row;
    for (int i = 0; i < COUNT_OF(faults); i++) {
        assert_true(csv_next(csv, &row, error));
        assert_int_equal(row.line, i + 2);
        assert_true(faults[i] ? row.fault && strstr(row.fault, faults[i]) : !row.fault);
    }
    assert_false(csv_next(csv, &row, error));
}

static void a_mark_is_not_guessed(void **state)
{
    assert_string_equal(describe(open_text("size,town\n\"1,234\",a\n")), "[ambiguous][a]");
    assert_string_equal(describe(open_text("size;town\n1.234;a\n")), "[ambiguous][a]");
    assert_string_equal(describe(open_text("size,town\n1.234,a\n")), "[1.234][a]");
    assert_string_equal(describe(open_text("size;town\n1,234;a\n0,125;b\n")),
                        "[1.234][a][0.125][b]");
}

static void what_is_no_table_is_refused_with_its_cause(void **state)
{
    assert_null(open_text("\n\n"));
    assert_error("t.csv is empty");
    assert_null(open_text("5.1,3.5,setosa\n4.9,3.0,setosa\n"));
    assert_error("t.csv:1: the table has no header");
    assert_null(open_bytes("PK\3\4\24\0\0\0", 8, NULL));
    assert_error("save the sheet as CSV");
    assert_int_equal(csv_find(open_text("a,b,a\n1,2,3\n"), "a", error), -1);
    assert_error("columns 1 and 3 are both named 'a'");
    assert_null(open_text("0,1,?,a\n5,3,2,b\n"));
    assert_error("no header");
    assert_non_null(open_text("size,2020,label\n5,3,a\n"));
    assert_non_null(open_text("0,1,2,label\n5,3,4,a\n"));
}

static void names_match_however_they_are_typed(void **state)
{
    Csv *csv = open_text("a,A,GRÖSSE,Cafe\xCC\x81 name\n1,2,3,4\n");
    assert_int_equal(csv_find(csv, "A", error), 1);
    assert_int_equal(csv_find(csv, "größe", error), 2);
    assert_int_equal(csv_find(csv, "café_name", error), 3);
    assert_int_equal(csv_find(csv, "größer", error), -1);
}

static void numerals_have_a_value_for_each_mark(void **state)
{
    static const struct {
        const char *text;
        double with_point, with_comma;
    } cases[] = {
        {"-12", -12, -12},
        {".5", 0.5, NAN},
        {"1,5E2", NAN, 150},
        {"1.234", 1.234, 1234},
        {"1.234,5 €", NAN, 1234.5},
        {"12,34,567", 1234567, NAN},
        {"1'000.25", 1000.25, NAN},
        {"(3)", -3, -3},
        {"−2", -2, -2},
        {"1e999", NAN, NAN},
        {"inf", NAN, NAN},
        {"0x10", NAN, NAN},
        {"01.02.2024", NAN, NAN},
        {"1e", NAN, NAN},
        {"--1", NAN, NAN},
        {"(", NAN, NAN},
        {"12 34", NAN, NAN},
        {"100000000000000000000", 1e20, 1e20},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Numeral got = numeral_read(cases[i].text, strlen(cases[i].text));
        assert_string_equal(
            text_format(arena, "%s %.17g %.17g", cases[i].text, got.with_point, got.with_comma),
            text_format(arena, "%s %.17g %.17g", cases[i].text, cases[i].with_point,
                        cases[i].with_comma));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(every_variant_reads_as_the_clean_table),
        UNIT_TEST(a_stream_gives_each_row_as_its_last_byte_arrives),
        UNIT_TEST(rows_keep_their_lines_across_many_windows),
        UNIT_TEST(a_bad_row_spoils_only_itself),
        UNIT_TEST(a_mark_is_not_guessed),
        UNIT_TEST(what_is_no_table_is_refused_with_its_cause),
        UNIT_TEST(names_match_however_they_are_typed),
        UNIT_TEST(numerals_have_a_value_for_each_mark),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
