/* Input that is used as it arrives: as lines, or else as one binary file. */
#pragma once

#include "base/file.h"

typedef struct {
    File arrived;   /* what has been read so far, under the name for messages */
    int descriptor; /* from which the rest will come; -1 if that is all */
} Stream;

/* Waits for enough of standard input to tell what it holds. */
bool stream_open_standard(Arena *arena, Stream *stream, Error *error);
/* Whether what has arrived is not text. */
bool stream_is_binary(const Stream *stream);
/* All of it, mapped. A pipe is spooled, so that it may be larger than memory. */
bool stream_as_file(Arena *arena, const Stream *stream, File *file, Error *error);

typedef struct {
    /* Given each line, less any byte order mark and line ending. It is followed by a NUL, and may
     * be changed. */
    bool (*take)(void *context, char *line, size_t length);
    /* Called before each wait for more. */
    bool (*pause)(void *context);
    void *context;
    size_t longest;
    const char *cure; /* for a line that is longer */
    bool keeps_bytes; /* that are not UTF-8; otherwise they are taken for Windows-1252 */
} LineTaker;

/* Reads to the end, in UTF-8 or UTF-16. False as soon as a callback is. */
bool lines_read(const Stream *stream, const LineTaker *taker, Error *error);
