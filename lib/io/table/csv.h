/* Tables of delimited text, as people save them, read a row at a time in constant memory. The
 * reader finds the encoding, the delimiter, the header and the decimal mark by itself. */
#pragma once

#include "base/file.h"
#include "io/table/date.h"

typedef struct Csv Csv;

/* UTF-8, less its quotes and the spaces around it, and followed by a NUL. */
typedef struct {
    const char *text;
    size_t length;
} Cell;

typedef struct {
    const char *file; /* for messages */
    int count;
    const char *const *names; /* "" for a column that has none, such as an index */
    int64_t line;
} CsvHeader;

/* It is valid until the next row is read. */
typedef struct {
    const Cell *cells; /* one for each column of the header, even in a row with a fault */
    int64_t number;    /* from 1; empty rows are passed over and not counted */
    int64_t line;      /* on which it starts */
    const char *fault; /* why it cannot be used, such as that it has too many cells; or NULL */
} CsvRow;

/* These read as far as the header, and give NULL on error. `known` lists names that the header is
 * expected to hold, and is ended by NULL; it may be NULL. A line that has them all is the header,
 * with no wait for more. The file may be gzipped, and must outlive the reader. */
Csv *csv_open(Arena *arena, const File *file, const char *const *known, Error *error);
/* `arrived` names the stream, and holds the bytes that have been read from it already, if any. */
Csv *csv_open_stream(Arena *arena, int descriptor, const File *arrived, const char *const *known,
                     Error *error);

const CsvHeader *csv_header(const Csv *csv);
/* The column of that name, or failing that the one whose name is the same once folded. -1 when
 * there is none; if there are two, that is also an error. */
int csv_find(const Csv *csv, const char *name, Error *error);
/* The same, but a missing column is an error that suggests the nearest name. */
int csv_require(const Csv *csv, const char *name, Error *error);

/* Gives the decimal mark, '.' or ',', for numbers whose table does not show it. 0 gives none. */
void csv_assume_decimal(Csv *csv, char mark, bool replaces);
/* "." or "," as that mark, and NULL as 0. Any other is an error about `what`. */
char csv_decimal_of(const char *text, const char *what, Error *error);
/* From now on an empty row is not passed over, but is a row with a fault. */
void csv_count_empty_rows(Csv *csv);
/* Takes in what has arrived, and says whether csv_next would still have to wait for more. The last
 * row is no longer valid then. */
bool csv_would_wait(Csv *csv);
/* False at the end, and on an error that spoils the rest of the table. */
bool csv_next(Csv *csv, CsvRow *row, Error *error);

typedef enum {
    CELL_GAP, /* empty, or NA, N/A, NaN, null, ? and the like */
    CELL_NUMBER,
    CELL_AMBIGUOUS, /* 1,234 in a table that does not show which mark is its decimal one */
    CELL_WORD,
} CellContent;

/* What a cell of the last row holds. `number` is set for CELL_NUMBER, and is finite. */
CellContent csv_read_cell(Csv *csv, int column, double *number);
/* The same for a column of dates, which gives days; a spreadsheet's serial number is one too.
 * 01/02/2024 goes by the order that its column shows, or else by the `usual` one. */
CellContent csv_read_date(Csv *csv, int column, DateOrder usual, double *days);
/* For a column of words, in which "None" and "-" are no gaps. */
bool cell_is_gap(Cell cell);
/* Whether the last row begins with a word such as "Total". */
bool csv_says_total(const Csv *csv);

/* Records "FILE:LINE: row 3, column 'age': ..." about the last row; with no column if that is -1.
 * Returns false. */
bool csv_fail(const Csv *csv, int column, Error *error, const char *format, ...) PRINTF_LIKE(4);
