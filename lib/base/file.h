/* Reading whole files, and writing files that appear whole or not at all. */
#pragma once

#include "base/arena.h"

#include <stdio.h>

/* A file's contents, with the name to give it in messages. */
typedef struct {
    const char *name;
    const uint8_t *data;
    size_t size;
} File;

/* Maps a file read-only, or copies a small one, for the life of `arena`; a pipe, or "-" for
 * standard input, is spooled to its end first. Either way the data is aligned to BUFFER_ALIGNMENT.
 */
bool file_read(Arena *arena, const char *path, File *file, Error *error);
/* From now on file_read maps no file that has a name, but copies it, so that what it gave stays as
 * it was when the file is overwritten or cut short. */
void file_copy_always(void);
/* Its step for an open file. It sets the data and the size, or else errno. */
bool file_map(Arena *arena, int descriptor, size_t size, File *file);
/* Stops a stretch of a mapped file from taking memory until it is read again. Any other memory is
 * left alone. */
void file_let_go(const void *data, size_t size);

/* Has `fetch` called once, before standard input is first read, to put something in its place. */
void file_defer_standard_input(bool (*fetch)(void *context, Error *error), void *context);
/* For whoever reads standard input other than by file_read. */
bool file_fetch_standard_input(Error *error);

/* A file being written under a temporary name beside its destination. */
typedef struct {
    const char *path;
    FILE *stream; /* seekable, unless `path` is "-" (standard output), a pipe or a device */
    const char *temporary, *destination;
    bool skips_sync; /* set it for a file that need not outlast a loss of power */
} Output;

/* Names the file that the process is going to replace, so that it cannot be an input too: from now
 * on file_read refuses it under any name, with a usage error. Call it before any thread reads. */
bool output_reserve(const char *path, Error *error);
/* The same for a second file, which may be written beside the first. */
bool output_reserve_companion(const char *path, Error *error);

/* An output that is not committed is removed when `arena` is freed, or on a fatal signal if the
 * program calls outputs_abandon. */
Output *output_open(Arena *arena, const char *path, Error *error);
/* The same for a regular file, under a temporary name that is the caller's alone to use. */
Output *output_open_as(Arena *arena, const char *path, const char *temporary, Error *error);
/* Opens a file in place, to write after its first `size` bytes; the rest is cut off. */
Output *output_continue(Arena *arena, const char *path, size_t size, Error *error);
/* Checks every write so far, syncs, and renames the file into place. */
bool output_commit(Output *output, Error *error);
/* Commits a regular file, and the companion that it points into. Until both are on the disk the old
 * ones stay, and at no time does the file lie beside a companion that is not its own. */
bool output_commit_pair(Output *output, Output *companion, Error *error);
/* Removes the temporary files of all open outputs, and lets no more be made. A signal handler may
 * call it. */
void outputs_abandon(void);
/* Whether `name` is that of a temporary file for the file named `whole`, of any process. */
bool output_is_part_of(const char *name, const char *whole);

/* Opens, writes and commits. */
bool file_write(const char *path, const void *data, size_t size, Error *error);
/* The same with another file's contents. Writing into either later leaves the other alone. */
bool file_copy(const char *source, const char *path, Error *error);
/* Keeps what `source` holds now, for output_commit to put at `path` after `source` has been
 * replaced. It is a link where the file system has them, and so takes no room. */
Output *file_hold(Arena *arena, const char *source, const char *path, Error *error);
