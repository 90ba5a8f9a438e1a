/* Reads a table's header and rows, and makes sense of their cells. */
#include "base/text.h"
#include "io/archive/gzip.h"
#include "io/archive/zip.h"
#include "io/bytes.h"
#include "io/table/csv_window.h"
#include "io/table/folding.h"
#include "io/table/numeral.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

enum { POINT = 1, COMMA = 2 }; /* the decimal marks, as bits */
enum { NAMES_SHOWN = 12 };

struct Csv {
    Window *window;
    CsvHeader header;
    char delimiter;
    int64_t line;      /* at the window's start */
    Record record;     /* of `row`, or of the one that is ready */
    bool is_ready;     /* the next row has been cut */
    Error trouble;     /* met by csv_would_wait, for csv_next to report */
    CsvRow row;        /* the last one */
    char fault[160];   /* of that row */
    uint8_t *marks;    /* those that each column has shown */
    uint8_t all_marks; /* and that any has */
    uint8_t assumed_mark;
    uint8_t *orders;   /* of dates, that each column has shown */
    bool has_points;   /* in any number, even one that they might group */
    bool counts_empty; /* rows */
    Record ahead;
    bool has_looked_ahead; /* since the window was filled */
};

static bool check_is_text(const File *file, Error *error)
{
    if (is_zip(file) || STARTS_WITH(file, "\xD0\xCF\x11\xE0"))
        return fail(error, "%s is a spreadsheet or an archive; save the sheet as CSV", file->name);
    if (STARTS_WITH(file, "PAR1"))
        return fail(error, "%s is a Parquet file; save the table as CSV", file->name);
    return !is_gzip(file) || fail(error, "%s is gzipped; pipe it through zcat", file->name);
}

static void take_record(Csv *csv)
{
    csv->window->start = csv->record.next.offset;
    csv->line = csv->record.next.line;
}

static void read_header(Arena *arena, Csv *csv, Cursor at)
{
    record_cut(&csv->record, csv->window, at, csv->delimiter);
    take_record(csv);
    int count = csv->record.cells.count;
    while (count > 1 && csv->record.cells.items[count - 1].length == 0)
        count--;
    const char **names = NEW_ARRAY(arena, const char *, count);
    for (int i = 0; i < count; i++) {
        char *name = text_copy(arena, column_name(&csv->record, i));
        names[i] = name;
        while ((name = strchr(name, '\n')))
            *name = ' ';
    }
    csv->header = (CsvHeader){csv->window->source.name, count, names, at.line};
    csv->marks = NEW_ARRAY(arena, uint8_t, count);
    csv->orders = NEW_ARRAY(arena, uint8_t, count);
}

Csv *csv_open_stream(Arena *arena, int descriptor, const File *arrived, const char *const *known,
                     Error *error)
{
    Csv *csv = NEW(arena, Csv);
    csv->window = window_new(arena, arrived, descriptor);
    csv->record.arena = csv->ahead.arena = arena;
    Layout layout;
    if (!check_is_text(arrived, error) || !layout_find(csv->window, known, &layout, error))
        return NULL;
    csv->delimiter = layout.delimiter;
    read_header(arena, csv, layout.header);
    return csv;
}

Csv *csv_open(Arena *arena, const File *file, const char *const *known, Error *error)
{
    File plain = *file;
    return is_gzip(file) && !gzip_read(arena, file, &plain, error)
               ? NULL
               : csv_open_stream(arena, -1, &plain, known, error);
}

/* ---- Columns ---- */

const CsvHeader *csv_header(const Csv *csv)
{
    return &csv->header;
}

static int find_with(const CsvHeader *header, const char *name,
                     bool (*match)(const char *, const char *), Error *error)
{
    int found = -1;
    for (int i = 0; i < header->count; i++) {
        if (!match(header->names[i], name))
            continue;
        if (found >= 0) {
            fail(error, "%s:%" PRId64 ": columns %d and %d are both named '%s'; rename one",
                 header->file, header->line, found + 1, i + 1, name);
            return -1;
        }
        found = i;
    }
    return found;
}

int csv_find(const Csv *csv, const char *name, Error *error)
{
    int found = find_with(&csv->header, name, text_equal, error);
    return found >= 0 ? found : find_with(&csv->header, name, folded_equal, error);
}

int csv_require(const Csv *csv, const char *name, Error *error)
{
    int found = csv_find(csv, name, error);
    if (found >= 0 || failed(error))
        return found;
    const CsvHeader *header = &csv->header;
    Suggestion nearest = {.word = name};
    Text names = {.arena = csv->record.arena};
    for (int i = 0; i < header->count; i++) {
        suggestion_offer(&nearest, header->names[i]);
        if (i < NAMES_SHOWN)
            text_append(&names, "%s'%.40s'", i ? ", " : "", header->names[i]);
    }
    fail(error, "%s:%" PRId64 ": there is no column '%s' in the header, which has %s%s%s",
         header->file, header->line, name, text_string(&names),
         header->count > NAMES_SHOWN ? ", ..." : "", suggestion_hint(&nearest));
    return -1;
}

/* ---- Rows ---- */

void csv_assume_decimal(Csv *csv, char mark, bool replaces)
{
    if (mark && (replaces || !csv->assumed_mark))
        csv->assumed_mark = mark == ',' ? COMMA : POINT;
}

char csv_decimal_of(const char *text, const char *what, Error *error)
{
    if (text && (text_equal(text, ".") || text_equal(text, ",")))
        return *text;
    if (text)
        fail_usage(error, "%s takes '.' or ',', not '%s'", what, text);
    return 0;
}

void csv_count_empty_rows(Csv *csv)
{
    csv->counts_empty = true;
}

static bool is_empty(const Record *record)
{
    return record->cells.items[0].length == 0 && record_filled(record) == 0;
}

/* An empty row, the fence of a Markdown block, or the header again, as where files were joined. */
static bool is_filler(const Csv *csv)
{
    const Record *record = &csv->record;
    int same = 0, width = csv->header.count;
    while (same < width && same < record->cells.count &&
           text_equal(record->cells.items[same].text +
                          (text_starts_with(record->cells.items[same].text, "\uFEFF") ? 3 : 0),
                      csv->header.names[same]))
        same++;
    bool is_fence = record->cells.count == 1 && text_equal(record->cells.items[0].text, "```");
    return is_fence || (same == width && width > 1) || (!csv->counts_empty && is_empty(record));
}

/* Cuts the next row, unless the table has ended or it would have to wait against its will. */
static void prepare(Csv *csv, bool waits)
{
    Window *window = csv->window;
    while (!csv->is_ready && !failed(&csv->trouble)) {
        if (record_cut(&csv->record, window, (Cursor){window->start, csv->line}, csv->delimiter)) {
            csv->is_ready = !is_filler(csv);
            if (!csv->is_ready)
                take_record(csv);
        } else if (window->has_ended || (!waits && window_is_idle(window, 0))) {
            return;
        } else {
            window_fill(window, &csv->trouble);
            csv->has_looked_ahead = false;
        }
    }
}

bool csv_would_wait(Csv *csv)
{
    prepare(csv, false);
    return !csv->is_ready && !csv->window->has_ended && !failed(&csv->trouble);
}

static const char *width_fault(Csv *csv)
{
    const Record *record = &csv->record;
    int count = record->cells.count, width = csv->header.count;
    while (count > width && record->cells.items[count - 1].length == 0)
        count--;
    if (count == width)
        return NULL;
    snprintf(csv->fault, sizeof csv->fault, "it has %d cell%s but the header has %d; %s", count,
             count == 1 ? "" : "s", width,
             count < width ? "give every row a cell for each column"
                           : "name every column, and quote a cell that holds the delimiter");
    return csv->fault;
}

bool csv_next(Csv *csv, CsvRow *row, Error *error)
{
    prepare(csv, true);
    if (!csv->is_ready)
        return failed(&csv->trouble) && fail(error, "%s", csv->trouble.message);
    Record *record = &csv->record;
    const char *fault = record->fault      ? record->fault
                        : is_empty(record) ? "it is empty"
                                           : width_fault(csv);
    while (record->cells.count < csv->header.count)
        LIST_PUSH(record->arena, &record->cells, (Cell){"", 0});
    *row = csv->row = (CsvRow){record->cells.items, csv->row.number + 1, csv->line, fault};
    take_record(csv);
    csv->is_ready = false;
    return true;
}

/* ---- Cells ---- */

static bool is_among(Cell cell, const char *const *words)
{
    for (; *words; words++)
        if ((*cell.text | ' ') == (**words | ' ') && !strcasecmp(cell.text, *words))
            return true;
    return false;
}

bool cell_is_gap(Cell cell)
{
    static const char *const gaps[] = {"n/a", "nan", "null", "?", "#n/a", "<na>", "\\n", NULL};
    return cell.length == 0 || is_among(cell, gaps) || text_equal(cell.text, "NA");
}

static uint8_t mark_of(Numeral numeral)
{
    return (uint8_t)(isnan(numeral.with_point) == isnan(numeral.with_comma) ? 0
                     : isnan(numeral.with_comma)                            ? POINT
                                                                            : COMMA);
}

static void note_mark(Csv *csv, int column, Numeral numeral)
{
    csv->marks[column] |= mark_of(numeral);
    csv->all_marks |= mark_of(numeral);
    csv->has_points = csv->has_points || fabs(numeral.with_point) < fabs(numeral.with_comma);
}

static void note_marks(Csv *csv, const Record *record)
{
    for (int i = 0; record->cells.count >= csv->header.count && i < csv->header.count; i++) {
        Cell cell = record->cells.items[i];
        Numeral numeral = numeral_read(cell.text, cell.length);
        note_mark(csv, i, numeral);
        if (isnan(numeral.with_point))
            csv->orders[i] |= (uint8_t)date_order(date_read(cell.text));
    }
}

/* Notes the decimal marks and the orders of dates in the rows that have arrived. */
static void look_ahead(Csv *csv)
{
    if (csv->has_looked_ahead)
        return;
    note_marks(csv, &csv->record);
    for (Cursor at = {csv->window->start, 0};
         record_cut(&csv->ahead, csv->window, at, csv->delimiter); at = csv->ahead.next)
        note_marks(csv, &csv->ahead);
    csv->has_looked_ahead = true;
}

/* The decimal mark for a number that allows both: its column's, or else the table's, as far as the
 * rows that have arrived show. Failing that it is the assumed one, though between commas a point is
 * a decimal point. Semicolons are a sign that it may group thousands. */
static uint8_t settle_mark(Csv *csv, int column, Cell cell)
{
    if (!csv->marks[column])
        look_ahead(csv);
    if (!csv->marks[column] && !csv->all_marks)
        note_marks(csv, &csv->record);
    uint8_t mark = csv->marks[column] ? csv->marks[column] : csv->all_marks;
    if (mark == POINT || mark == COMMA)
        return mark;
    bool has_comma = strchr(cell.text, ',');
    if (csv->delimiter == ',' && (!has_comma || (!mark && csv->has_points)))
        return POINT;
    if (csv->assumed_mark)
        return csv->assumed_mark;
    return csv->delimiter != ';' && !has_comma ? POINT : 0;
}

CellContent csv_read_cell(Csv *csv, int column, double *number)
{
    /* Among words these may be words like any other. */
    static const char *const blanks[] = {"na", "n.a.", "none", "-", "--", "–", "—", ".", NULL};
    Cell cell = csv->row.cells[column];
    Numeral numeral = numeral_read(cell.text, cell.length);
    uint8_t mark = numeral.with_point == numeral.with_comma ? POINT : mark_of(numeral);
    if (mark)
        note_mark(csv, column, numeral);
    else if (isnan(numeral.with_point))
        return cell_is_gap(cell) || is_among(cell, blanks) ? CELL_GAP : CELL_WORD;
    else
        mark = settle_mark(csv, column, cell);
    *number = mark == COMMA ? numeral.with_comma : numeral.with_point;
    return mark ? CELL_NUMBER : CELL_AMBIGUOUS;
}

CellContent csv_read_date(Csv *csv, int column, DateOrder usual, double *days)
{
    enum { FIRST_SERIAL = 10000, LAST_SERIAL = 80000 }; /* so that 2024 and 20240131 are none */
    Date date = date_read(csv->row.cells[column].text);
    if (isnan(date.month_first) && isnan(date.day_first)) {
        CellContent content = csv_read_cell(csv, column, days);
        bool is_serial = content == CELL_NUMBER && *days >= FIRST_SERIAL && *days <= LAST_SERIAL;
        return is_serial || content == CELL_GAP ? content : CELL_WORD;
    }
    DateOrder order = date_order(date);
    csv->orders[column] |= (uint8_t)order;
    if (date.month_first == date.day_first)
        order = DAY_FIRST;
    if (!order && !csv->orders[column])
        look_ahead(csv);
    if (!order)
        order = csv->orders[column] ? csv->orders[column] : usual;
    *days = order == DAY_FIRST ? date.day_first : date.month_first;
    return order == DAY_FIRST || order == MONTH_FIRST ? CELL_NUMBER : CELL_AMBIGUOUS;
}

bool csv_says_total(const Csv *csv)
{
    static const char *const labels[] = {"total",    "totals", "total:", "grand total", "sum",
                                         "subtotal", "summe",  "gesamt", "totale",      NULL};
    const Cell *cell = csv->row.cells, *last = cell + csv->header.count - 1;
    while (cell < last && cell->length == 0)
        cell++;
    return is_among(*cell, labels);
}

bool csv_fail(const Csv *csv, int column, Error *error, const char *format, ...)
{
    if (failed(error))
        return false;
    va_list arguments;
    va_start(arguments, format);
    fail_with(error, ERROR_FAILED, (Place){0}, format, arguments);
    va_end(arguments);
    return error_prefix(error, "%s:%" PRId64 ": row %" PRId64 "%s%s%s", csv->header.file,
                        csv->row.line, csv->row.number, column < 0 ? "" : ", column '",
                        column < 0 ? "" : csv->header.names[column], column < 0 ? "" : "'");
}
