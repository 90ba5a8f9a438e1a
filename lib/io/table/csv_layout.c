/* Finds a table's delimiter and header: by the names that it must have, or else by its shape. */
#include "base/text.h"
#include "io/table/csv_window.h"
#include "io/table/folding.h"
#include "io/table/numeral.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

enum {
    SAMPLE_SIZE = 256 << 10,
    SAMPLE_LINES = 200,
    FEWEST_LINES = 8,
    MANY_NAMES = 8,
    MOST_MISSES = 8, /* of known names in a line, before it is given up */
    MAGIC_SIZE = 32, /* in which a binary file has a NUL */
    PATIENCE = 1000, /* in milliseconds, with a stream whose header is not the expected one */
};

/* Of two that fit equally, the earlier wins: a comma is the likeliest to be part of a cell. */
static const char usual_delimiters[] = "\t;|,";

const char *column_name(const Record *header, int column)
{
    const char *name = header->cells.items[column].text;
    if (column == 0 && text_starts_with(name, "# ")) /* as numpy.savetxt writes it */
        name += 2;
    return text_starts_with(name, "Unnamed: ") ? "" : name; /* an index that pandas saved twice */
}

static bool is_number(Cell cell)
{
    Numeral numeral = numeral_read(cell.text, cell.length);
    return !isnan(numeral.with_point) || !isnan(numeral.with_comma);
}

/* What matters of a line that is not empty. */
typedef struct {
    Cursor at;
    int width, filled, numbers, known;
    bool follows_gap;
} Line;

/* The first lines, as one delimiter cuts them. */
typedef struct {
    char delimiter;
    int count;
    Line lines[SAMPLE_LINES];
} Outline;

typedef struct {
    Window *window;
    Record record;
    const char *const *known;
    int known_count;
    Outline outlines[sizeof usual_delimiters - 1];
    int count;
} Search;

static int count_known(const Search *search)
{
    const Record *record = &search->record;
    int found = 0, width = record->cells.count;
    /* Each look starts where the last ended, since the order is mostly the same. */
    for (int i = 0, column = 0; i < search->known_count && i - found <= MOST_MISSES; i++)
        for (int tried = 0; tried < width; tried++, column = (column + 1) % width)
            if (folded_equal(column_name(record, column), search->known[i])) {
                found++;
                break;
            }
    return found;
}

static void draw(Search *search, Cursor at, char delimiter)
{
    Record *record = &search->record;
    Outline *outline = &search->outlines[search->count++];
    outline->delimiter = delimiter;
    outline->count = 0;
    for (bool follows_gap = false;
         outline->count < SAMPLE_LINES && record_cut(record, search->window, at, delimiter);
         at = record->next) {
        Line line = {at, record->cells.count, record_filled(record), .follows_gap = follows_gap};
        follows_gap = line.filled == 0;
        if (follows_gap)
            continue;
        LIST_EACH (cell, &record->cells)
            line.numbers += is_number(*cell);
        line.known = count_known(search);
        outline->lines[outline->count++] = line;
    }
}

/* Outlines the window for each delimiter, or for the one that Excel's "sep=;" names. */
static void draw_all(Search *search)
{
    const Window *window = search->window;
    const char *text = window->text + (window->text[0] == '"');
    const char *line_end = memchr(window->text, '\n', window->end);
    search->count = 0;
    if (line_end && line_end - text > 4 && !strncasecmp(text, "sep=", 4) && text[4] != '"')
        draw(search, (Cursor){(size_t)(line_end + 1 - window->text), 2}, text[4]);
    else
        for (const char *delimiter = usual_delimiters; *delimiter; delimiter++)
            draw(search, (Cursor){0, 1}, *delimiter);
}

static Layout layout_at(const Outline *outline, const Line *header)
{
    return (Layout){(char)(header->width > 1 ? outline->delimiter : NO_DELIMITER), header->at};
}

/* The first line with the most of the known names, if it has at least `least`. */
static bool find_by_names(const Search *search, int least, Layout *layout)
{
    const Line *best = NULL;
    for (const Outline *outline = search->outlines; outline < search->outlines + search->count;
         outline++)
        for (const Line *line = outline->lines; line < outline->lines + outline->count; line++)
            if (line->known >= least &&
                (!best || line->known > best->known ||
                 (line->known == best->known && line->at.offset == best->at.offset &&
                  line->width > best->width))) {
                best = line;
                *layout = layout_at(outline, line);
            }
    return best;
}

/* A line of the commonest width, leaving aside lines of one cell; the fullest such. Or NULL. */
static const Line *typical_line(const Outline *outline)
{
    const Line *best = NULL, *end = outline->lines + outline->count;
    int most = 0;
    for (const Line *line = outline->lines; line < end; line++) {
        int alike = 0;
        for (const Line *other = outline->lines; other < end; other++)
            alike += other->width == line->width;
        if (line->width > 1 && (alike > most || (alike == most && line->filled > best->filled))) {
            most = alike;
            best = line;
        }
    }
    return best;
}

/* Whether `next` is the header, and `line` only a title of several cells. */
static bool supplants(const Line *next, const Line *line, const Line *typical)
{
    bool has_unnamed_index = line->width == next->width && line->filled + 1 == typical->filled;
    bool is_fuller = next->filled > line->filled + has_unnamed_index;
    bool heads_numbers = next[1].numbers > 0;
    if (next->numbers > 0)
        return false;
    return is_fuller ? heads_numbers || next->width > line->width
                     : next->filled >= line->filled && next->follows_gap && heads_numbers;
}

/* The first line that is about as full as the rows, unless a better one follows it. */
static const Line *header_line(const Outline *outline, const Line *typical)
{
    const Line *line = outline->lines, *last = outline->lines + outline->count - 1;
    while (line < typical && 2 * line->filled <= typical->filled)
        line++;
    for (const Line *next = line + 1; next < last && next <= line + FEWEST_LINES; next++)
        if (supplants(next, line, typical))
            line = next;
        else if (next->numbers > 1 && next->width == typical->width)
            break;
    return line;
}

/* How well the lines from the header on keep to one width. It is at most 0 for no table at all. */
static int regularity(const Outline *outline, const Line *header, const Line *typical)
{
    enum { ALIKE = 2, UNLIKE = 1, UNCUT = -2, NAMED = 3 };
    if (header - outline->lines > outline->count / 2 + FEWEST_LINES)
        return 0;
    int score = 0;
    for (const Line *line = header; line < outline->lines + outline->count; line++)
        score += line->width == typical->width ? ALIKE : line->width > 1 ? UNLIKE : UNCUT;
    return score > 0 && header->numbers == 0 && header->width > 1 ? score + NAMED : score;
}

static const Line *find_by_shape(const Search *search, Layout *layout)
{
    const Outline *last = &search->outlines[search->count - 1];
    const Line *best = last->lines;
    *layout = (Layout){NO_DELIMITER, best->at};
    int highest = 0;
    for (const Outline *outline = search->outlines; outline <= last; outline++) {
        const Line *typical = typical_line(outline);
        const Line *header = typical ? header_line(outline, typical) : NULL;
        int score = header ? regularity(outline, header, typical) : 0;
        if (score > highest) {
            highest = score;
            best = header;
            *layout = layout_at(outline, header);
        }
    }
    return best;
}

/* Names may be numbers, but then they count up, as 0, 1, 2 and years do, or are many and rise. */
static bool numbers_are_names(const Record *record)
{
    double last = -INFINITY;
    int count = 0;
    bool rises = true, counts = true;
    LIST_EACH (cell, &record->cells) {
        double value = numeral_read(cell->text, cell->length).with_point;
        if (!isnan(value)) {
            rises = rises && value > last;
            counts = counts && (count ? value == last + 1 : value == 0 || value >= 1000);
            count++;
            last = value;
        }
    }
    return (counts && count > 2) || (rises && count > MANY_NAMES);
}

/* Whether what stands in the header's place is a row like the next: no word is above a number. */
static bool is_data(Search *search, const Line *line, Layout layout)
{
    Record *record = &search->record, below = {record->arena};
    if (line->numbers == 0 || layout.delimiter == NO_DELIMITER)
        return false;
    record_cut(record, search->window, layout.header, layout.delimiter);
    bool has_next = record_cut(&below, search->window, record->next, layout.delimiter);
    if (has_next && record_filled(&below) && below.cells.count != record->cells.count)
        return false;
    for (int i = 0; has_next && i < record->cells.count && i < below.cells.count; i++)
        if (is_number(below.cells.items[i]) && !is_number(record->cells.items[i]) &&
            !cell_is_gap(record->cells.items[i]))
            return false;
    return !numbers_are_names(record);
}

/* Whether waiting for more would be in vain. */
static bool has_seen_enough(const Search *search)
{
    const Window *window = search->window;
    int fullest = 0, lines = 0;
    for (int i = 0; i < search->count; i++) {
        lines = (int)max_i64(lines, search->outlines[i].count);
        for (int j = 0; j < search->outlines[i].count; j++)
            fullest = (int)max_i64(fullest, search->outlines[i].lines[j].filled);
    }
    return window->has_ended || lines == SAMPLE_LINES ||
           (window->end >= SAMPLE_SIZE && lines >= FEWEST_LINES) ||
           (fullest >= max_i64(search->known_count - 1, 2) && window_is_idle(window, PATIENCE));
}

static bool search_layout(Search *search, Layout *layout, Error *error)
{
    const char *name = search->window->source.name;
    do {
        if (!window_fill(search->window, error))
            return false;
        draw_all(search);
        if (search->known_count && find_by_names(search, search->known_count, layout))
            return true;
        if (memchr(search->window->text, '\0',
                   (size_t)min_i64((int64_t)search->window->end, MAGIC_SIZE)))
            return fail(error, "%s is not text, so it is not a table; save it as CSV", name);
    } while (!has_seen_enough(search));
    if (find_by_names(search, search->known_count / 2 + 1, layout))
        return true;
    for (int i = 0; i < search->count; i++)
        if (search->outlines[i].count == 0)
            return fail(error, "%s is empty; a table starts with a line of column names", name);
    const Line *header = find_by_shape(search, layout);
    if (is_data(search, header, *layout))
        return fail(error,
                    "%s:%" PRId64 ": the table has no header, for its first row holds numbers; "
                    "put a line of column names above it",
                    name, header->at.line);
    return true;
}

bool layout_find(Window *window, const char *const *known, Layout *layout, Error *error)
{
    Arena *scratch = arena_new();
    Search *search = NEW(scratch, Search);
    search->window = window;
    search->record.arena = scratch;
    search->known = known;
    while (known && known[search->known_count])
        search->known_count++;
    bool found = search_layout(search, layout, error);
    arena_free(scratch);
    return found;
}
