/* Brings a table's text into the window, and cuts it into records. */
#include "io/table/csv_window.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_RECORD = 32 << 20, MAX_QUOTED = 1 << 20, MARK_SIZE = 4 };

static void release(void *window)
{
    free(((Window *)window)->text);
}

Window *window_new(Arena *arena, const File *source, int descriptor)
{
    Window *window = NEW(arena, Window);
    window->source = *source;
    window->descriptor = descriptor;
    arena_defer(arena, release, window);
    return window;
}

bool window_is_idle(const Window *window, int patience)
{
    return !window->has_ended && !window->source.size && window->descriptor >= 0 &&
           poll(&(struct pollfd){window->descriptor, POLLIN, 0}, 1, patience) == 0;
}

static bool read_raw(Window *window, Error *error)
{
    uint8_t *place = window->raw + window->raw_size;
    size_t room = CSV_PIECE - window->raw_size;
    ssize_t size = min_i64((int64_t)room, (int64_t)window->source.size);
    if (size) {
        memcpy(place, window->source.data, (size_t)size);
        window->source.data += size;
        window->source.size -= (size_t)size;
    } else if (window->descriptor >= 0) {
        while ((size = read(window->descriptor, place, room)) < 0)
            if (errno == EAGAIN)
                window_is_idle(window, -1);
            else if (errno != EINTR)
                return fail_errno(error, "cannot read %s", window->source.name);
    }
    window->raw_size += (size_t)size;
    window->has_ended = size == 0;
    return true;
}

static bool make_room(Window *window, Error *error)
{
    size_t left = window->end - window->start;
    size_t needed = left + (size_t)CSV_PIECE * ENCODING_GROWTH + 2;
    if (left > MAX_RECORD)
        return fail(error, "%s has a line of over %d MB, so it is not a table", window->source.name,
                    MAX_RECORD >> 20);
    if (window->start)
        memmove(window->text, window->text + window->start, left);
    window->start = 0;
    window->end = left;
    if (needed <= window->capacity)
        return true;
    char *larger = realloc(window->text, 2 * needed);
    if (!larger)
        return fail_memory(error, 2 * needed);
    window->text = larger;
    window->capacity = 2 * needed;
    return true;
}

/* Takes in `size` new bytes, with CRLF and CR turned to LF. */
static void extend(Window *window, size_t size)
{
    char *text = window->text + window->end;
    if (!window->follows_return && !memchr(text, '\r', size)) {
        window->end += size;
        return;
    }
    for (size_t i = 0; i < size; i++) {
        char c = text[i];
        if (c != '\n' || !window->follows_return)
            window->text[window->end++] = (char)(c == '\r' ? '\n' : c);
        window->follows_return = c == '\r';
    }
}

bool window_fill(Window *window, Error *error)
{
    if (!make_room(window, error) || !read_raw(window, error))
        return false;
    size_t used = 0;
    if (!window->has_encoding && (window->raw_size >= MARK_SIZE || window->has_ended)) {
        window->encoding = encoding_detect(window->raw, window->raw_size, &used);
        window->has_encoding = true;
    }
    if (window->has_encoding) {
        Converted done =
            encoding_convert(window->encoding, window->raw + used, window->raw_size - used,
                             window->has_ended, window->text + window->end);
        extend(window, done.written);
        used += done.read;
    }
    window->raw_size -= used;
    memmove(window->raw, window->raw + used, window->raw_size);
    if (window->has_ended && window->end && window->text[window->end - 1] != '\n')
        window->text[window->end++] = '\n';
    window->text[window->end] = '\n'; /* stops the cutter, which then need not count */
    return true;
}

/* ---- Cutting ---- */

typedef struct {
    const char *at, *end;
    char *put;
    char delimiter;
    int64_t line;
} Cutter;

/* DOS ends a file with Ctrl-Z. */
static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\x1A';
}

static const char *past_spaces(const char *at, char delimiter)
{
    while (is_space(*at) && *at != delimiter)
        at++;
    return at;
}

static Cell trimmed(char *start, char *end)
{
    static const char no_break[] = "\u00A0";
    while (start < end && (is_space(*start) || (*start == *no_break && start[1] == no_break[1])))
        start += is_space(*start) ? 1 : 2;
    while (start < end && (is_space(end[-1]) ||
                           (end[-1] == no_break[1] && end - start > 1 && end[-2] == *no_break)))
        end -= is_space(end[-1]) ? 1 : 2;
    *end = '\0';
    return (Cell){start, (size_t)(end - start)};
}

typedef enum { QUOTE_CLOSED, QUOTE_LITERAL, QUOTE_STRAY, QUOTE_UNFINISHED } Quote;

/* Takes the cell only if it is QUOTE_CLOSED. */
static Quote cut_quoted(Cutter *cutter, const char *quote)
{
    char *put = cutter->put;
    int64_t breaks = 0;
    const char *at = quote + 1;
    for (; at < cutter->end && (*at != '"' || at[1] == '"'); at += 1 + (*at == '"')) {
        if (at - quote > MAX_QUOTED)
            return QUOTE_STRAY;
        breaks += *at == '\n';
        *put++ = *at;
    }
    if (at >= cutter->end)
        return QUOTE_UNFINISHED;
    at = past_spaces(at + 1, cutter->delimiter);
    if (*at != cutter->delimiter && *at != '\n')
        return breaks ? QUOTE_STRAY : QUOTE_LITERAL;
    cutter->at = at;
    cutter->put = put;
    cutter->line += breaks;
    return QUOTE_CLOSED;
}

static void cut_bare(Cutter *cutter)
{
    const char *at = cutter->at, delimiter = cutter->delimiter;
    char *put = cutter->put;
    while (*at != delimiter && *at != '\n')
        *put++ = *at++;
    cutter->at = at;
    cutter->put = put;
}

bool record_cut(Record *record, const Window *window, Cursor at, char delimiter)
{
    if (at.offset >= window->end)
        return false;
    if (record->capacity < window->capacity) {
        record->capacity = window->capacity;
        record->copy = arena_alloc(record->arena, record->capacity);
    }
    const char *start = window->text + at.offset;
    Cutter cutter = {start, window->text + window->end, record->copy, delimiter, at.line};
    record->cells.count = 0;
    record->fault = NULL;
    do {
        char *cell = cutter.put;
        const char *first = past_spaces(cutter.at, delimiter);
        first += *first == '=' && first[1] == '"'; /* how a spreadsheet keeps leading zeros */
        Quote quote = *first == '"' ? cut_quoted(&cutter, first) : QUOTE_LITERAL;
        if (quote == QUOTE_UNFINISHED && !window->has_ended)
            return false;
        if (quote == QUOTE_UNFINISHED || quote == QUOTE_STRAY)
            record->fault = "a quote opens a cell and is not closed; close it or remove it";
        if (quote != QUOTE_CLOSED)
            cut_bare(&cutter);
        if (cutter.at == cutter.end)
            return false;
        LIST_PUSH(record->arena, &record->cells, trimmed(cell, cutter.put++));
    } while (*cutter.at++ != '\n');
    if (memchr(start, '\0', (size_t)(cutter.at - start)))
        record->fault = "it holds a NUL byte, so it is not text";
    record->next = (Cursor){(size_t)(cutter.at - window->text), cutter.line + 1};
    return true;
}

int record_filled(const Record *record)
{
    int count = 0;
    LIST_EACH (cell, &record->cells)
        count += cell->length > 0;
    return count;
}
