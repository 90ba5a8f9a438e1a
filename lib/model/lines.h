/* Standard input, as lines that are taken as they arrive or as one binary file. */
#pragma once

#include "base/file.h"

enum { LINES_BUFFER_SIZE = 64 << 10 };

typedef struct {
    char buffer[LINES_BUFFER_SIZE + 1];
    size_t start, end; /* of what has been read and not yet taken */
    int64_t taken;
    bool ended;
} Lines;

/* Waits for more input, or for its end. */
bool lines_fill(Lines *lines, Error *error);
/* Whether lines_fill would have to wait. */
bool lines_would_wait(void);
/* The next line that has arrived whole, less any byte order mark and line ending; else NULL. It is
 * valid until the next call. */
char *lines_take(Lines *lines);

/* Whether what has arrived is not text. */
bool lines_are_binary(const Lines *lines);
/* Instead of lines: all the input, mapped. A pipe is spooled through a temporary file, so that it
 * may be larger than memory. */
bool lines_as_file(Lines *lines, Arena *arena, File *file, Error *error);
