/* The inside of the table reader: a window on the text, and the records that are cut from it. */
#pragma once

#include "base/encoding.h"
#include "io/table/csv.h"

enum { CSV_PIECE = 64 << 10, NO_DELIMITER = '\n' };

/* The text that has arrived and is not yet taken, in UTF-8. Every line ends in '\n', the last too.
 */
typedef struct {
    File source;    /* the bytes that are at hand and not yet converted */
    int descriptor; /* for the bytes after those; or -1 */
    uint8_t raw[CSV_PIECE];
    size_t raw_size;
    Encoding encoding;
    bool has_encoding, follows_return, has_ended;

    char *text;
    size_t start, end, capacity;
} Window;

/* A place in the window. */
typedef struct {
    size_t offset;
    int64_t line;
} Cursor;

/* One line's cells, or more lines' if a cell has line breaks. It owns a copy of them. */
typedef struct {
    Arena *arena;
    LIST(Cell) cells;
    Cursor next; /* where the following record starts */
    const char *fault;
    char *copy;
    size_t capacity;
} Record;

/* `descriptor` is read once `source` is used up, unless it is -1. */
Window *window_new(Arena *arena, const File *source, int descriptor);
/* Waits for more text, or for its end. It moves what is left to the front. */
bool window_fill(Window *window, Error *error);
/* Whether window_fill would still have to wait after so many milliseconds. */
bool window_is_idle(const Window *window, int patience);

/* Cuts the record that starts there. False if it has not arrived whole. */
bool record_cut(Record *record, const Window *window, Cursor at, char delimiter);
/* How many of its cells are not empty. */
int record_filled(const Record *record);

typedef struct {
    char delimiter;
    Cursor header;
} Layout;

/* Fills the window until it can tell how the table is laid out. */
bool layout_find(Window *window, const char *const *known, Layout *layout, Error *error);
/* What a cell of the header calls its column. */
const char *column_name(const Record *header, int column);
